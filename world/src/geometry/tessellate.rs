//! Tessellation of the built-in shapes into triangle meshes.

use super::DEFAULT_MATERIAL;
use crate::geometry::MeshGeometry;
use std::f32::consts::{PI, TAU};
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::procedural::{ProceduralKind, Solid, SolidKind};
use tandem_kernels::scene::{Triangle, Vertex};
use tandem_tiles::ProceduralData;

/// Segments around a round analytic shape.
const SEGMENTS: u32 = 64;
const MAX_HEIGHT_FIELD_CELLS: u32 = 1024;

/// A 1 by 1 `Quad` divided into `cells`. With more than one cell it has vertex normals, so it stays smooth when
/// deformed.
pub fn grid(cells: [u32; 2], material: u32) -> MeshGeometry {
    let normal = vec3(0.0, f32::from(cells != [1, 1]), 0.0);
    parametric_surface(cells, material, |u, v| (vec3(u - 0.5, 0.0, 0.5 - v), normal))
}

/// `[triangle count, vertex count]` of a grid.
pub fn grid_size(cells: [u32; 2]) -> [usize; 2] {
    let [columns, rows] = cells.map(|count| count as usize);
    [2 * columns * rows, (columns + 1) * (rows + 1)]
}

/// A unit UV sphere, which replaces the analytic one when that is deformed or fractured.
pub fn sphere(material: u32) -> MeshGeometry {
    parametric_surface([64, 32], material, |u, v| {
        // `u % 1` and `min(v, 1 - v)` make the seam and the poles close exactly.
        let longitude = TAU * (u % 1.0 - 0.5);
        let radius = (PI * v.min(1.0 - v)).sin();
        let point = vec3(radius * longitude.sin(), -(PI * v).cos(), radius * longitude.cos());
        (point, point)
    })
}

/// Tessellates an analytic shape, with matching UVs.
pub fn solid(solid: Solid) -> MeshGeometry {
    let (sides, shift) = if let SolidKind::Prism(sides) = solid.kind() { (sides, 0.5) } else { (SEGMENTS, 0.0) };
    // `shift` centres a prism's face in its texture, and the modulo makes the seam close exactly.
    let radial = |u: f32| {
        let (sin, cos) =
            (TAU * (((u * sides as f32).round() % sides as f32 + shift + (sides / 2) as f32) / sides as f32)).sin_cos();
        vec3(sin, 0.0, cos)
    };
    let wall = |top_radius: f32| {
        parametric_surface([sides, 1], DEFAULT_MATERIAL, |u, v| {
            let normal = (radial(u) + Vec3::y() * (0.5 - 0.5 * top_radius)).normalize() * f32::from(shift == 0.0);
            (radial(u) * (1.0 + (top_radius - 1.0) * v) + Vec3::y() * (2.0 * v - 1.0), normal)
        })
    };
    let cap = |y: f32, facing: f32| {
        let mut cap = parametric_surface([sides, 1], DEFAULT_MATERIAL, |u, v| {
            (radial(u) * (0.5 + facing * (0.5 - v)) + Vec3::y() * y, splat(0.0))
        });
        for Vertex { position, uv, .. } in std::sync::Arc::make_mut(&mut cap.vertices) {
            *uv = [0.5 + 0.5 * position.x, 0.5 - 0.5 * facing * position.z];
        }
        cap
    };
    let face = |normal: Vec3| {
        let right = if normal.y == 0.0 { Vec3::y().cross(&normal) } else { Vec3::x() };
        parametric_surface([1, 1], DEFAULT_MATERIAL, |u, v| {
            (normal + right * (2.0 * u - 1.0) + normal.cross(&right) * (2.0 * v - 1.0), splat(0.0))
        })
    };
    concatenate(&match solid.kind() {
        SolidKind::Box => {
            Vec::from_iter([Vec3::x(), Vec3::y(), Vec3::z()].into_iter().flat_map(|axis| [axis, -axis]).map(face))
        }
        SolidKind::Sphere => vec![sphere(DEFAULT_MATERIAL)],
        SolidKind::Cylinder | SolidKind::Prism(_) => vec![wall(1.0), cap(1.0, 1.0), cap(-1.0, -1.0)],
        SolidKind::Cone => vec![wall(0.0), cap(-1.0, -1.0)],
        SolidKind::Disc => vec![cap(0.0, 1.0)],
        SolidKind::Torus(tube) => vec![parametric_surface([SEGMENTS, SEGMENTS / 2], DEFAULT_MATERIAL, |u, v| {
            let (sin, cos) = (TAU * (v % 1.0 - 0.5)).sin_cos();
            let normal = radial(u) * cos + Vec3::y() * sin;
            (radial(u) * (1.0 - tube) + normal * tube, normal)
        })],
    })
}

/// The resolution that a height field is tessellated at. `None` for any other procedural shape.
pub fn height_field_cells(procedural: &ProceduralData) -> Option<[u32; 2]> {
    let ProceduralKind::HeightField(field) = procedural.kind else { return None };
    Some([field.columns, field.rows].map(|cells| cells.min(MAX_HEIGHT_FIELD_CELLS)))
}

/// Tessellates a height field. `None` for any other procedural shape.
pub fn height_field(procedural: &ProceduralData) -> Option<MeshGeometry> {
    let ProceduralKind::HeightField(field) = procedural.kind else { return None };
    let mut geometry = parametric_surface(height_field_cells(procedural)?, DEFAULT_MATERIAL, |u, v| {
        let [x, z] =
            [(u, field.columns), (1.0 - v, field.rows)].map(|(fraction, cells)| (fraction * cells as f32).round());
        let height = procedural.heights[z as usize * (field.columns as usize + 1) + x as usize];
        (vec3(x / field.columns as f32 - 0.5, height, z / field.rows as f32 - 0.5), splat(0.0))
    });
    super::smooth_normals(&geometry.triangles, std::sync::Arc::make_mut(&mut geometry.vertices));
    Some(geometry)
}

fn concatenate(parts: &[MeshGeometry]) -> MeshGeometry {
    let mut triangles = Vec::new();
    let mut vertices = Vec::new();
    for part in parts {
        let reindex = |triangle: &Triangle| Triangle {
            vertices: triangle.vertices.map(|it| it + vertices.len() as u32),
            ..*triangle
        };
        triangles.extend(part.triangles.iter().map(reindex));
        vertices.extend(&*part.vertices);
    }
    MeshGeometry { triangles: triangles.into(), vertices: vertices.into(), ..MeshGeometry::default() }
}

/// Tessellates a grid over the unit UV square, skipping degenerate triangles. `point(u, v)` gives the position and
/// normal.
fn parametric_surface(
    [columns, rows]: [u32; 2],
    material: u32,
    point: impl Fn(f32, f32) -> (Vec3, Vec3),
) -> MeshGeometry {
    let vertex = |index: u32| {
        let uv @ [u, v] =
            [(index % (columns + 1)) as f32 / columns as f32, (index / (columns + 1)) as f32 / rows as f32];
        let (position, normal) = point(u, v);
        Vertex { position, normal, uv }
    };
    let vertices: Vec<_> = (0..(columns + 1) * (rows + 1)).map(vertex).collect();
    let cell_triangles = |cell: u32| {
        let low = cell + cell / columns;
        let high = cell + cell / columns + columns + 1;
        [[low, low + 1, high + 1], [low, high + 1, high]]
    };
    let has_area = |corners: &[u32; 3]| {
        let [a, b, c] = corners.map(|corner| vertices[corner as usize].position);
        a != b && b != c
    };
    let triangles =
        (0..columns * rows).flat_map(cell_triangles).filter(has_area).map(|vertices| Triangle { vertices, material });
    MeshGeometry { triangles: triangles.collect(), vertices: vertices.into(), ..MeshGeometry::default() }
}
