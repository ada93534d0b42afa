//! The result of an offline render.

use super::passes::{self, PassNames};
use crate::error::Error;
use crate::monitor::Work;
use std::fmt;
use std::sync::Arc;
use tandem_renderer::{AovSet, Ranks, RenderOutput};

/// An AOV that a [`Still`](crate::Still) can render beside its colours. An `.exr` file holds those that were rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layer {
    /// See [`Picture::albedo`].
    Albedo,
    /// See [`Picture::normal`].
    Normal,
    /// See [`Picture::depth`].
    Depth,
    /// See [`Picture::ids`].
    Id,
    /// Lights and sky as the camera sees them, before any bounce. See [`Picture::light`].
    Emitted,
    /// Light that has bounced once.
    Direct,
    /// Light that has bounced more than once.
    Indirect,
    /// The light of each group. See [`Picture::light_groups`].
    LightGroups,
    /// Cryptomatte of the nodes, by name. See [`Picture::matte`].
    CryptoObject,
    /// Cryptomatte of the materials, by name.
    CryptoMaterial,
}

impl tandem_world::settings::Choice for Layer {
    const NAMED: &'static [(&'static str, Self)] = &[
        ("albedo", Self::Albedo),
        ("normal", Self::Normal),
        ("depth", Self::Depth),
        ("id", Self::Id),
        ("emitted", Self::Emitted),
        ("direct", Self::Direct),
        ("indirect", Self::Indirect),
        ("light-groups", Self::LightGroups),
        ("crypto-object", Self::CryptoObject),
        ("crypto-material", Self::CryptoMaterial),
    ];
}

/// The AOVs that provide radiance and these layers.
pub fn required_aovs(layers: &[Layer]) -> AovSet {
    AovSet {
        radiance: true,
        depth: layers.contains(&Layer::Depth) || layers.contains(&Layer::Id),
        gbuffer: layers.contains(&Layer::Albedo) || layers.contains(&Layer::Normal),
    }
}

pub enum Content {
    Image(Box<RenderOutput>),
    #[cfg(feature = "formats")]
    Part(Box<super::part::Part>),
}

/// A rendered image. Its buffers are in row-major order from the top left, and are `None` if they were not rendered.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.add_node(Node::sphere(1.0))?;
/// scene.set_camera(Camera::look_at([0.0, 0.0, 5.0], [0.0; 3]))?;
/// scene.set_sky(Sky::uniform([0.5; 3]))?;
/// let picture = Still::new(Frame::new([9, 9])).layers(&[Layer::Id]).render(&mut scene, Options::new())?;
/// assert_eq!(picture.radiance().unwrap()[0], [0.5; 3]);
/// assert_eq!(picture.rgba().unwrap()[..4], [188, 188, 188, 255]);
/// assert!(picture.ids().unwrap()[40] != 0 && picture.depth().is_none());
/// # Ok::<(), Error>(())
/// ```
pub struct Picture {
    pub(super) size: [u32; 2],
    pub(super) content: Content,
    pub(super) layers: Vec<Layer>,
    pub(super) names: Arc<PassNames>,
    #[cfg(feature = "formats")]
    pub(super) bits: Option<u32>,
    pub(super) work: Work,
    pub(super) noisy_fraction: f64,
    pub(super) interruption: Option<Error>,
    #[cfg(feature = "formats")]
    pub(super) input_files: std::collections::BTreeSet<std::path::PathBuf>,
}

impl Picture {
    /// Returns the width and height, in pixels.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    fn image(&self) -> Option<&RenderOutput> {
        match &self.content {
            Content::Image(image) => Some(image),
            #[cfg(feature = "formats")]
            Content::Part(_) => None,
        }
    }

    pub(super) fn buffer<T>(&self, select: fn(&RenderOutput) -> &Vec<T>) -> Option<&[T]> {
        Some(select(self.image()?).as_slice()).filter(|pixels| !pixels.is_empty())
    }

    fn layer<T>(&self, layer: Layer, select: fn(&RenderOutput) -> &Vec<T>) -> Option<&[T]> {
        if self.layers.contains(&layer) { self.buffer(select) } else { None }
    }

    /// Returns tone-mapped sRGB, four bytes per pixel: red, green, blue and straight (not premultiplied) alpha.
    pub fn rgba(&self) -> Option<Vec<u8>> {
        Some(self.buffer(|image| &image.display)?.iter().copied().flat_map(crate::output::display_to_rgba).collect())
    }

    /// Returns linear HDR radiance, premultiplied by alpha: after denoising and bloom, but before exposure and tone
    /// mapping.
    pub fn radiance(&self) -> Option<&[[f32; 3]]> {
        self.buffer(|image| &image.radiance)
    }

    /// Returns the alpha of a [transparent](crate::Frame::transparent) picture.
    pub fn alpha(&self) -> Option<&[f32]> {
        self.buffer(|image| &image.alpha)
    }

    /// Returns the albedo of the visible surface, looking through mirrors and clear glass.
    pub fn albedo(&self) -> Option<&[[f32; 3]]> {
        self.layer(Layer::Albedo, |image| &image.albedo)
    }

    /// Returns the world-space shading normal of the same surface, or zero where there is none.
    pub fn normal(&self) -> Option<&[[f32; 3]]> {
        self.layer(Layer::Normal, |image| &image.normal)
    }

    /// Returns the depth along the view axis at each pixel's centre, or infinity where nothing is hit.
    pub fn depth(&self) -> Option<&[f32]> {
        self.layer(Layer::Depth, |image| &image.depth)
    }

    /// Returns a number for the object at each pixel's centre, or 0 where nothing is hit. An object keeps its number
    /// from frame to frame.
    pub fn ids(&self) -> Option<&[u32]> {
        self.layer(Layer::Id, |image| &image.ids)
    }

    /// Returns [`Layer::Emitted`], [`Layer::Direct`] or [`Layer::Indirect`]. The three add up to the
    /// [`radiance`](Self::radiance), with denoising and bloom too. Any of them costs two more renders of few bounces.
    pub fn light(&self, layer: Layer) -> Option<&[[f32; 3]]> {
        if self.layers.contains(&layer) { passes::component(self.image()?, layer) } else { None }
    }

    /// Returns the name and the light of each group, for [`Layer::LightGroups`]. They add up to the
    /// [`radiance`](Self::radiance), and each costs a render of its own. Lights that name no group are in `default`.
    ///
    /// A group's name has 1 to 40 ASCII letters, digits and underscores.
    ///
    /// ```
    /// # use tandem::*;
    /// let mut scene = Scene::new();
    /// scene.add_node(Node::plane())?;
    /// scene.set_sky(Sky::uniform([0.5; 3]))?;
    /// scene.add_light(Light::point([0.0, 2.0, 0.0], [9.0; 3]).light_group("key"))?;
    /// let still = Still::new(Frame::new([8, 8]).samples(4)).layers(&[Layer::LightGroups]);
    /// let picture = still.render(&mut scene, Options::new())?;
    /// assert!(picture.light_groups().map(|(name, _)| name).eq(["default", "key"]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn light_groups(&self) -> impl Iterator<Item = (&str, &[[f32; 3]])> {
        let images = self.image().into_iter().flat_map(|image| &image.passes.light);
        self.names.light_groups.iter().zip(images).map(|(name, image)| (name.as_str(), image.as_slice()))
    }

    /// Returns the fraction of each pixel that the object or material of this name covers, for [`Layer::CryptoObject`] or
    /// [`Layer::CryptoMaterial`]. It is `None` if there is no such name.
    ///
    /// A node without a name has that of its nearest named ancestor. A model's node is `owner/node`.
    pub fn matte(&self, layer: Layer, name: &str) -> Option<Vec<f32>> {
        let matte = passes::matte_layers(&self.layers).position(|candidate| candidate == layer)?;
        let id = self.names.mattes[matte].iter().position(|candidate| candidate == name)? as u32 + 1;
        let coverage = |ranks: &Ranks| ranks.iter().find(|rank| rank.id == id).map_or(0.0, |rank| rank.coverage);
        Some(self.image()?.passes.mattes[matte].iter().map(coverage).collect())
    }

    /// Returns the samples, rays and time that went into this picture.
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// Returns the fraction of the picture that reached its sample or time limit before its
    /// [`noise`](crate::Still::noise) target. It is 0 if there was no target.
    pub fn noisy_fraction(&self) -> f64 {
        self.noisy_fraction
    }

    /// Returns why the picture has fewer samples than were asked for, if it does: the render was cancelled, or lost its
    /// last device.
    pub fn interruption(&self) -> Option<&Error> {
        self.interruption.as_ref()
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Picture").field("size", &self.size).field("work", &self.work).finish_non_exhaustive()
    }
}
