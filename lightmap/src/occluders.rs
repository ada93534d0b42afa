//! Moves the sample points of texels that other geometry (a "wall") intersects or covers. Left alone, such texels would
//! leak shadow out from under it, or light through it.

use crate::raster::NEIGHBOUR_OFFSETS;
use crate::{Layout, Level};
use tandem_bvh::Ray;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Bsdf;
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::query::PrimitiveId;
use tandem_kernels::ray_cast;
use tandem_kernels::sampler::to_unit_float;
use tandem_kernels::surface::material_at;
use tandem_kernels::texels::TexelPiece;
use tandem_renderer::InstructionSet;
use tandem_tiles::HostScene;

/// Length of the tangential test rays, in texels: the bilinear footprint plus a corner.
const RAY_LENGTH: f32 = 2.25;
/// Their height above the surface, in texels.
const RAY_HEIGHT: f32 = 0.05;
/// How far past a wall a buried point is moved, in texels.
const CLEARANCE: f32 = 0.1;
const MAX_MOVES: u32 = 3;
/// A texel that a wall crosses, or that has more pieces than this, is replaced by up to this many points.
const POINT_SAMPLES: u32 = 16;
/// Pieces near a wall are scaled by this, so that rounding puts none of their points behind it.
const SHRINK: f32 = 0.995;
/// A back face less than this many texels above a point covers it.
const COVER_DISTANCE: f32 = 0.7;

/// A texel's representative point, just above the surface.
pub struct Anchor {
    pub position: Vec3,
    /// Shading normal.
    pub normal: Vec3,
    /// World-space width of the texel.
    pub width: f32,
    instance: u32,
    pub is_near_wall: bool,
    pub is_moved: bool,
    /// The point could not be moved out of the geometry that encloses it, so its light is invalid.
    pub is_buried: bool,
}

pub struct OcclusionTester<'a> {
    pub level: &'a Level,
    pub layout: &'a Layout,
    pub host_scene: HostScene,
    pub instructions: InstructionSet,
}

struct WallHit {
    /// In units of the ray direction's length.
    distance: f32,
    /// Hit from inside a solid, or from outside a room.
    is_backface: bool,
}

impl OcclusionTester<'_> {
    /// The anchor at the piece's corner, and the geometric normal there.
    fn anchor_at(&self, piece: &TexelPiece, width: f32) -> (Anchor, Vec3) {
        let (interaction, down) = piece.interaction(self.host_scene.scene(), piece.corner);
        let instance = piece.instance;
        let surface = interaction.to_world(&self.host_scene.scene().instances.get(instance).transform, down);
        let position = surface.position.lerp(&surface.spawn_origin(false), 4.0) + surface.normal * (RAY_HEIGHT * width);
        (
            Anchor {
                position,
                normal: surface.shading_normal,
                width,
                instance,
                is_near_wall: false,
                is_moved: false,
                is_buried: false,
            },
            surface.normal,
        )
    }

    /// The first hit, if it is a wall. The same chart, alpha cutouts and glass are not.
    fn trace_wall(&self, chart: u32, from: &Anchor, direction: Vec3, t_max: f32) -> Option<WallHit> {
        let scene = self.host_scene.scene();
        let ray = Ray { origin: from.position.into(), direction: direction.into(), t_max };
        let hit = self.instructions.first_hit_from(&self.host_scene, ray, PrimitiveId::NOT_CAMERA)?;
        let object = self.level.object(hit.instance)?;
        let material = scene.materials.get(material_at(scene, &hit));
        let is_same_chart = match object.instance.shape {
            Shape::Mesh(_) => self.layout.charts[(object.first_face + hit.triangle) as usize] == chart,
            _ => hit.instance == from.instance,
        };
        (!is_same_chart && !material.is_cutout() && !material.has_medium()).then(|| WallHit {
            distance: hit.t,
            is_backface: material.bsdf != Bsdf::Black
                && ray_cast::surface_at(scene, &ray, &hit).is_front() == object.is_flipped,
        })
    }

    fn is_unoccluded(&self, chart: u32, from: &Anchor, to: &Anchor) -> bool {
        from.position == to.position || self.trace_wall(chart, from, to.position - from.position, 1.0).is_none()
    }

    /// Whether two neighbouring texels of a chart may be filtered together.
    pub fn are_connected(&self, chart: u32, from: &Anchor, to: &Anchor) -> bool {
        !from.is_buried
            && !to.is_buried
            && (!(from.is_near_wall || to.is_near_wall) || self.is_unoccluded(chart, from, to))
    }

    /// Whether the point is under something too low for the tangential rays, such as a rug, or under a back face within
    /// `far` texels.
    fn is_covered(&self, chart: u32, point: &TexelPiece, width: f32, far: f32) -> bool {
        let (anchor, normal) = self.anchor_at(point, width);
        let ground = Anchor { position: anchor.position - normal * (RAY_HEIGHT * width), ..anchor };
        self.trace_wall(chart, &ground, normal * width, far)
            .is_some_and(|wall| wall.is_backface || wall.distance < RAY_HEIGHT)
    }

    /// Moves a point along its surface by a world-space offset.
    fn moved(&self, point: TexelPiece, offset: Vec3) -> TexelPiece {
        let Some(object) = self.level.object(point.instance) else { return point };
        let step = if let Shape::Mesh(_) = object.instance.shape {
            let [first, second] = object.edges(point.primitive().triangle);
            let offset = offset.cast::<f64>();
            let normal = first.cross(&second);
            let [u, v] =
                [offset.cross(&second), first.cross(&offset)].map(|value| value.dot(&normal) / normal.norm_squared());
            vec3(u as f32, v as f32, 0.0)
        } else {
            object.instance.transform.to_local.apply(offset)
        };
        TexelPiece { corner: point.corner + step, ..point }
    }

    /// Finds a texel's anchor, starting at `centre` and moving out through the nearest back face if it is buried. Then
    /// restricts `pieces` to what is visible from the anchor. `step` is a tangent one texel long.
    pub fn place_samples(&self, chart: u32, centre: TexelPiece, step: Vec3, pieces: &mut Vec<TexelPiece>) -> Anchor {
        let width = step.norm();
        let mut is_trapped = false;
        let is_uncovered = |point: &TexelPiece| !self.is_covered(chart, point, width, COVER_DISTANCE);
        let mut point =
            [centre].into_iter().chain(stratified_points(pieces).step_by(5)).find(is_uncovered).unwrap_or(centre);
        let mut is_near_wall =
            point != centre || !stratified_points(pieces).step_by(5).all(|point| is_uncovered(&point));
        for moves in 0..=MAX_MOVES {
            let (anchor, normal) = self.anchor_at(&point, width);
            let tangent = step - normal * step.dot(&normal);
            let directions = NEIGHBOUR_OFFSETS.map(|[x, y]| tangent * x as f32 + normal.cross(&tangent) * y as f32);
            let walls =
                directions.map(|direction| Some((direction, self.trace_wall(chart, &anchor, direction, RAY_LENGTH)?)));
            is_near_wall |= walls.iter().any(Option::is_some);
            let exits = walls.iter().flatten().filter(|(_, wall)| wall.is_backface);
            let exits = exits.map(|(direction, wall)| direction * (wall.distance + CLEARANCE));
            let Some(exit) = exits.min_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared())) else { break };
            (point, is_trapped) = if moves < MAX_MOVES { (self.moved(point, exit), false) } else { (centre, true) };
        }
        // Where solids overlap, the tangential rays may hit only front faces, but a ray along the normal still hits a
        // back face.
        let is_buried = is_trapped || (is_near_wall && self.is_covered(chart, &point, width, f32::MAX));
        let anchor = Anchor { is_near_wall, is_moved: point != centre, is_buried, ..self.anchor_at(&point, width).0 };
        let is_visible = |point: &TexelPiece| {
            !is_near_wall
                || (self.is_unoccluded(chart, &anchor, &self.anchor_at(point, width).0) && is_uncovered(point))
        };
        let has_visible_corners = |piece: &TexelPiece| {
            let corners = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]].map(|value| piece.point(value));
            corners.into_iter().all(|corner| is_visible(&TexelPiece { corner, ..*piece }))
        };
        if is_near_wall {
            pieces.iter_mut().for_each(shrink);
        }
        if pieces.len() > POINT_SAMPLES as usize || !pieces.iter().all(has_visible_corners) {
            let mut points = Vec::from_iter(stratified_points(pieces).filter(is_visible));
            if points.is_empty() {
                points.push(point);
            }
            *pieces =
                points.iter().map(|&point| TexelPiece { probability: 1.0 / points.len() as f32, ..point }).collect();
        }
        anchor
    }
}

fn shrink(piece: &mut TexelPiece) {
    let to_centroid = if piece.triangle & TexelPiece::PARALLELOGRAM == 0 { 1.0 / 3.0 } else { 0.5 };
    piece.corner += (piece.edges[0] + piece.edges[1]) * (to_centroid * (1.0 - SHRINK));
    piece.edges = piece.edges.map(|side| side * SHRINK);
}

/// Hammersley points over the pieces.
fn stratified_points(pieces: &[TexelPiece]) -> impl Iterator<Item = TexelPiece> {
    let point = |index: u32| {
        let [u, v] = [index as f32 / POINT_SAMPLES as f32, to_unit_float(index.reverse_bits())]
            .map(|value| value + 0.5 / POINT_SAMPLES as f32);
        let (piece_index, u) =
            TexelPiece::sample_index(pieces.len() as u32, |piece_index| pieces[piece_index as usize].probability, u);
        let piece = pieces[piece_index as usize];
        TexelPiece { corner: piece.point([u.clamp(0.01, 0.99), v]), edges: [splat(0.0); 2], ..piece }
    };
    (0..POINT_SAMPLES).map(point)
}
