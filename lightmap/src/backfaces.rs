//! Finds objects that are seen mostly from behind, since a lightmap covers only one side of a surface.

use crate::Level;
use tandem_bvh::Ray;
use tandem_kernels::frame::Frame;
use tandem_kernels::material::Material;
use tandem_kernels::math::{Vec3, normalize};
use tandem_kernels::query::PrimitiveId;
use tandem_kernels::ray_cast;
use tandem_kernels::sampler::{hash, to_unit_float};
use tandem_kernels::surface::material_at;
use tandem_renderer::InstructionSet;
use tandem_tiles::HostScene;

/// Width and height of the test image. Each pixel traces a short random walk.
const RESOLUTION: u32 = 96;
const RAYS_PER_PIXEL: u32 = 4;
/// An object counts as seen from behind if `back_hits > BACKFACE_RATIO * (front_hits + 1)`.
const BACKFACE_RATIO: u32 = 4;
const MAX_NAMES_IN_WARNING: usize = 3;

/// Returns indices into the level's objects.
fn seen_from_behind(level: &Level, instructions: InstructionSet) -> Vec<usize> {
    let host_scene = HostScene::new(&level.snapshot);
    let mut hit_counts = vec![[0; 2]; level.snapshot.instances.len()];
    let [width, height] = level.image_size;
    let frame =
        Frame { pixel_aspect: width as f32 / height as f32, ..Frame::new(level.view.camera(), [RESOLUTION; 2], 0, 0) };
    for pixel in 0..RESOLUTION * RESOLUTION {
        let mut ray = ray_cast::centre_ray(&frame, [pixel % RESOLUTION, pixel / RESOLUTION]);
        let mut from = PrimitiveId::NONE;
        for bounce in 0..RAYS_PER_PIXEL {
            let Some(hit) = instructions.first_hit_from(&host_scene, ray, from) else { break };
            let surface = ray_cast::surface_at(host_scene.scene(), &ray, &hit);
            let material = host_scene.scene().materials.get(material_at(host_scene.scene(), &hit));
            let is_double_sided =
                crate::level::is_lit(&material) && !material.emits() && !material.has_flag(Material::ONE_SIDED);
            hit_counts[hit.instance as usize][usize::from(is_double_sided && !surface.is_front())] += 1;
            let scatter =
                Vec3::from_fn(|axis, _| to_unit_float(hash(hash(pixel * RAYS_PER_PIXEL + bounce) ^ axis as u32)) - 0.5);
            let direction = normalize(surface.normal + scatter).into();
            ray = Ray { origin: surface.spawn_origin(false).into(), direction, t_max: f32::MAX };
            from = PrimitiveId::of(&hit);
        }
    }
    let is_behind = |&index: &usize| {
        let [front, back] = hit_counts[level.objects[index].index as usize];
        back > BACKFACE_RATIO * (front + 1)
    };
    (0..level.objects.len()).filter(is_behind).collect()
}

impl Level {
    /// Flips the objects that are seen from behind if `may_flip`. Otherwise returns a warning that names them.
    pub(crate) fn face_camera(&mut self, instructions: InstructionSet, may_flip: bool) -> Option<String> {
        let behind = seen_from_behind(self, instructions);
        for &index in &behind {
            self.objects[index].is_flipped = may_flip;
        }
        let names = Vec::from_iter(
            behind.iter().take(MAX_NAMES_IN_WARNING).map(|&index| format!("`{}`", self.objects[index].name)),
        )
        .join(", ");
        let others = if behind.len() > MAX_NAMES_IN_WARNING {
            format!(" and {} more", behind.len() - MAX_NAMES_IN_WARNING)
        } else {
            String::new()
        };
        (!may_flip && !behind.is_empty()).then(|| {
            format!(
                "the camera sees the back of {names}{others}, and only fronts are baked; --face-camera turns them round"
            )
        })
    }
}
