//! Finds the seams where one surface goes on as another that shares no edge with it: the joints between the pieces of
//! a modular level, T-junctions, and faces that overlap.

use crate::Layout;
use crate::level::{Object, SharedEdge};
use crate::links::MAX_WIDTH_RATIO;
use crate::raster::AtlasTriangle;
use crate::rays::RayCaster;
use crate::seam_point::{SAMPLES_PER_TEXEL, SMOOTH_COSINE, SeamPoint};
use nalgebra::Vector2;
use tandem_kernels::instance::Shape;
use tandem_kernels::math::Vec3;

/// The other surface is looked for this far beyond an edge, and this far above and below it. In texels.
const REACH: f32 = 0.1;

/// A face that has a chart.
struct Face {
    atlas: u32,
    positions: [Vec3; 3],
    normals: [Vec3; 3],
    uvs: [Vector2<f32>; 3],
    /// The width of its texels.
    texel: f32,
}

impl Face {
    fn new(layout: &Layout, object: &Object, triangle: u32) -> Option<Self> {
        let face = (object.first_face + triangle) as usize;
        let atlas = layout.atlas_of(face)?;
        let texel = (object.area(triangle) / AtlasTriangle::new(layout.corners[face]).area()).sqrt() as f32;
        texel.is_normal().then(|| Self {
            atlas,
            positions: object.positions(triangle),
            normals: object.normals(triangle),
            uvs: layout.corners[face].map(Vector2::from),
            texel,
        })
    }

    /// The atlas coordinates and the shading normal at the nearest point of the face's plane.
    fn at(&self, point: Vec3) -> (Vector2<f32>, Vec3) {
        let [first, second, offset] =
            [self.positions[1], self.positions[2], point].map(|end| (end - self.positions[0]).cast::<f64>());
        let normal = first.cross(&second);
        let [u, v] = [offset.cross(&second), first.cross(&offset)]
            .map(|area| (area.dot(&normal) / normal.norm_squared()) as f32);
        let uv = self.uvs[0] * (1.0 - u - v) + self.uvs[1] * u + self.uvs[2] * v;
        (uv, (self.normals[0] * (1.0 - u - v) + self.normals[1] * u + self.normals[2] * v).normalize())
    }
}

/// Samples the joints along an object's edges, except those of `smooth_edges`, where its own mesh goes on.
pub fn sample_joints(
    rays: &RayCaster,
    layout: &Layout,
    object: &Object,
    smooth_edges: &[SharedEdge],
) -> Vec<SeamPoint> {
    // Indexed by triangle, and by the corner that is opposite the edge.
    let mut is_open = vec![[true; 3]; object.faces().len()];
    for (triangle, [from, to]) in smooth_edges.iter().flat_map(|edge| edge.sides) {
        is_open[triangle as usize][3 - from - to] = false;
    }
    let mut points = Vec::new();
    for (triangle, is_open) in (0..).zip(is_open).filter(|(_, is_open)| is_open.contains(&true)) {
        let Some(face) = Face::new(layout, object, triangle) else { continue };
        let normal = object.geometric_normal(triangle);
        for opposite in (0..3).filter(|&corner| is_open[corner]) {
            let [from, to] = [1, 2].map(|step| (opposite + step) % 3);
            let [start, end] = [face.positions[from], face.positions[to]];
            let across = (end - start).normalize().cross(&normal);
            let outward = across * 1f32.copysign(across.dot(&(start - face.positions[opposite])));
            let length = (face.uvs[to] - face.uvs[from]).norm();
            let count = (SAMPLES_PER_TEXEL * length).ceil();
            for t in (0..count as u32).map(|index| (index as f32 + 0.5) / count) {
                if let Some(other) = find_other_side(rays, layout, &face, start.lerp(&end, t), normal, outward) {
                    let own = (face.atlas, face.uvs[from].lerp(&face.uvs[to], t));
                    // The other side finds the same joint, so each counts for half.
                    points.push(SeamPoint { sides: [own, other], length: 0.5 * length / count, is_unobstructed: true });
                }
            }
        }
    }
    points
}

/// The atlas and the coordinates of the surface that continues `face` at `point`, if the joint is in the open there.
fn find_other_side(
    rays: &RayCaster,
    layout: &Layout,
    face: &Face,
    point: Vec3,
    normal: Vec3,
    outward: Vec3,
) -> Option<(u32, Vector2<f32>)> {
    let reach = REACH * face.texel;
    let [inside, outside] = [-reach, reach].map(|distance| point + normal * reach + outward * distance);
    let found = rays.cast(outside, -normal, 2.0 * reach).filter(|found| !found.is_backface())?;
    let object = found.object.filter(|object| matches!(object.instance.shape, Shape::Mesh(_)))?;
    let other = Face::new(layout, object, found.hit.triangle)?;
    let (uv, other_normal) = other.at(point);
    let is_joint = other_normal.dot(&face.at(point).1) > SMOOTH_COSINE
        && face.texel.max(other.texel) < MAX_WIDTH_RATIO * face.texel.min(other.texel)
        && rays.is_clear(inside, outside)
        && !rays.is_enclosed(outside, normal, reach, 0);
    is_joint.then_some((other.atlas, uv))
}
