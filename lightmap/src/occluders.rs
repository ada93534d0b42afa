//! Moves the sample points of texels that other geometry (a "wall") intersects or covers. Left alone, such texels would
//! leak shadow out from under it, or light through it.

use crate::Layout;
use crate::level::Side;
use crate::raster::NEIGHBOUR_OFFSETS;
use crate::rays::RayCaster;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::query::PrimitiveId;
use tandem_kernels::sampler::to_unit_float;
use tandem_kernels::texels::TexelPiece;

/// Length of the tangential test rays, in texels: the bilinear footprint plus a corner.
const RAY_LENGTH: f32 = 2.25;
/// Their height above the surface, in texels.
const RAY_HEIGHT: f32 = 0.05;
/// How far past a wall a buried point is moved, in texels.
const CLEARANCE: f32 = 0.1;
const MAX_MOVES: u32 = 3;
/// How far it may be moved in all, in texels.
const MAX_SHIFT: f32 = 3.3;
/// A texel that a wall crosses, or that has more pieces than this, is replaced by up to this many points.
const POINT_SAMPLES: u32 = 16;
/// Pieces near a wall are scaled by this, so that rounding puts none of their points behind it.
const SHRINK: f32 = 0.995;
/// A back face less than this many texels above a point covers it.
const COVER_DISTANCE: f32 = 0.7;
/// A cavity that is less than this many texels across counts as solid.
const MAX_CAVITY: f32 = 1.0;

/// A texel's representative point, just above the surface.
pub struct Anchor {
    pub position: Vec3,
    /// Shading normal.
    pub normal: Vec3,
    /// World-space width of the texel.
    pub width: f32,
    instance: u32,
    pub is_near_wall: bool,
    /// The point could not be moved out of the geometry that encloses it, so its light is invalid.
    pub is_buried: bool,
    /// Only the back of the surface can be seen here, so that side is baked.
    pub is_reversed: bool,
}

impl Anchor {
    /// False only for a sliver so thin that its texels have no sides.
    pub fn is_finite(&self) -> bool {
        self.position.iter().all(|coordinate| coordinate.is_finite())
    }
}

pub struct OcclusionTester<'a> {
    pub rays: RayCaster<'a>,
    pub layout: &'a Layout,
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
        let (interaction, down) = piece.interaction(self.rays.host_scene.scene(), piece.corner);
        let instance = piece.instance;
        let surface = interaction.to_world(&self.rays.host_scene.scene().instances.get(instance).transform, down);
        let position = surface.position.lerp(&surface.spawn_origin(false), 4.0) + surface.normal * (RAY_HEIGHT * width);
        (
            Anchor {
                position,
                normal: surface.shading_normal,
                width,
                instance,
                is_near_wall: false,
                is_buried: false,
                is_reversed: false,
            },
            surface.normal,
        )
    }

    /// The first hit, if it is a wall. The same chart, alpha cutouts and glass are not.
    fn trace_wall(&self, chart: u32, from: &Anchor, direction: Vec3, t_max: f32) -> Option<WallHit> {
        let found = self.rays.cast(from.position, direction, t_max)?;
        let object = found.object?;
        let is_same_chart = match object.instance.shape {
            Shape::Mesh(_) => self.layout.charts[(object.first_face + found.hit.triangle) as usize] == chart,
            _ => found.hit.instance == from.instance,
        };
        let is_wall = !is_same_chart && !found.is_transparent();
        is_wall.then(|| WallHit { distance: found.hit.t, is_backface: found.is_backface() })
    }

    fn is_unoccluded(&self, chart: u32, from: &Anchor, to: &Anchor) -> bool {
        from.position == to.position || self.trace_wall(chart, from, to.position - from.position, 1.0).is_none()
    }

    /// Whether two neighbouring texels of a chart may be filtered together.
    pub fn are_connected(&self, chart: u32, from: &Anchor, to: &Anchor) -> bool {
        !from.is_buried
            && !to.is_buried
            && from.is_reversed == to.is_reversed
            && (!(from.is_near_wall || to.is_near_wall) || self.is_unoccluded(chart, from, to))
    }

    /// Whether the point is under something too low for the tangential rays, such as a rug, or just under a back
    /// face.
    fn is_covered(&self, chart: u32, point: &TexelPiece, width: f32) -> bool {
        let (anchor, normal) = self.anchor_at(point, width);
        let ground = Anchor { position: anchor.position - normal * (RAY_HEIGHT * width), ..anchor };
        self.trace_wall(chart, &ground, normal * width, COVER_DISTANCE)
            .is_some_and(|wall| wall.is_backface || wall.distance < RAY_HEIGHT)
    }

    /// Moves a point along its surface by a world-space offset.
    fn moved(&self, point: TexelPiece, offset: Vec3) -> TexelPiece {
        let Some(object) = self.rays.level.object(point.instance) else { return point };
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

    /// Whether the back face at `exit` is only that of a sheet, such as a leaf or a screen, with open space on this side
    /// too. The outside of a room does not count.
    fn is_behind_sheet(&self, anchor: &Anchor, normal: Vec3, exit: Vec3) -> bool {
        let rays = &self.rays;
        rays.surroundings(anchor.position, normal, anchor.width).is_open()
            && (rays.is_walled_in(anchor.position) || !rays.is_walled_in(anchor.position + exit))
    }

    /// Whether a point's front is shut in, while its back is open to a room. That is so for a part that is inside out,
    /// but too small for the rooms to have [flipped](crate::backfaces) it.
    fn is_inside_out(&self, point: &TexelPiece, width: f32) -> bool {
        let rays = &self.rays;
        let PrimitiveId { instance, triangle } = point.primitive();
        if rays.level.object(instance).is_none_or(|object| object.side(triangle) != Side::Unknown) {
            return false;
        }
        let (front, normal) = self.anchor_at(point, width);
        if rays.cast(front.position, normal, rays.min_room(width)).is_none() {
            return false;
        }
        let back = self.anchor_at(&reversed(*point), width).0.position;
        rays.cast(back, normal, width).is_some_and(|itself| !itself.material.has_flag(Material::ONE_SIDED))
            && rays.surroundings(back, -normal, width).is_room()
            && !rays.surroundings(front.position, normal, width).is_open()
            && rays.is_walled_in(back)
    }

    /// Finds a texel's anchor, and restricts `pieces` to the surface that its light is to come from. `step` is a tangent
    /// one texel long.
    pub fn place_samples(&self, chart: u32, centre: TexelPiece, step: Vec3, pieces: &mut Vec<TexelPiece>) -> Anchor {
        if !self.is_inside_out(&centre, step.norm()) {
            return self.place_on_side(chart, centre, step, pieces);
        }
        for piece in pieces.iter_mut() {
            *piece = reversed(*piece);
        }
        Anchor { is_reversed: true, ..self.place_on_side(chart, reversed(centre), step, pieces) }
    }

    /// Finds a texel's anchor, starting at `centre` and moving out through the nearest back face if it is buried. Then
    /// restricts `pieces` to what is visible from the anchor.
    fn place_on_side(&self, chart: u32, centre: TexelPiece, step: Vec3, pieces: &mut Vec<TexelPiece>) -> Anchor {
        let width = step.norm();
        let mut is_trapped = false;
        let is_uncovered = |point: &TexelPiece| !self.is_covered(chart, point, width);
        let mut point =
            [centre].into_iter().chain(stratified_points(pieces).step_by(5)).find(is_uncovered).unwrap_or(centre);
        let mut is_near_wall =
            point != centre || !stratified_points(pieces).step_by(5).all(|point| is_uncovered(&point));
        let mut shift = splat(0.0);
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
            if self.is_behind_sheet(&anchor, normal, exit) {
                break;
            }
            shift += exit;
            if moves == MAX_MOVES || shift.norm() > MAX_SHIFT * width {
                (point, is_trapped) = (centre, true);
                break;
            }
            point = self.moved(point, exit);
        }
        // Where solids overlap or touch, the tangential rays may hit only front faces.
        let (anchor, normal) = self.anchor_at(&point, width);
        let is_enclosed = || self.rays.is_enclosed(anchor.position, normal, MAX_CAVITY * width, 0);
        let is_buried = is_trapped || (is_near_wall && (!is_uncovered(&point) || is_enclosed()));
        let anchor = Anchor { is_near_wall, is_buried, ..anchor };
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

fn reversed(piece: TexelPiece) -> TexelPiece {
    TexelPiece { triangle: piece.triangle ^ TexelPiece::BACK, ..piece }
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
