use super::check;
use crate::{Error, Result};
use std::convert::identity;
use std::fmt;
use tandem_renderer::{AovSet, DisplayImage, resize_nearest};

/// The caller's buffers for a frame, in rows from the top left. A frame that was drawn at another size, to be on time
/// or because a window has been resized since, is stretched to theirs.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.add_node(Node::sphere(1.0))?;
/// scene.set_camera(Camera::look_at([0.0, 0.0, 5.0], [0.0; 3]))?;
/// scene.set_sky(Sky::uniform([2.0; 3]))?;
/// let (size, mut radiance, mut depth) = ([3, 3], [[0.0; 3]; 9], [0.0; 9]);
/// let output = Output::new(size).radiance(&mut radiance).depth(&mut depth);
/// Renderer::new(Options::new())?.render(&mut scene, Frame::new(size), output)?;
/// assert!((depth[4] - 4.0).abs() < 1e-4 && depth[0] == f32::INFINITY);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct Output<'a> {
    size: [u32; 2],
    rgba: Option<&'a mut [u8]>,
    packed: Option<&'a mut [u32]>,
    radiance: Option<&'a mut [[f32; 3]]>,
    depth: Option<&'a mut [f32]>,
    albedo: Option<&'a mut [[f32; 3]]>,
    normal: Option<&'a mut [[f32; 3]]>,
}

impl<'a> Output<'a> {
    /// For buffers of this width and height, of which any number may be given.
    pub fn new(size: [u32; 2]) -> Self {
        Self { size, rgba: None, packed: None, radiance: None, depth: None, albedo: None, normal: None }
    }

    /// Tone-mapped sRGB in four bytes for each pixel: red, green, blue and alpha, by which the others are not multiplied.
    pub fn rgba(self, bytes: &'a mut [u8]) -> Self {
        Self { rgba: Some(bytes), ..self }
    }

    /// Tone-mapped sRGB as `0x00RRGGBB`, which minifb and softbuffer take.
    pub fn packed(self, pixels: &'a mut [u32]) -> Self {
        Self { packed: Some(pixels), ..self }
    }

    /// Linear colour, with no upper limit. It is denoised and has the glow, but not the film's exposure.
    pub fn radiance(self, pixels: &'a mut [[f32; 3]]) -> Self {
        Self { radiance: Some(pixels), ..self }
    }

    /// The distance along the view axis to what a [`Ray`](crate::Ray) through each pixel's centre hits, or infinity.
    pub fn depth(self, pixels: &'a mut [f32]) -> Self {
        Self { depth: Some(pixels), ..self }
    }

    /// The colour of what is seen, through mirrors and glass, apart from its light.
    pub fn albedo(self, pixels: &'a mut [[f32; 3]]) -> Self {
        Self { albedo: Some(pixels), ..self }
    }

    /// Its shading normal in the world, or zero.
    pub fn normal(self, pixels: &'a mut [[f32; 3]]) -> Self {
        Self { normal: Some(pixels), ..self }
    }

    /// Gives the layers that it needs.
    pub(crate) fn validate(&self) -> Result<AovSet> {
        let pixel_count = check::size(self.size)?;
        for (description, len, expected) in [
            ("bytes of RGBA, four for each pixel", self.rgba.as_deref().map(<[_]>::len), 4 * pixel_count),
            ("packed pixels", self.packed.as_deref().map(<[_]>::len), pixel_count),
            ("pixels of radiance", self.radiance.as_deref().map(<[_]>::len), pixel_count),
            ("pixels of depth", self.depth.as_deref().map(<[_]>::len), pixel_count),
            ("pixels of albedo", self.albedo.as_deref().map(<[_]>::len), pixel_count),
            ("normals", self.normal.as_deref().map(<[_]>::len), pixel_count),
        ] {
            check::length(description, len.unwrap_or(expected), expected)?;
        }
        Ok(AovSet {
            radiance: self.radiance.is_some(),
            depth: self.depth.is_some(),
            gbuffer: self.albedo.is_some() || self.normal.is_some(),
        })
    }

    pub(crate) fn copy_from(self, image: &DisplayImage) -> Result<()> {
        if self.depth.is_some() && image.depth.is_empty() {
            return Err(Error::invalid("the frame has no depth: start it with `Frame::with_depth`"));
        }
        if self.radiance.is_some() && image.radiance.is_empty() {
            return Err(Error::invalid("the frame has no radiance: start it with `Frame::with_radiance`"));
        }
        if (self.albedo.is_some() || self.normal.is_some()) && image.albedo.is_empty() {
            return Err(Error::invalid("the frame has no albedo or normals: start it with `Frame::with_surfaces`"));
        }
        for (source, pixels) in [(&image.albedo, self.albedo), (&image.normal, self.normal)] {
            pixels.into_iter().for_each(|pixels| resize_nearest(source, image.size, pixels, self.size, identity));
        }
        if let Some(bytes) = self.rgba {
            let unpack = |pixel: u32| (pixel.rotate_left(8) ^ 0xff).to_be_bytes();
            resize_nearest(&image.display, image.display_size, bytes.as_chunks_mut().0, self.size, unpack);
        }
        if let Some(pixels) = self.packed {
            resize_nearest(&image.display, image.display_size, pixels, self.size, |pixel| pixel & 0xff_ffff);
        }
        if let Some(pixels) = self.radiance {
            resize_nearest(&image.radiance, image.display_size, pixels, self.size, identity);
        }
        if let Some(pixels) = self.depth {
            resize_nearest(&image.depth, image.size, pixels, self.size, identity);
        }
        Ok(())
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Output").field("size", &self.size).finish_non_exhaustive()
    }
}
