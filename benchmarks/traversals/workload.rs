//! The triangles and rays that the traversal benchmarks share.

use std::path::Path;
use tandem_bvh::wide::PACKET_SIZE;
use tandem_bvh::{Hit, Ray, TriangleVertices};
use tandem_formats::Diagnostic;
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::Shape;
use tandem_kernels::math::Vec3;
use tandem_kernels::ray_cast::centre_ray;

/// Loads a scene's triangles in world space, and its camera rays in blocks of 8×8 pixels, ordered as in the renderer.
pub fn load(scene: &Path, size: [u32; 2], subdivisions: u32) -> Result<(Vec<TriangleVertices>, Vec<Ray>), Diagnostic> {
    let mut world = tandem_formats::load(scene, &Default::default(), &mut Vec::new())?;
    let snapshot = world.commit();
    let mut triangles = Vec::new();
    for instance in snapshot.instances.iter() {
        let Shape::Mesh(mesh) = instance.shape else { continue };
        let mesh = &snapshot.meshes[mesh as usize];
        let transform = instance.transform;
        let world_position =
            |vertex: u32| transform.to_world.apply(mesh.vertices[vertex as usize].position) + transform.position;
        triangles.extend(mesh.triangles.iter().map(|triangle| triangle.vertices.map(world_position)));
    }
    for _ in 0..subdivisions {
        let subdivide = |[a, b, c]: [Vec3; 3]| {
            let [ab, bc, ca] = [a + b, b + c, c + a].map(|sum| 0.5 * sum);
            [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
        };
        triangles = triangles.into_iter().flat_map(subdivide).collect();
    }
    let frame = Frame::new(world.view(size).camera(), size, 0, 0);
    let ray = |index: u32| {
        let block = index / 64;
        let lane = index % 64;
        let blocks_across = size[0] / 8;
        let offset = [lane % 4 + lane / 8 % 2 * 4, lane / 4 % 2 + lane / 16 * 2];
        centre_ray(&frame, [block % blocks_across * 8 + offset[0], block / blocks_across * 8 + offset[1]])
    };
    let triangles = triangles.into_iter().map(|vertices| vertices.map(Into::into)).collect();
    Ok((triangles, (0..size[0] * size[1]).map(ray).collect()))
}

/// Cosine-weighted diffuse rays from each hit, truncated to a whole number of packets.
pub fn bounce(triangles: &[TriangleVertices], rays: &[Ray], hits: &[Option<Hit>]) -> Vec<Ray> {
    let mut rng = fastrand::Rng::with_seed(rays.len() as u64);
    let scatter = |(ray, hit): (&Ray, &Option<Hit>)| {
        let hit = (*hit)?;
        let [a, b, c] = triangles[hit.triangle as usize].map(Vec3::from);
        let normal = (b - a).cross(&(c - a)).try_normalize(0.0)?;
        let normal = normal * -normal.dot(&Vec3::from(ray.direction)).signum();
        let point = a + (b - a) * hit.u + (c - a) * hit.v;
        let height = 2.0 * rng.f32() - 1.0;
        let angle = std::f32::consts::TAU * rng.f32();
        let radius = (1.0 - height * height).sqrt();
        let direction = (normal + Vec3::new(radius * angle.cos(), radius * angle.sin(), height)).try_normalize(1e-3)?;
        Some(Ray {
            origin: (point + normal * (1e-5 * point.amax())).into(),
            direction: direction.into(),
            t_max: f32::MAX,
        })
    };
    let mut bounced: Vec<_> = rays.iter().zip(hits).filter_map(scatter).collect();
    bounced.truncate(bounced.len() / PACKET_SIZE * PACKET_SIZE);
    bounced
}
