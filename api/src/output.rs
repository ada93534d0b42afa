//! The caller's output buffers, and copying a finished frame into them.

use crate::check;
use crate::{Error, Result};
use std::convert::identity;
use std::fmt;
use tandem_renderer::{AovSet, DisplayImage, resize_nearest};

/// The buffers that a frame is written to, in row-major order from the top left.
///
/// A frame that was rendered at another size, to hold the frame rate or because the window has since been resized, is
/// stretched to the size of the buffers with nearest-neighbour filtering.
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
    /// Creates an output of this width and height, with no buffers yet. Attach any combination with the methods below.
    /// Each buffer must match the size exactly.
    pub fn new(size: [u32; 2]) -> Self {
        Self { size, rgba: None, packed: None, radiance: None, depth: None, albedo: None, normal: None }
    }

    /// Receives tone-mapped sRGB, four bytes per pixel: red, green, blue and straight (not premultiplied) alpha.
    pub fn rgba(self, bytes: &'a mut [u8]) -> Self {
        Self { rgba: Some(bytes), ..self }
    }

    /// Receives tone-mapped sRGB as `0x00RRGGBB`, the format of minifb and softbuffer.
    pub fn packed(self, pixels: &'a mut [u32]) -> Self {
        Self { packed: Some(pixels), ..self }
    }

    /// Receives linear HDR radiance: after denoising and bloom, but before exposure and tone mapping.
    pub fn radiance(self, pixels: &'a mut [[f32; 3]]) -> Self {
        Self { radiance: Some(pixels), ..self }
    }

    /// Receives the depth along the view axis of the surface that a [`Ray`](crate::Ray) through each pixel's centre
    /// hits, or infinity if it hits nothing.
    pub fn depth(self, pixels: &'a mut [f32]) -> Self {
        Self { depth: Some(pixels), ..self }
    }

    /// Receives the albedo of the visible surface, looking through mirrors and clear glass. External denoisers take it
    /// as a feature buffer.
    pub fn albedo(self, pixels: &'a mut [[f32; 3]]) -> Self {
        Self { albedo: Some(pixels), ..self }
    }

    /// Receives the world-space shading normal of the same surface as [`albedo`](Self::albedo), or zero where there is
    /// none.
    pub fn normal(self, pixels: &'a mut [[f32; 3]]) -> Self {
        Self { normal: Some(pixels), ..self }
    }

    /// Checks the buffers' lengths, and returns the AOVs needed to fill them.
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
            if let Some(pixels) = pixels {
                resize_nearest(source, image.size, pixels, self.size, identity);
            }
        }
        if let Some(bytes) = self.rgba {
            resize_nearest(&image.display, image.display_size, bytes.as_chunks_mut().0, self.size, display_to_rgba);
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

/// Unpacks a display pixel, whose top byte is `255 - alpha`.
pub(crate) fn display_to_rgba(pixel: u32) -> [u8; 4] {
    (pixel.rotate_left(8) ^ 0xff).to_be_bytes()
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Output").field("size", &self.size).finish_non_exhaustive()
    }
}
