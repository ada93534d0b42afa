use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_kernels::math::{Rgb, Vec3, splat, vec3};
use tandem_kernels::scene::{Triangle, Vertex};

/// Stored once, however many nodes show it.
pub struct Mesh {
    /// Each has an area.
    pub triangles: Arc<[Triangle]>,
    pub vertices: Arc<[Vertex]>,
    pub colors: Arc<[Rgb]>,
    /// Those that its triangles use.
    pub materials: Vec<u32>,
    /// Triangles that were left out for having no area. Their vertices are kept, and count for the bounds.
    pub degenerate_triangles: u64,
    pub bounds: Aabb,
}

impl Mesh {
    pub fn new(triangles: Vec<Triangle>, vertices: Vec<Vertex>, colors: Vec<Rgb>, degenerate_triangles: u64) -> Self {
        let mut materials: Vec<_> =
            triangles.chunk_by(|a, b| a.material == b.material).map(|run| run[0].material).collect();
        materials.sort_unstable();
        materials.dedup();
        let bounds = Aabb::around(vertices.iter().map(|vertex| vertex.position.into()));
        Self {
            triangles: triangles.into(),
            vertices: vertices.into(),
            colors: colors.into(),
            materials,
            degenerate_triangles,
            bounds,
        }
    }

    pub fn corners(&self, triangle: &Triangle) -> [Vec3; 3] {
        triangle.vertices.map(|vertex| self.vertices[vertex as usize].position)
    }

    /// The `Quad` of size 1 by 1.
    pub fn unit_quad(material: u32) -> Self {
        let vertex = |uv @ [u, v]: [f32; 2]| Vertex { position: vec3(u - 0.5, 0.0, 0.5 - v), normal: splat(0.0), uv };
        let vertices = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]].map(vertex);
        let triangles = [[0, 1, 2], [0, 2, 3]].map(|vertices| Triangle { vertices, material });
        Self::new(triangles.into(), vertices.into(), Vec::new(), 0)
    }
}
