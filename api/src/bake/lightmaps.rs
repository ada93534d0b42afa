//! The result of a bake.

use crate::{Error, NodeId, Result, Work};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use tandem_lightmap::{Baked, Format};
use tandem_output::Guard;
use tandem_world::Handle;

/// The result of a [`Bake`](crate::Bake). Atlases are square, in row-major order from the top left.
pub struct Lightmaps {
    pub(super) baked: Baked,
    pub(super) instance_of_node: HashMap<Handle, u32>,
    pub(super) input_files: BTreeSet<PathBuf>,
    pub(super) warnings: Vec<String>,
    pub(super) work: Work,
    pub(super) interruption: Option<Error>,
}

impl Lightmaps {
    /// Returns the width and height of an atlas, in texels.
    pub fn size(&self) -> u32 {
        self.baked.layout.size
    }

    /// Returns the number of atlases.
    pub fn count(&self) -> u32 {
        self.baked.layout.atlas_count()
    }

    /// Returns the number of UV charts in all atlases.
    pub fn charts(&self) -> usize {
        self.baked.layout.chart_count()
    }

    /// Returns the fraction of the atlases' area that the charts cover.
    pub fn fill(&self) -> f64 {
        self.baked.layout.area() / self.baked.layout.texel_count() as f64
    }

    /// Returns the mean texel density, in texels per unit of length, for a node whose
    /// [lightmap scale](crate::Scene::set_lightmap_scale) is 1.
    pub fn density(&self) -> f64 {
        self.baked.density()
    }

    /// Returns the samples, rays and time that went into the bake.
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// Returns why the bake lacks samples or probes that were asked for, if it does: it was cancelled, or lost its
    /// last device.
    pub fn interruption(&self) -> Option<&Error> {
        self.interruption.as_ref()
    }

    fn copy_atlas(&self, texels: &[tandem_kernels::math::Vec3], index: u32) -> Option<Vec<[f32; 3]>> {
        Some(
            texels.chunks(self.size().pow(2) as usize).nth(index as usize)?.iter().map(|&texel| texel.into()).collect(),
        )
    }

    /// Returns a copy of an atlas's linear irradiance, or `None` if there is no such atlas. A diffuse surface's
    /// radiance is `albedo * irradiance / π`. With [`Lighting::Occlusion`](crate::Lighting::Occlusion), the atlas
    /// holds the unoccluded fraction instead.
    pub fn light(&self, atlas: u32) -> Option<Vec<[f32; 3]>> {
        self.copy_atlas(&self.baked.light, atlas)
    }

    /// Returns a copy of an atlas's light directions: for each texel, the mean world-space direction towards its light.
    /// It is `None` unless the bake was [directional](crate::Bake::directional).
    pub fn directions(&self, atlas: u32) -> Option<Vec<[f32; 3]>> {
        self.copy_atlas(&self.baked.directions, atlas)
    }

    /// Returns the atlas that holds one of a node's triangles, and the lightmap UVs of its corners, from 0 to 1 with
    /// the origin at the top left.
    ///
    /// Mirrors, metals, glass, pure emitters and nodes with a lightmap scale of 0 have no lightmap, and return `None`.
    /// An analytic shape's triangles are those that [`save`](Self::save) writes.
    pub fn place(&self, node: NodeId, triangle: u32) -> Option<(u32, [[f32; 2]; 3])> {
        let object = self.baked.level.object(*self.instance_of_node.get(&node.0)?)?;
        let face = object.faces().nth(triangle as usize)?;
        Some((self.baked.layout.atlas_of(face)?, self.baked.layout.uvs(face)))
    }

    /// Returns the warnings from baking and saving: anything that could not be done as requested.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes the same files as `tandem bake`, with the lightmaps as `.exr`. [`Scene::load`](crate::Scene::load) can
    /// open the folder. It refuses to overwrite one of the scene's input files, or any file that a bake did not write.
    pub fn save(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_as(folder.as_ref(), Format::Exr)
    }

    /// Like [`save`](Self::save), but with the lightmaps as Radiance `.hdr` files.
    pub fn save_hdr(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_as(folder.as_ref(), Format::Hdr)
    }

    fn save_as(&mut self, folder: &Path, format: Format) -> Result<()> {
        let guard = Guard::protecting(&self.input_files);
        self.baked.save(folder, format, &guard, &mut self.warnings).map_err(Error::bake)
    }
}

impl fmt::Debug for Lightmaps {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Lightmaps").field("size", &self.size()).field("count", &self.count()).finish_non_exhaustive()
    }
}
