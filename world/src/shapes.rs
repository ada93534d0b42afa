//! Meshes of the simple shapes.

use crate::mesh::Surfaces;
use std::f32::consts::{PI, TAU};
use tandem_kernels::math::{Vec3, vec3};
use tandem_kernels::scene::{Triangle, Vertex};

/// The `Quad` of size 1 by 1, cut into cells. They have normals, so that they stay smooth when deformed.
pub fn grid(cells: [u32; 2], material: u32) -> Surfaces {
    let normal = vec3(0.0, f32::from(cells != [1, 1]), 0.0);
    sheet(cells, material, |u, v| (vec3(u - 0.5, 0.0, 0.5 - v), normal))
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
