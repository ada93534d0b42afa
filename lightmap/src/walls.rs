//! Texels that something stands on. Left alone, they would carry its shadow out from under it, or light in through it.

use crate::grid::{AROUND, Grid, Texel};
use crate::{Layout, Level};
use rayon::prelude::*;
use tandem_bvh::Ray;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Bsdf;
use tandem_kernels::math::{Rgb, Vec3, luminance, splat, vec3};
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
/// A texel that is so many times as bright as its neighbour behind a wall would show there.
const LEAK: f32 = 24.0;

/// A point of a texel that is not buried, just above the surface.
pub struct Anchor {
    pub position: Vec3,
    /// For shading.
    pub normal: Vec3,
    /// Of the texel.
    pub width: f32,
    instance: u32,
    is_near_wall: bool,
    is_moved: bool,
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
            Anchor { position, normal: surface.shading_normal, width, instance, is_near_wall: false, is_moved: false },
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
        !(from.is_near_wall || to.is_near_wall) || self.sees(chart, from, to)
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
        let (mut point, width, mut is_near_wall) = (centre, step.norm(), false);
        for moves in 0..=MOST_MOVES {
            let (anchor, normal) = self.anchor(&point, width);
            let along = step - normal * step.dot(&normal);
            let feelers = AROUND.map(|[x, y]| along * x as f32 + normal.cross(&along) * y as f32);
            let walls = feelers.map(|feeler| Some((feeler, self.wall(chart, &anchor, feeler, REACH)?)));
            is_near_wall |= walls.iter().any(Option::is_some);
            let ways_out = walls.iter().flatten().filter(|(_, wall)| wall.is_back);
            let ways_out = ways_out.map(|(feeler, wall)| feeler * (wall.distance + CLEARANCE));
            let Some(way_out) = ways_out.min_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared())) else { break };
            point = if moves < MOST_MOVES { self.moved(point, way_out) } else { centre };
        }
        let anchor = Anchor { is_near_wall, is_moved: point != centre, ..self.anchor(&point, width).0 };
        let is_seen = |point: &Piece| !is_near_wall || self.sees(chart, &anchor, &self.anchor(point, width).0);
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

/// A wall that is thinner than a texel has neighbours on its two sides, and filtering mixes them. A little too much shadow
/// on the bright side shows less than light on the dark one.
pub fn stop_leaks(grid: &Grid, light: &[Rgb]) -> Vec<Rgb> {
    let darken = |from: &[Rgb], counts: &(dyn Fn(&Texel, [i32; 2], usize) -> bool + Sync)| {
        let darkened = |(texel, &own): (&Texel, &Rgb)| {
            let around = AROUND.into_iter().filter(|_| texel.anchor.is_near_wall);
            let others = around.filter_map(|step| grid.beside(texel, step).filter(|&it| counts(texel, step, it)));
            let darkest = others.map(|it| from[it]).min_by(|a, b| luminance(*a).total_cmp(&luminance(*b)));
            darkest.filter(|&other| LEAK * luminance(other) < luminance(own)).unwrap_or(own)
        };
        grid.texels.par_iter().zip(from).map(darkened).collect::<Vec<_>>()
    };
    let once =
        darken(light, &|texel, step, it| grid.texels[it].anchor.is_near_wall && grid.reach(texel, step).is_none());
    // A texel that was moved out of such a wall to its bright side has hidden the wall from its neighbours.
    darken(&once, &|_, _, it| grid.texels[it].anchor.is_moved && once[it] != light[it])
}
