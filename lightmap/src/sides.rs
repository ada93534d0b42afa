//! A surface has two sides, and a lightmap one. This finds the objects that are seen from behind.

use crate::Level;
use tandem_bvh::Ray;
use tandem_kernels::frame::Frame;
use tandem_kernels::material::Material;
use tandem_kernels::math::{Vec3, normalize};
use tandem_kernels::probe;
use tandem_kernels::query::Primitive;
use tandem_kernels::sampler::{hash, unit};
use tandem_kernels::surface::material_at;
use tandem_renderer::InstructionSet;
use tandem_tiles::HostScene;

/// Of the picture, each way; each pixel's ray bounces at random.
const SIDE: u32 = 96;
const RAYS: u32 = 4;
/// The back counts if it is met so many times as often as the front, and once more.
const ODDS: u32 = 4;
const MOST_NAMED: usize = 3;

/// Their places among the objects.
fn seen_from_behind(level: &Level, instructions: InstructionSet) -> Vec<usize> {
    let (host, mut visits) = (HostScene::new(&level.snapshot), vec![[0; 2]; level.snapshot.instances.len()]);
    let [width, height] = level.picture_size;
    let frame =
        Frame { pixel_aspect: width as f32 / height as f32, ..Frame::new(level.view.camera(), [SIDE; 2], 0, 0) };
    for pixel in 0..SIDE * SIDE {
        let (mut ray, mut from) = (probe::centre_ray(&frame, [pixel % SIDE, pixel / SIDE]).0, Primitive::NONE);
        for bounce in 0..RAYS {
            let Some(hit) = instructions.first_hit_from(&host, ray, from) else { break };
            let (surface, material) =
                (probe::locate(&host.scene, &ray, &hit), host.scene.materials.get(material_at(&host.scene, &hit)));
            let has_a_back = crate::level::is_lit(&material) && !material.emits() && !material.is(Material::ONE_SIDED);
            visits[hit.instance as usize][usize::from(has_a_back && !surface.is_front())] += 1;
            let scatter = Vec3::from_fn(|axis, _| unit(hash(hash(pixel * RAYS + bounce) ^ axis as u32)) - 0.5);
            let direction = normalize(surface.normal + scatter).into();
            (ray, from) = (Ray { origin: surface.origin(false).into(), direction, far: f32::MAX }, Primitive::of(&hit));
        }
    }
    let is_behind = |&at: &usize| {
        let [front, back] = visits[level.objects[at].index as usize];
        back > ODDS * (front + 1)
    };
    (0..level.objects.len()).filter(is_behind).collect()
}

impl Level {
    /// Turns those objects inside out if it `may`, and else gives a warning about them.
    pub(crate) fn face_camera(&mut self, instructions: InstructionSet, may: bool) -> Option<String> {
        let behind = seen_from_behind(self, instructions);
        behind.iter().for_each(|&at| self.objects[at].is_turned = may);
        let names =
            Vec::from_iter(behind.iter().take(MOST_NAMED).map(|&at| format!("`{}`", self.objects[at].name))).join(", ");
        let others =
            if behind.len() > MOST_NAMED { format!(" and {} more", behind.len() - MOST_NAMED) } else { String::new() };
        (!may && !behind.is_empty()).then(|| {
            format!(
                "the camera sees the back of {names}{others}, and only fronts are baked; --face-camera turns them round"
            )
        })
    }
}
