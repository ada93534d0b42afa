//! Geometry caches: a mesh's positions on each frame, in Maya's or 3ds Max's files beside the FBX. Each frame becomes a
//! morph target, and together they take the place of the mesh's other deformers.

use super::{Reader, vector};
use crate::diagnostic::quoted;
use crate::files;
use nalgebra::Vector3;
use std::path::{Path, PathBuf};
use tandem_world::animation::channels::{Channel, Interpolation};
use ufbx::CacheInterpretation;

/// A frame's offset from each control point.
pub type FrameOffsets = Vec<Vector3<f64>>;

impl Reader<'_> {
    /// Reads the mesh's cache, and notes the times of its frames. Warns and returns `None` if it cannot be read.
    pub(super) fn read_cache(
        &mut self,
        node: &ufbx::Node,
        mesh: &ufbx::Mesh,
    ) -> Result<Option<Vec<FrameOffsets>>, String> {
        let mut problem = None;
        for deformer in &mesh.cache_deformers {
            let cache = match self.open_cache(deformer) {
                Ok(cache) => cache,
                Err(why) => {
                    problem = Some(why);
                    continue;
                }
            };
            // Some exporters name the only channel wrongly.
            let is_named =
                |channel: &ufbx::CacheChannel| cache.channels.len() == 1 || *channel.name == *deformer.channel;
            let has_positions = |channel: &ufbx::CacheChannel| {
                matches!(channel.interpretation, CacheInterpretation::Points | CacheInterpretation::VertexPosition)
            };
            let Some(channel) = cache.channels.iter().find(|channel| is_named(channel) && has_positions(channel))
            else {
                continue;
            };
            self.reserve(channel.frames.len().saturating_mul(mesh.num_vertices * size_of::<ufbx::Vec3>()))?;
            if let Some(frames) = channel.frames.iter().map(|frame| self.read_frame(frame, mesh)).collect() {
                self.cache_times
                    .insert(mesh.element.element_id, channel.frames.iter().map(|frame| frame.time).collect());
                return Ok(Some(frames));
            }
        }
        if !mesh.cache_deformers.is_empty() {
            let why = problem.unwrap_or("it has no positions that fit the mesh".into());
            self.warn_of_node(node, &format!("its geometry cache is not played: {why}"));
        }
        Ok(None)
    }

    fn open_cache(&mut self, deformer: &ufbx::CacheDeformer) -> Result<ufbx::GeometryCacheRoot, String> {
        let file = deformer.file.as_deref().ok_or("it names no file")?;
        let names = [&file.relative_filename, &file.absolute_filename, &file.filename];
        let found = names.iter().find_map(|name| self.cache.resolver.find_exported(files::folder_of(self.path), name));
        let path = found.ok_or_else(|| format!("cannot find {}", quoted(&file.relative_filename)))?;
        let options = ufbx::GeometryCacheOpts {
            temp_allocator: self.limit.allocator(),
            result_allocator: self.limit.allocator(),
            frames_per_second: self.scene.settings.frames_per_second,
            ..Default::default()
        };
        self.add_file(&path);
        let name = path.to_str().ok_or("its path is not UTF-8")?;
        ufbx::load_geometry_cache(name, options).map_err(|error| error.description.to_string())
    }

    fn add_file(&mut self, path: &Path) {
        if self.asset.files.last().map(PathBuf::as_path) != Some(path) {
            self.cache.resolver.record(path);
            self.asset.files.push(path.into());
        }
    }

    fn read_frame(&mut self, frame: &ufbx::CacheFrame, mesh: &ufbx::Mesh) -> Option<FrameOffsets> {
        self.add_file(Path::new(&*frame.filename));
        let mut positions = vec![ufbx::Vec3::default(); mesh.num_vertices];
        let count = ufbx::read_geometry_cache_vec3(frame, &mut positions, Default::default());
        let offsets = positions.iter().zip(&mesh.vertices).map(|(&posed, &rest)| vector(posed) - vector(rest));
        (count == mesh.num_vertices).then(|| offsets.collect())
    }
}

/// The weight of each frame's morph target, which rises from the frame before and falls to the one after.
pub fn weight_channels(times: &[f64]) -> impl Iterator<Item = Result<Channel, String>> {
    (0..times.len()).map(move |frame| {
        let neighbours = frame.saturating_sub(1)..times.len().min(frame + 2);
        let weights = neighbours.clone().map(|other| f32::from(other == frame)).collect();
        Channel::new(times[neighbours].iter().map(|&time| time as f32).collect(), weights, 1, Interpolation::Linear)
    })
}
