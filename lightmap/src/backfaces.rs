//! Finds surfaces that are seen mostly from behind, since a lightmap covers only one side of a surface.

use crate::level::{CREASE_COSINE, Object, SharedEdge, Side};
use crate::rays::{RayCaster, SurfaceHit, r2_point, sphere_direction};
use crate::{Level, Settings, groups};
use rayon::prelude::*;
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;
use tandem_kernels::math::{Vec3, normalize};
use tandem_kernels::query::PrimitiveId;
use tandem_kernels::ray_cast;
use tandem_kernels::sampler::{hash, to_unit_float};
use tandem_renderer::InstructionSet;

/// Width and height of the test image. Each pixel traces a short random walk.
const RESOLUTION: u32 = 96;
const RAYS_PER_PIXEL: u32 = 4;
/// The rays from all the viewpoints in rooms together.
const ROOM_RAYS: u32 = 1 << 17;
/// The other viewpoints that each one looks for, to find which are in one room.
const SIGHT_LINES: u32 = 32;
/// The rooms must hold this many viewpoints, or a camera. Fewer are more likely the inside of a prop.
const MIN_VIEWPOINTS: usize = 32;
/// A surface counts as seen from behind if `back_hits > BACKFACE_RATIO * (front_hits + 1)`.
const BACKFACE_RATIO: u32 = 4;
const MAX_NAMES_IN_WARNING: usize = 3;

/// The hits on the front and on the back of each face of the level.
struct HitCounts(Vec<[u32; 2]>);

impl HitCounts {
    fn new(level: &Level, sightings: impl IntoIterator<Item = Sighting>) -> Self {
        let mut counts = vec![[0; 2]; level.face_count()];
        for Sighting { face, is_back } in sightings {
            counts[face as usize][usize::from(is_back)] += 1;
        }
        Self(counts)
    }

    fn total(&self, faces: impl Iterator<Item = usize>) -> [u32; 2] {
        faces.fold([0; 2], |[front, back], face| [front + self.0[face][0], back + self.0[face][1]])
    }
}

fn is_from_behind(front: u32, back: u32) -> bool {
    back > BACKFACE_RATIO * (front + 1)
}

struct Sighting {
    face: u32,
    /// Whether it is of the back of a surface that can be baked on either side.
    is_back: bool,
}

impl Sighting {
    fn of(found: &SurfaceHit) -> Option<Self> {
        let SurfaceHit { material, surface, hit, .. } = found;
        let object = found.object?;
        let is_double_sided =
            crate::level::is_lit(material) && !material.emits() && !material.has_flag(Material::ONE_SIDED);
        Some(Self {
            face: object.first_face + object.triangle_of(hit),
            is_back: is_double_sided && !surface.is_front(),
        })
    }
}

fn seen_by_camera(rays: &RayCaster) -> HitCounts {
    let level = rays.level;
    let [width, height] = level.image_size;
    let frame =
        Frame { pixel_aspect: width as f32 / height as f32, ..Frame::new(level.view.camera(), [RESOLUTION; 2], 0, 0) };
    let mut sightings = Vec::new();
    for pixel in 0..RESOLUTION * RESOLUTION {
        let mut ray = ray_cast::centre_ray(&frame, [pixel % RESOLUTION, pixel / RESOLUTION]);
        let mut from = PrimitiveId::NONE;
        for bounce in 0..RAYS_PER_PIXEL {
            let Some(found) = rays.cast_from(ray, from) else { break };
            sightings.extend(Sighting::of(&found));
            let scatter =
                Vec3::from_fn(|axis, _| to_unit_float(hash(hash(pixel * RAYS_PER_PIXEL + bounce) ^ axis as u32)) - 0.5);
            ray.origin = found.surface.spawn_origin(false).into();
            ray.direction = normalize(found.surface.normal + scatter).into();
            from = PrimitiveId::of(&found.hit);
        }
    }
    HitCounts::new(level, sightings)
}

/// What the rooms see: first those that are connected to a camera, or else the largest, and then the others. Those may
/// be an attic or a cavity, which has no say over a surface that the main rooms see.
fn seen_from_rooms(rays: &RayCaster) -> [HitCounts; 2] {
    let mut points = Vec::from_iter(rays.level.cameras.iter().copied().filter(|&camera| rays.is_walled_in(camera)));
    let camera_count = points.len();
    let viewpoints = rays.viewpoints();
    if viewpoints.len() >= MIN_VIEWPOINTS || camera_count > 0 {
        points.extend(viewpoints.iter().map(|viewpoint| viewpoint.position));
    }

    let count = points.len() as u32;
    let pairs = (0..count * SIGHT_LINES).into_par_iter().map(|index| [index % count, hash(index) % count]);
    let in_sight: Vec<_> = pairs.filter(|&[a, b]| rays.is_clear(points[a as usize], points[b as usize])).collect();
    let rooms = groups::group(points.len(), in_sight);
    let largest = groups::members(&rooms).into_iter().max_by_key(Vec::len).map(|room| room[0]);
    // The cameras come first, and a group is named by its first point.
    let is_main = |room: u32| if camera_count > 0 { (room as usize) < camera_count } else { Some(room) == largest };

    let look = |index: u32| {
        let point = index % count;
        let found = rays.cast(points[point as usize], sphere_direction(r2_point(index / count, point)), f32::MAX)?;
        Some((is_main(rooms[point as usize]), Sighting::of(&found)?))
    };
    let indices = 0..if count > 0 { ROOM_RAYS } else { 0 };
    let (main, others): (Vec<_>, Vec<_>) = indices.into_par_iter().filter_map(look).partition(|&(is_main, _)| is_main);
    [main, others].map(|sightings| HitCounts::new(rays.level, sightings.into_iter().map(|(_, sighting)| sighting)))
}

/// Everything that has been seen of the level.
struct Evidence {
    camera: HitCounts,
    main_rooms: HitCounts,
    other_rooms: HitCounts,
}

impl Evidence {
    /// The side from which the rooms see these faces, if they see enough of them to tell.
    fn side(&self, faces: impl Iterator<Item = usize> + Clone) -> Side {
        let [camera_front, _] = self.camera.total(faces.clone());
        let counts = [&self.main_rooms, &self.other_rooms].map(|counts| counts.total(faces.clone()));
        match counts.into_iter().find(|[front, back]| front + back > BACKFACE_RATIO) {
            Some([front, back]) if is_from_behind(front + camera_front, back) => Side::Back,
            Some(_) => Side::Front,
            None => Side::Unknown,
        }
    }

    /// Judges each smooth patch of an object by itself. One that is too small for that is flipped if all that it is
    /// joined to is.
    fn sides(&self, object: &Object) -> Vec<Side> {
        let count = object.faces().len();
        let whole = self.side(object.faces());
        if whole == Side::Unknown || !matches!(object.instance.shape, Shape::Mesh(_)) {
            return vec![whole; count];
        }
        let edges = object.shared_edges();
        let judge = |min_cosine: f32| {
            let joined = edges.iter().filter(|edge| edge.cosine >= min_cosine).map(SharedEdge::triangles);
            let mut sides = vec![Side::Unknown; count];
            for surface in groups::members(&groups::group(count, joined)) {
                let side = self.side(surface.iter().map(|&triangle| (object.first_face + triangle) as usize));
                for triangle in surface {
                    sides[triangle as usize] = side;
                }
            }
            sides
        };
        let choose = |(patch, joined)| if patch == Side::Unknown && joined == Side::Back { joined } else { patch };
        judge(CREASE_COSINE).into_iter().zip(judge(f32::MIN)).map(choose).collect()
    }
}

impl Level {
    /// Flips each surface that the rooms see from behind, and with `faces_camera` each object that the camera does.
    /// Returns a warning that names the objects that are left with their backs to the camera.
    pub(crate) fn orient(&mut self, instructions: InstructionSet, settings: &Settings) -> Option<String> {
        let rays = RayCaster::new(self, instructions);
        let [main_rooms, other_rooms] =
            if settings.faces_rooms { seen_from_rooms(&rays) } else { [(); 2].map(|()| HitCounts::new(self, [])) };
        let evidence = Evidence { camera: seen_by_camera(&rays), main_rooms, other_rooms };

        let mut behind = Vec::new();
        for object in &mut self.objects {
            let [front, back] = evidence.camera.total(object.faces());
            if settings.faces_camera && is_from_behind(front, back) {
                object.sides = vec![Side::Back; object.faces().len()];
                continue;
            }
            object.sides = evidence.sides(object);
            // The walls of a room are right to face into it, wherever the camera is.
            let [room_front, room_back] = evidence.main_rooms.total(object.faces());
            if is_from_behind(front, back) && room_front <= room_back && !object.sides.contains(&Side::Back) {
                behind.push(format!("`{}`", object.name));
            }
        }
        (!behind.is_empty()).then(|| warning(&behind))
    }
}

fn warning(names: &[String]) -> String {
    let (listed, others) = names.split_at(names.len().min(MAX_NAMES_IN_WARNING));
    let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    let listed = listed.join(", ");
    format!("the camera sees the back of {listed}{others}, and only fronts are baked; --face-camera turns them round")
}
