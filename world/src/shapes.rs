//! Meshes of the simple shapes.

use crate::PLAIN;
use crate::mesh::Surfaces;
use std::f32::consts::{PI, TAU};
use tandem_kernels::figure::{Form, Kind, Solid};
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::scene::{Triangle, Vertex};
use tandem_tiles::FigureData;

/// Around a round solid; and at most along a height field.
const SEGMENTS: u32 = 64;
const MOST_CELLS: u32 = 1024;

/// The `Quad` of size 1 by 1, cut into cells. They have normals, so that they stay smooth when deformed.
pub fn grid(cells: [u32; 2], material: u32) -> Surfaces {
    let normal = vec3(0.0, f32::from(cells != [1, 1]), 0.0);
    sheet(cells, material, |u, v| (vec3(u - 0.5, 0.0, 0.5 - v), normal))
}

/// The triangles and the vertices of a grid.
pub fn grid_size(cells: [u32; 2]) -> [usize; 2] {
    let [across, along] = cells.map(|count| count as usize);
    [2 * across * along, (across + 1) * (along + 1)]
}

/// For a `Sphere` of radius 1 that is to be bent or broken.
pub fn sphere(material: u32) -> Surfaces {
    sheet([64, 32], material, |u, v| {
        // The seam and the poles must close exactly.
        let (longitude, radius) = (TAU * (u % 1.0 - 0.5), (PI * v.min(1.0 - v)).sin());
        let point = vec3(radius * longitude.sin(), -(PI * v).cos(), radius * longitude.cos());
        (point, point)
    })
}

/// Its form and its size, from the radii of its ring and of its tube.
pub fn torus(ring: f64, tube: f64) -> Result<(Form, f64), String> {
    if !(1e-3 * ring..ring).contains(&tube) {
        return Err(format!(
            "a torus's tube must be thinner than its radius of {ring}, and at least a thousandth of that"
        ));
    }
    Ok((Form::Torus((tube / (ring + tube)) as f32), ring + tube))
}

/// A mesh with its shape and its UVs.
pub fn solid(solid: Solid) -> Surfaces {
    let (sides, shift) = if let Form::Prism(sides) = solid.form() { (sides, 0.5) } else { (SEGMENTS, 0.0) };
    // A prism has a side in the middle of its texture, and the seam must close exactly.
    let outwards = |u: f32| {
        let (sin, cos) =
            (TAU * (((u * sides as f32).round() % sides as f32 + shift + (sides / 2) as f32) / sides as f32)).sin_cos();
        vec3(sin, 0.0, cos)
    };
    let wall = |top: f32| {
        sheet([sides, 1], PLAIN, |u, v| {
            let normal = (outwards(u) + Vec3::y() * (0.5 - 0.5 * top)).normalize() * f32::from(shift == 0.0);
            (outwards(u) * (1.0 + (top - 1.0) * v) + Vec3::y() * (2.0 * v - 1.0), normal)
        })
    };
    let cap = |y: f32, facing: f32| {
        let mut cap =
            sheet([sides, 1], PLAIN, |u, v| (outwards(u) * (0.5 + facing * (0.5 - v)) + Vec3::y() * y, splat(0.0)));
        for Vertex { position, uv, .. } in std::sync::Arc::make_mut(&mut cap.vertices) {
            *uv = [0.5 + 0.5 * position.x, 0.5 - 0.5 * facing * position.z];
        }
        cap
    };
    let face = |normal: Vec3| {
        let right = if normal.y == 0.0 { Vec3::y().cross(&normal) } else { Vec3::x() };
        sheet([1, 1], PLAIN, |u, v| {
            (normal + right * (2.0 * u - 1.0) + normal.cross(&right) * (2.0 * v - 1.0), splat(0.0))
        })
    };
    joined(&match solid.form() {
        Form::Box => {
            Vec::from_iter([Vec3::x(), Vec3::y(), Vec3::z()].into_iter().flat_map(|axis| [axis, -axis]).map(face))
        }
        Form::Ball => vec![sphere(PLAIN)],
        Form::Cylinder | Form::Prism(_) => vec![wall(1.0), cap(1.0, 1.0), cap(-1.0, -1.0)],
        Form::Cone => vec![wall(0.0), cap(-1.0, -1.0)],
        Form::Disc => vec![cap(0.0, 1.0)],
        Form::Torus(tube) => vec![sheet([SEGMENTS, SEGMENTS / 2], PLAIN, |u, v| {
            let (sin, cos) = (TAU * (v % 1.0 - 0.5)).sin_cos();
            let normal = outwards(u) * cos + Vec3::y() * sin;
            (outwards(u) * (1.0 - tube) + normal * tube, normal)
        })],
    })
}

/// Of the mesh that stands for a height field. `None` for any other figure.
pub fn height_field_cells(figure: &FigureData) -> Option<[u32; 2]> {
    let Kind::HeightField(field) = figure.kind else { return None };
    Some([field.columns, field.rows].map(|cells| cells.min(MOST_CELLS)))
}

/// `None` for any other figure.
pub fn height_field(figure: &FigureData) -> Option<Surfaces> {
    let Kind::HeightField(field) = figure.kind else { return None };
    let mut surfaces = sheet(height_field_cells(figure)?, PLAIN, |u, v| {
        let [x, z] = [(u, field.columns), (1.0 - v, field.rows)].map(|(share, cells)| (share * cells as f32).round());
        let height = figure.heights[z as usize * (field.columns as usize + 1) + x as usize];
        (vec3(x / field.columns as f32 - 0.5, height, z / field.rows as f32 - 0.5), splat(0.0))
    });
    crate::smooth_normals(&surfaces.triangles, std::sync::Arc::make_mut(&mut surfaces.vertices));
    Some(surfaces)
}

fn joined(parts: &[Surfaces]) -> Surfaces {
    let (mut triangles, mut vertices) = (Vec::new(), Vec::new());
    for part in parts {
        let moved = |triangle: &Triangle| Triangle {
            vertices: triangle.vertices.map(|it| it + vertices.len() as u32),
            ..*triangle
        };
        triangles.extend(part.triangles.iter().map(moved));
        vertices.extend(&*part.vertices);
    }
    Surfaces { triangles: triangles.into(), vertices: vertices.into(), ..Surfaces::default() }
}

/// `point` gives the position and normal at a UV.
fn sheet([across, along]: [u32; 2], material: u32, point: impl Fn(f32, f32) -> (Vec3, Vec3)) -> Surfaces {
    let vertex = |index: u32| {
        let uv @ [u, v] = [(index % (across + 1)) as f32 / across as f32, (index / (across + 1)) as f32 / along as f32];
        let (position, normal) = point(u, v);
        Vertex { position, normal, uv }
    };
    let vertices: Vec<_> = (0..(across + 1) * (along + 1)).map(vertex).collect();
    let halves = |cell: u32| {
        let (low, high) = (cell + cell / across, cell + cell / across + across + 1);
        [[low, low + 1, high + 1], [low, high + 1, high]]
    };
    let has_area = |corners: &[u32; 3]| {
        let [a, b, c] = corners.map(|corner| vertices[corner as usize].position);
        a != b && b != c
    };
    let triangles =
        (0..across * along).flat_map(halves).filter(has_area).map(|vertices| Triangle { vertices, material });
    Surfaces { triangles: triangles.collect(), vertices: vertices.into(), ..Surfaces::default() }
}
