//! Triangle meshes, and the refit or rebuild that each one's BVH needs after a change.

use super::points::PointCount;
use crate::Handle;
use crate::memory::Cost;
use rayon::prelude::*;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tandem_bvh::Aabb;
use tandem_kernels::math::{Rgb, Vec3, splat};
use tandem_kernels::scene::{Triangle, TriangleTangents, Vertex};
use tandem_tiles::{IndexedTriangles, MeshData, padded_position};

/// A refitted BVH is rebuilt once its SAH cost exceeds this multiple of its cost when it was built.
const MAX_REFIT_COST_RATIO: f32 = 1.5;
/// From this many triangles on, an SBVH build is slow enough to be worth deferring.
const MIN_DEFERRED_TRIANGLES: usize = 10_000;
/// Vertices or triangles per parallel task.
const CHUNK: usize = 4096;

/// An indexed triangle mesh. Invariant: every index is in range, and every number is finite.
#[derive(Clone, Default)]
pub struct MeshGeometry {
    pub triangles: Arc<[Triangle]>,
    pub vertices: Arc<[Vertex]>,
    /// `colors` and `alphas` are each either per vertex or empty.
    pub colors: Arc<[Rgb]>,
    pub alphas: Arc<[f32]>,
    /// The UV sets after the first, one whole set after another.
    pub extra_uvs: Arc<[[f32; 2]]>,
    /// Per triangle, or empty.
    pub tangents: Arc<[TriangleTangents]>,
}

impl MeshGeometry {
    pub fn cost(&self) -> Cost {
        let colors = Cost::array(&self.colors) + Cost::array(&self.alphas);
        let mapping = Cost::array(&self.extra_uvs) + Cost::array(&self.tangents);
        Cost::mesh(self.triangles.len(), self.vertices.len()) + colors + mapping
    }

    pub fn of(mesh: &MeshData) -> Self {
        Self {
            triangles: mesh.triangles.clone(),
            vertices: mesh.vertices.clone(),
            colors: mesh.colors.clone(),
            alphas: mesh.alphas.clone(),
            extra_uvs: mesh.extra_uvs.clone(),
            tangents: mesh.tangents.clone(),
        }
    }

    fn store_in(self, mesh: &mut MeshData) {
        mesh.triangles = self.triangles;
        mesh.vertices = self.vertices;
        mesh.colors = self.colors;
        mesh.alphas = self.alphas;
        mesh.extra_uvs = self.extra_uvs;
        mesh.tangents = self.tangents;
    }

    /// The UV sets after the first.
    pub fn extra_uv_sets(&self) -> impl Iterator<Item = &[[f32; 2]]> {
        self.extra_uvs.chunks(self.vertices.len().max(1))
    }

    /// A vertex's UV in this set, or in the first if there is no such set.
    pub fn uv(&self, set: u32, vertex: u32) -> [f32; 2] {
        let extra = set.checked_sub(1).and_then(|extra| self.extra_uv_sets().nth(extra as usize));
        extra.map_or(self.vertices[vertex as usize].uv, |uvs| uvs[vertex as usize])
    }
}

/// A mesh with its BVH, stored once however many nodes instance it.
#[derive(Clone)]
pub struct Mesh {
    current: Version,
    /// The previous version, for double buffering: while a snapshot holds `current`, the next version reuses this
    /// memory.
    spare: Option<Version>,
    /// Sorted indices of the materials that its triangles use.
    pub materials: Vec<u32>,
    /// The number of zero-area triangles that were dropped. Their vertices are kept, and count towards the bounds.
    pub degenerate_triangles: u64,
    pub points: PointCount,
    pub bounds: Aabb,
    /// Whether it was created with vertex normals.
    pub is_smooth: bool,
    /// Whether its normals are the ones that a deformation without explicit normals would give it.
    pub has_derived_normals: bool,
    /// Unique across all meshes, and renewed by every change.
    pub revision: u64,
    /// The materials and textures loaded from its file, which are removed with it.
    pub owned_resources: Vec<Handle>,
}

#[derive(Clone)]
struct Version {
    data: Arc<MeshData>,
    pending: Option<BvhUpdate>,
    built_sah_cost: f32,
}

/// The ways to bring a BVH up to date, ordered from cheapest to most expensive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BvhUpdate {
    Refit,
    /// A fast rebuild in Morton order.
    BuildMorton,
    /// Binned SAH, for a mesh that will be refitted.
    BuildSah,
    /// Binned SAH with spatial splits: the fastest to trace.
    BuildSbvh,
}

fn new_revision() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl Mesh {
    pub fn new(geometry: MeshGeometry) -> Self {
        let mut mesh = Self {
            current: Version { data: Arc::default(), pending: None, built_sah_cost: 0.0 },
            spare: None,
            materials: Vec::new(),
            degenerate_triangles: 0,
            points: PointCount::default(),
            bounds: Aabb::EMPTY,
            is_smooth: false,
            has_derived_normals: false,
            revision: 0,
            owned_resources: Vec::new(),
        };
        mesh.replace(geometry);
        mesh.current.pending = Some(BvhUpdate::BuildSbvh);
        mesh
    }

    /// A mesh that will change too soon to repay a high-quality BVH build.
    pub fn short_lived(geometry: MeshGeometry) -> Self {
        let mut mesh = Self::new(geometry);
        mesh.current.pending = Some(BvhUpdate::BuildMorton);
        mesh
    }

    /// The BVH in it is up to date only after `update_bvh`.
    pub fn data(&self) -> &Arc<MeshData> {
        &self.current.data
    }

    pub fn geometry(&self) -> MeshGeometry {
        MeshGeometry::of(self.data())
    }

    pub fn corners(&self, triangle: &Triangle) -> [Vec3; 3] {
        triangle.vertices.map(|vertex| self.data().vertices[vertex as usize].position)
    }

    pub fn replace(&mut self, geometry: MeshGeometry) {
        let MeshGeometry { triangles, vertices, .. } = &geometry;
        let materials_in_chunk = |chunk: &[Triangle]| {
            Vec::from_iter(chunk.chunk_by(|a, b| a.material == b.material).map(|run| run[0].material))
        };
        self.materials = triangles.par_chunks(CHUNK).flat_map_iter(materials_in_chunk).collect();
        self.materials.sort_unstable();
        self.materials.dedup();
        let has_normals = |chunk: &[Vertex]| chunk.iter().any(|vertex| vertex.normal != splat(0.0));
        let measured = vertices.par_chunks(CHUNK).map(|chunk| (vertex_bounds(chunk), has_normals(chunk)));
        (self.bounds, self.is_smooth) = measured.reduce(|| (Aabb::EMPTY, false), |a, b| (a.0.union(b.0), a.1 || b.1));
        self.degenerate_triangles = 0;
        self.points = PointCount::default();
        self.has_derived_normals = !self.is_smooth;
        self.swap_if_shared();
        self.current.pending = None;
        geometry.store_in(self.begin_edit(BvhUpdate::BuildMorton));
    }

    /// The BVH stays as it is.
    pub(crate) fn set_tangents(&mut self, tangents: Arc<[TriangleTangents]>) {
        self.spare = None;
        Arc::make_mut(&mut self.current.data).tangents = tangents;
    }

    /// Moves the vertices. `pose` returns their bounds, and must write every position and normal, because the buffer
    /// that it gets holds those of some earlier frame.
    pub fn deform(&mut self, pose: impl FnOnce(&[Triangle], &mut [Vertex]) -> Aabb) {
        let latest = self.swap_if_shared().filter(|latest| !Arc::ptr_eq(&latest.triangles, &self.data().triangles));
        let data = self.begin_edit(if latest.is_some() { BvhUpdate::BuildMorton } else { BvhUpdate::Refit });
        if let Some(latest) = latest {
            MeshGeometry::of(&latest).store_in(data);
        }
        self.bounds = pose(&data.triangles, Arc::make_mut(&mut data.vertices));
    }

    /// If a snapshot holds the current version, switches to another one and returns the snapshot's.
    fn swap_if_shared(&mut self) -> Option<Arc<MeshData>> {
        let is_free = |version: &Version| Arc::strong_count(&version.data) == 1;
        if is_free(&self.current) {
            return None;
        }
        let next = self.spare.take().filter(is_free).unwrap_or_else(|| self.current.clone());
        Some(self.spare.insert(mem::replace(&mut self.current, next)).data.clone())
    }

    /// Schedules at least `update` and returns the data to modify. A pending SBVH build is downgraded to plain SAH: a
    /// mesh that changes will be refitted, which undoes the benefit of spatial splits.
    fn begin_edit(&mut self, update: BvhUpdate) -> &mut MeshData {
        self.current.pending = self.current.pending.min(Some(BvhUpdate::BuildSah)).max(Some(update));
        self.revision = new_revision();
        Arc::make_mut(&mut self.current.data)
    }

    /// If the mesh is large and awaits an SBVH build, schedules a Morton build instead, and returns a copy on which the
    /// SBVH can be built in the background.
    pub fn defer_sbvh_build(&mut self) -> Option<Self> {
        if self.current.pending != Some(BvhUpdate::BuildSbvh) || self.data().triangles.len() < MIN_DEFERRED_TRIANGLES {
            return None;
        }
        self.current.pending = Some(BvhUpdate::BuildMorton);
        Some(Self { revision: self.revision, ..Self::new(self.geometry()) })
    }

    /// Takes the BVH of a mesh with the same geometry, whose materials may differ.
    pub fn adopt_bvh(&mut self, copy: Self) {
        let geometry = self.geometry();
        self.current = copy.current;
        self.spare = None;
        self.revision = copy.revision;
        let built = self.data();
        let has_same_triangles =
            Arc::ptr_eq(&geometry.triangles, &built.triangles) || geometry.triangles == built.triangles;
        let has_same_tangents = Arc::ptr_eq(&geometry.tangents, &built.tangents) || geometry.tangents == built.tangents;
        let has_same_colors = geometry.colors == built.colors && geometry.alphas == built.alphas;
        if !(has_same_triangles && has_same_tangents && has_same_colors && geometry.extra_uvs == built.extra_uvs) {
            geometry.store_in(Arc::make_mut(&mut self.current.data));
        }
    }

    pub fn needs_bvh_update(&self) -> bool {
        self.current.pending.is_some()
    }

    /// Runs the pending update and returns the one performed: a refit may escalate to a rebuild.
    pub fn update_bvh(&mut self) -> Option<BvhUpdate> {
        let mut update = self.current.pending.take()?;
        let MeshData { triangles, vertices, bvh, is_static, .. } = Arc::make_mut(&mut self.current.data);
        *is_static = update == BvhUpdate::BuildSbvh;
        let bvh = bvh.edit();
        let count = triangles.len() as u32;
        let soup = IndexedTriangles(triangles, vertices);
        if update == BvhUpdate::Refit && bvh.refit(soup) > MAX_REFIT_COST_RATIO * self.current.built_sah_cost {
            update = BvhUpdate::BuildMorton;
        }
        match update {
            BvhUpdate::Refit => {}
            BvhUpdate::BuildMorton => self.current.built_sah_cost = bvh.build_lbvh(count, self.bounds, soup),
            BvhUpdate::BuildSbvh => self.current.built_sah_cost = bvh.build_sbvh(count, soup),
            BvhUpdate::BuildSah => self.current.built_sah_cost = bvh.build(count, soup),
        }
        Some(update)
    }
}

pub fn vertex_bounds(vertices: &[Vertex]) -> Aabb {
    Aabb::from_padded_points(vertices.iter().map(padded_position))
}

/// Calls `pose(first_index, chunk)` on chunks of the vertices in parallel. Returns their bounds, computed while each
/// chunk is still in cache.
pub fn pose_in_parallel(vertices: &mut [Vertex], pose: impl Fn(usize, &mut [Vertex]) + Sync) -> Aabb {
    let pose_chunk = |(chunk, vertices): (usize, &mut [Vertex])| {
        pose(chunk * CHUNK, vertices);
        vertex_bounds(vertices)
    };
    vertices.par_chunks_mut(CHUNK).enumerate().map(pose_chunk).reduce(|| Aabb::EMPTY, Aabb::union)
}

/// Sets each vertex normal to the area-weighted average of its triangles' normals.
pub fn smooth_normals(triangles: &[Triangle], vertices: &mut [Vertex]) {
    let mut sums = vec![nalgebra::Vector3::<f64>::zeros(); vertices.len()];
    for triangle in triangles {
        let [a, b, c] = triangle.vertices.map(|vertex| vertices[vertex as usize].position);
        let area = (b - a).cast::<f64>().cross(&(c - a).cast());
        for vertex in triangle.vertices {
            sums[vertex as usize] += area;
        }
    }
    for (vertex, sum) in vertices.iter_mut().zip(sums) {
        vertex.normal = sum.try_normalize(0.0).map_or(splat(0.0), |normal| normal.cast());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::tessellate;

    fn displace(mesh: &mut Mesh, offset: impl Fn(u32) -> f32) -> Option<BvhUpdate> {
        let rest = tessellate::grid([40, 40], 0).vertices;
        mesh.deform(|_, vertices| {
            for (index, (vertex, rest)) in (0..).zip(vertices.iter_mut().zip(&*rest)) {
                vertex.position = rest.position.add_scalar(offset(index));
            }
            vertex_bounds(vertices)
        });
        mesh.update_bvh()
    }

    #[test]
    fn bvh_is_refitted_until_its_sah_cost_degrades() {
        let mut mesh = Mesh::new(tessellate::grid([40, 40], 0));
        assert_eq!((mesh.update_bvh(), mesh.update_bvh()), (Some(BvhUpdate::BuildSbvh), None));
        assert_eq!(displace(&mut mesh, |index| 5.0 + 1e-5 * index as f32), Some(BvhUpdate::Refit));
        let mut unwelded = tessellate::grid([40, 40], 0);
        let corners = unwelded.triangles.iter().flat_map(|triangle| triangle.vertices);
        unwelded.vertices = corners.map(|corner| unwelded.vertices[corner as usize]).collect();
        unwelded.triangles =
            (0..3200).map(|index| Triangle { vertices: [0, 1, 2].map(|i| 3 * index + i), material: 0 }).collect();
        mesh.replace(unwelded);
        assert_eq!(mesh.update_bvh(), Some(BvhUpdate::BuildMorton));
        mesh.deform(|_, vertices| {
            (0..).zip(&mut *vertices).for_each(|(index, vertex)| vertex.position.y = (index / 3 % 7) as f32);
            vertex_bounds(vertices)
        });
        assert_eq!(mesh.update_bvh(), Some(BvhUpdate::BuildMorton));
    }

    #[test]
    fn mesh_is_double_buffered_while_snapshots_hold_it() {
        let mut mesh = Mesh::new(tessellate::grid([40, 40], 0));
        mesh.update_bvh();
        let mut addresses = Vec::new();
        for frame in 1..6 {
            let held = mesh.data().clone();
            displace(&mut mesh, |_| frame as f32);
            assert_eq!(
                [&held, mesh.data()].map(|data| data.vertices[0].position.y),
                [frame as f32 - 1.0, frame as f32]
            );
            addresses.push(Arc::as_ptr(mesh.data()));
        }
        assert_eq!(addresses[..3], addresses[2..]);
    }
}
