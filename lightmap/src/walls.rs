//! Texels that something stands on. Left alone, they would carry its shadow out from under it, or light in through it.

use crate::grid::AROUND;
use crate::{Layout, Level};
use tandem_bvh::Ray;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Bsdf;
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::probe;
use tandem_kernels::query::Primitive;
use tandem_kernels::sampler::unit;
use tandem_kernels::surface::material_at;
use tandem_kernels::texels::Piece;
use tandem_renderer::InstructionSet;
use tandem_tiles::HostScene;

/// In texels: how far the feelers reach, which is all that bilinear filtering does and a corner more; how high they run;
/// and how far beyond a wall a point is put.
const REACH: f32 = 2.25;
const HEIGHT: f32 = 0.05;
const CLEARANCE: f32 = 0.1;
const MOST_MOVES: u32 = 3;
/// Stand for a texel that a wall crosses, or that has more pieces than this.
const POINTS: u32 = 16;
/// Pieces beside a wall are shrunk to this, so that rounding puts no point of them behind it.
const SHRINK: f32 = 0.995;
/// What has its back nearer than this above a point lies on it.
const COVER: f32 = 0.7;

/// The point that stands for a texel, just above the surface.
pub struct Anchor {
    pub position: Vec3,
    /// For shading.
    pub normal: Vec3,
    /// Of the texel.
    pub width: f32,
    instance: u32,
    pub is_near_wall: bool,
    pub is_moved: bool,
    /// No way out was found, so its light means nothing.
    pub is_buried: bool,
}

pub struct Walls<'a> {
    pub level: &'a Level,
    pub layout: &'a Layout,
    pub host: HostScene,
    pub instructions: InstructionSet,
}

struct Wall {
    /// In lengths of the ray's direction.
    distance: f32,
    /// Seen from inside a solid, or from outside a room.
    is_back: bool,
}

impl Walls<'_> {
    /// With the true normal.
    fn anchor(&self, piece: &Piece, width: f32) -> (Anchor, Vec3) {
        let ((patch, down), instance) = (piece.patch(&self.host.scene, piece.corner), piece.instance);
        let surface = patch.seen_along(&self.host.scene.instances.get(instance).pose, down);
        let position = surface.position.lerp(&surface.origin(false), 4.0) + surface.normal * (HEIGHT * width);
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

    /// A chart's own bends are no walls, and nor is what light passes.
    fn wall(&self, chart: u32, from: &Anchor, direction: Vec3, far: f32) -> Option<Wall> {
        let (scene, ray) = (&self.host.scene, Ray { origin: from.position.into(), direction: direction.into(), far });
        let hit = self.instructions.first_hit_from(&self.host, ray, Primitive::PANE)?;
        let (object, material) = (self.level.object(hit.instance)?, scene.materials.get(material_at(scene, &hit)));
        let is_own = match object.instance.shape {
            Shape::Mesh(_) => self.layout.charts[(object.first_face + hit.triangle) as usize] == chart,
            _ => hit.instance == from.instance,
        };
        (!is_own && !material.is_cutout() && !material.has_inside()).then(|| Wall {
            distance: hit.t,
            is_back: material.bsdf != Bsdf::Black && probe::locate(scene, &ray, &hit).is_front() == object.is_turned,
        })
    }

    fn sees(&self, chart: u32, from: &Anchor, to: &Anchor) -> bool {
        from.position == to.position || self.wall(chart, from, to.position - from.position, 1.0).is_none()
    }

    /// Between two neighbours in a chart.
    pub fn is_clear(&self, chart: u32, from: &Anchor, to: &Anchor) -> bool {
        !from.is_buried && !to.is_buried && (!(from.is_near_wall || to.is_near_wall) || self.sees(chart, from, to))
    }

    /// By something that is too low for the feelers, such as a rug; or by the back of anything within `far` texels.
    fn is_covered(&self, chart: u32, point: &Piece, width: f32, far: f32) -> bool {
        let (anchor, normal) = self.anchor(point, width);
        let ground = Anchor { position: anchor.position - normal * (HEIGHT * width), ..anchor };
        self.wall(chart, &ground, normal * width, far).is_some_and(|wall| wall.is_back || wall.distance < HEIGHT)
    }

    /// A point, moved so far in the world along its surface.
    fn moved(&self, point: Piece, offset: Vec3) -> Piece {
        let Some(object) = self.level.object(point.instance) else { return point };
        let step = if let Shape::Mesh(_) = object.instance.shape {
            let ([first, second], offset) = (object.sides(point.primitive().triangle), offset.cast::<f64>());
            let normal = first.cross(&second);
            let [u, v] =
                [offset.cross(&second), first.cross(&offset)].map(|it| it.dot(&normal) / normal.norm_squared());
            vec3(u as f32, v as f32, 0.0)
        } else {
            object.instance.pose.to_local.apply(offset)
        };
        Piece { corner: point.corner + step, ..point }
    }

    /// Finds a texel's anchor from its `centre`, and leaves of its pieces only what that sees. `step` is a texel long.
    pub fn settle(&self, chart: u32, centre: Piece, step: Vec3, pieces: &mut Vec<Piece>) -> Anchor {
        let (width, mut is_trapped) = (step.norm(), false);
        let is_open = |point: &Piece| !self.is_covered(chart, point, width, COVER);
        let mut point =
            [centre].into_iter().chain(stratified_points(pieces).step_by(5)).find(is_open).unwrap_or(centre);
        let mut is_near_wall = point != centre || !stratified_points(pieces).step_by(5).all(|point| is_open(&point));
        for moves in 0..=MOST_MOVES {
            let (anchor, normal) = self.anchor(&point, width);
            let along = step - normal * step.dot(&normal);
            let feelers = AROUND.map(|[x, y]| along * x as f32 + normal.cross(&along) * y as f32);
            let walls = feelers.map(|feeler| Some((feeler, self.wall(chart, &anchor, feeler, REACH)?)));
            is_near_wall |= walls.iter().any(Option::is_some);
            let ways_out = walls.iter().flatten().filter(|(_, wall)| wall.is_back);
            let ways_out = ways_out.map(|(feeler, wall)| feeler * (wall.distance + CLEARANCE));
            let Some(way_out) = ways_out.min_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared())) else { break };
            (point, is_trapped) = if moves < MOST_MOVES { (self.moved(point, way_out), false) } else { (centre, true) };
        }
        // Where solids overlap, the feelers may meet only fronts; but the way up still leads through a back.
        let is_buried = is_trapped || (is_near_wall && self.is_covered(chart, &point, width, f32::MAX));
        let anchor = Anchor { is_near_wall, is_moved: point != centre, is_buried, ..self.anchor(&point, width).0 };
        let is_seen = |point: &Piece| {
            !is_near_wall || (self.sees(chart, &anchor, &self.anchor(point, width).0) && is_open(point))
        };
        let has_corners_seen = |piece: &Piece| {
            let corners = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]].map(|it| piece.point(it));
            corners.into_iter().all(|corner| is_seen(&Piece { corner, ..*piece }))
        };
        pieces.iter_mut().filter(|_| is_near_wall).for_each(shrink);
        if pieces.len() > POINTS as usize || !pieces.iter().all(has_corners_seen) {
            let mut points = Vec::from_iter(stratified_points(pieces).filter(is_seen));
            points.extend(points.is_empty().then_some(point));
            *pieces = points.iter().map(|&point| Piece { share: 1.0 / points.len() as f32, ..point }).collect();
        }
        anchor
    }
}

fn shrink(piece: &mut Piece) {
    let to_middle = if piece.triangle & Piece::PARALLELOGRAM == 0 { 1.0 / 3.0 } else { 0.5 };
    piece.corner += (piece.sides[0] + piece.sides[1]) * (to_middle * (1.0 - SHRINK));
    piece.sides = piece.sides.map(|side| side * SHRINK);
}

/// Hammersley's.
fn stratified_points(pieces: &[Piece]) -> impl Iterator<Item = Piece> {
    let point = |index: u32| {
        let [u, v] = [index as f32 / POINTS as f32, unit(index.reverse_bits())].map(|it| it + 0.5 / POINTS as f32);
        let (number, u) = Piece::choose(pieces.len() as u32, |number| pieces[number as usize].share, u);
        let piece = pieces[number as usize];
        Piece { corner: piece.point([u.clamp(0.01, 0.99), v]), sides: [splat(0.0); 2], ..piece }
    };
    (0..POINTS).map(point)
}
