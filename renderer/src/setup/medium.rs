//! Finds the medium that the camera is in.

use std::cell::Cell;
use std::f32::consts::TAU;
use std::sync::Arc;
use tandem_bvh::wide::Portable;
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::material::Material;
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::path::for_each_boundary;
use tandem_kernels::{NONE, query, ray_cast, surface};
use tandem_tiles::{HostScene, Snapshot};

/// The elevations, in degrees, of the rays that look for a way past an open surface.
const PROBE_ELEVATIONS: [f32; 3] = [5.0, 20.0, 50.0];
const PROBE_AZIMUTHS: u8 = 8;
/// How far waves may rise above the points that those rays find, relative to the depth.
const WAVE_MARGIN: f32 = 0.25;
/// The film is searched for boundaries of media along this many rays squared.
const FILM_PROBES: u8 = 17;

/// Sets the medium that the frame's camera rays start in, and whether they differ in that.
pub fn with_camera_medium(snapshot: &Arc<Snapshot>, frame: Frame) -> Frame {
    let mut frame = Frame { medium: NONE, effects: frame.effects & !Frame::FILM_CUTS_MEDIA, ..frame };
    let matters = |Material { medium, .. }: &Material| {
        medium.absorption != splat(0.0) || medium.scatters() || medium.priority > 0
    };
    if snapshot.materials.iter().any(matters) {
        let search = ExitSearch { host_scene: HostScene::new(snapshot), nearest: Cell::new((f32::INFINITY, NONE)) };
        frame.medium = search.enclosing_medium(frame.film_centre());
        if !frame.camera.is_plain() && film_cuts_media(&search.host_scene, &frame) {
            frame.effects |= Frame::FILM_CUTS_MEDIA;
        }
    }
    frame
}

/// Whether a boundary of a medium crosses the near plane or the orthographic film.
fn film_cuts_media(host_scene: &HostScene, frame: &Frame) -> bool {
    let coordinate = |step: u8, size: u32| f32::from(step) / f32::from(FILM_PROBES - 1) * size as f32;
    let bvh = host_scene.scene_bvh(Portable);
    let mut is_cut = false;
    for row in 0..FILM_PROBES {
        for column in 0..FILM_PROBES {
            let end = frame.ray_through([coordinate(column, frame.width), coordinate(row, frame.height)]).origin;
            for_each_boundary(host_scene.scene(), &bvh, frame.film_centre(), end.into(), |_, _| is_cut = true);
        }
    }
    is_cut
}

/// Visits every instance along a ray and tests each separately.
struct ExitSearch {
    host_scene: HostScene,
    /// Distance and material of the nearest exit so far.
    nearest: Cell<(f32, u32)>,
}

impl Intersector for ExitSearch {
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        if let Some(exit @ (distance, material)) = self.find_exit(instance, ray)
            && distance < self.nearest.get().0
            && (self.is_closed_below(instance, ray.origin) || self.is_submerged(material, ray.origin, distance))
        {
            self.nearest.set(exit);
        }
        InstanceEntry::Miss
    }

    fn accepts_hit(&self, hit: &Hit) -> bool {
        self.medium_material(hit).is_some()
    }
}

impl ExitSearch {
    /// The material whose interior contains `point`, or [`NONE`]. Casts a ray straight up, and picks the nearest instance
    /// whose glass it first hits from behind, if that encloses the point. Water may be modelled as only a surface.
    fn enclosing_medium(&self, point: Vec3) -> u32 {
        let up = Ray { origin: point.into(), direction: [0.0, 1.0, 0.0], t_max: f32::MAX };
        for &plane in self.host_scene.snapshot.planes.iter() {
            _ = self.enter_instance(plane, &up);
        }
        self.host_scene.scene_bvh(Portable).trace::<false>(&up, self);
        self.nearest.get().1
    }

    fn instance(&self, index: u32) -> &Instance {
        &self.host_scene.snapshot.instances[index as usize]
    }

    /// Whether the instance, which is above `point`, also bounds it from below.
    fn is_closed_below(&self, index: u32, point: [f32; 3]) -> bool {
        let down = Ray { origin: point, direction: [0.0, -1.0, 0.0], t_max: f32::MAX };
        self.instance(index).shape == Shape::Plane || self.find_exit(index, &down).is_some()
    }

    /// Whether an open surface of `material`, at `depth` above `point`, covers it as water does: no ray gets higher
    /// without crossing it. Rays get past a canopy or a shelf.
    fn is_submerged(&self, material: u32, point: [f32; 3], depth: f32) -> bool {
        let mut surface_height = depth;
        let mut other_height = 0f32;
        for elevation in PROBE_ELEVATIONS {
            let (up, out) = elevation.to_radians().sin_cos();
            for step in 0..PROBE_AZIMUTHS {
                let (sin, cos) = (TAU * f32::from(step) / f32::from(PROBE_AZIMUTHS)).sin_cos();
                let ray = Ray { origin: point, direction: [out * cos, up, out * sin], t_max: f32::MAX };
                let bvh = self.host_scene.scene_bvh(Portable);
                let Some(hit) = ray_cast::first_hit(self.host_scene.scene(), &bvh, ray) else { return false };
                let is_surface = self.medium_material(&hit) == Some(material);
                let height = if is_surface { &mut surface_height } else { &mut other_height };
                *height = height.max(hit.t * up);
            }
        }
        other_height <= surface_height * (1.0 + WAVE_MARGIN)
    }

    /// The hit's material, if it encloses a medium.
    fn medium_material(&self, hit: &Hit) -> Option<u32> {
        let material = surface::material_at(self.host_scene.scene(), hit);
        self.host_scene.snapshot.materials[material as usize].has_medium().then_some(material)
    }

    /// Distance at which the ray leaves the instance's medium, and that medium's material. `None` if it starts outside.
    fn find_exit(&self, index: u32, ray: &Ray) -> Option<(f32, u32)> {
        let ray = self.instance(index).local_ray(ray);
        let origin = Vec3::from(ray.origin);
        let direction = Vec3::from(ray.direction);
        let exit = match self.instance(index).shape {
            Shape::Plane if origin.y < 0.0 => Hit::analytic(index, -origin.y / direction.norm()),
            Shape::Sphere if origin.norm() < 1.0 => Hit::analytic(index, tandem_kernels::sphere::intersect(&ray)?),
            Shape::Mesh(mesh) => {
                let tree = self.host_scene.snapshot.meshes[mesh as usize].bvh.wide();
                tree.trace::<false>(Portable, &ray, index, self).filter(|hit| !hit.is_front)?
            }
            Shape::Solid(_) | Shape::Procedural(_) => {
                query::intersect_procedural::<true>(self.host_scene.scene(), index, &ray, 0.0)
                    .filter(|hit| !hit.is_front)?
            }
            _ => return None,
        };
        Some((exit.t, self.medium_material(&exit)?))
    }
}
