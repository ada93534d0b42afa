//! The geometry to bake: every instance of a scene as a triangle mesh.

use crate::{Error, Settings, limits};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use tandem_bvh::{Aabb, Hit};
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Principled};
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::scene::Vertex;

use tandem_renderer::Devices;
use tandem_tiles::{IndexedTriangles, MeshData, Snapshot};
use tandem_world::description::MaterialDesc;
use tandem_world::geometry::tessellate;
use tandem_world::settings::Settings as RenderSettings;
use tandem_world::{MeshGeometry, View, World};

/// Side of the square that replaces an infinite plane, as a multiple of the level's diagonal.
const PLANE_SIDE: f32 = 1.5;
/// Where shading normals differ by more than about 40°, the lighting differs too much to share texels.
pub(crate) const CREASE_COSINE: f32 = 0.77;
/// Faces on an edge that has more than this many are not treated as adjacent.
const MAX_FACES_PER_EDGE: usize = 4;

/// A committed scene, prepared for unwrapping and baking.
pub struct Level {
    pub(crate) snapshot: Arc<Snapshot>,
    /// Sorted by instance index.
    pub objects: Vec<Object>,
    /// The descriptions of the snapshot's materials.
    pub(crate) materials: Vec<MaterialDesc>,
    pub(crate) material_names: BTreeMap<u32, String>,
    /// Without the infinite planes.
    pub(crate) bounds: Aabb,
    /// The positions of the camera, and then of the bookmarks.
    pub(crate) cameras: Vec<Vec3>,
    pub(crate) view: View,
    pub(crate) image_size: [u32; 2],
    pub(crate) render_settings: RenderSettings,
}

pub struct Object {
    /// Index of both its instance and its node.
    pub index: u32,
    pub(crate) instance: Instance,
    pub(crate) name: String,
    /// The side of each triangle that is baked. Empty if none is known.
    pub(crate) sides: Vec<Side>,
    /// The node's factor on the texel density. With 0 it has no lightmap.
    pub(crate) lightmap_scale: f32,
    /// No part of it overlaps another when seen from above.
    pub(crate) is_height_field: bool,
    /// For an analytic shape, a proxy mesh.
    pub geometry: MeshGeometry,
    /// Faces are numbered across the whole level.
    pub first_face: u32,
}

/// The side of a triangle that is seen, and so is baked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Front,
    /// It is exported as the front.
    Back,
    /// The front, unless a texel finds it shut in.
    Unknown,
}

/// An edge that two triangles share.
pub(crate) struct SharedEdge {
    /// For each triangle: its index, and its corners at the edge's two endpoints.
    pub sides: [(u32, [usize; 2]); 2],
    /// Cosine between the two triangles' shading normals, at the endpoint where they differ most.
    pub cosine: f32,
}

impl SharedEdge {
    pub fn triangles(&self) -> [u32; 2] {
        self.sides.map(|(triangle, _)| triangle)
    }
}

/// Whether the material needs a lightmap. Mirrors, metals, glass and black surfaces do not.
pub(crate) fn is_lit(material: &Material) -> bool {
    let is_fully = |fraction: f32, input: Input| fraction >= 1.0 && !material.map(input).is_some();
    match (material.bsdf, material.bsdf.as_principled()) {
        (Bsdf::Diffuse(Diffuse { color }), _) => color != splat(0.0),
        (_, Some(Principled { color, metallic, .. })) => {
            color != splat(0.0)
                && !is_fully(metallic, Input::Metallic)
                && !is_fully(material.transmission, Input::Transmission)
        }
        _ => false,
    }
}

/// A finite square of the plane, centred under `bounds`.
fn plane_proxy(plane: &Instance, bounds: Aabb) -> MeshGeometry {
    let centre = plane.transform.to_local.apply(Vec3::from(bounds.centre()) - plane.transform.position);
    let side =
        |axis: Vec3| PLANE_SIDE * Vec3::from(bounds.extent()).norm() / plane.transform.to_world.apply(axis).norm();
    let mut square = tessellate::grid([1, 1], NONE);
    for Vertex { position, uv, .. } in Arc::make_mut(&mut square.vertices) {
        *position = vec3(centre.x + position.x * side(Vec3::x()), 0.0, centre.z + position.z * side(Vec3::z()));
        *uv = [position.x, -position.z];
    }
    square
}

/// Tessellates analytic solids and height fields, so that the baked geometry is the exported geometry. Emissive ones
/// stay analytic, since the light table refers to them as such.
fn with_meshes_for_solids(snapshot: Arc<Snapshot>) -> Arc<Snapshot> {
    let mut changed = (*snapshot).clone();
    let mut meshes = HashMap::new();
    for (index, instance) in snapshot.instances.iter().enumerate().filter(|(_, instance)| !instance.has_no_surface()) {
        let (key, make): (_, &dyn Fn() -> Option<MeshGeometry>) = match instance.shape {
            Shape::Solid(solid) => (Ok(solid), &move || Some(tessellate::solid(solid))),
            Shape::Procedural(procedural) => (Err(procedural), &{
                let procedural = &snapshot.procedurals[procedural as usize];
                move || tessellate::height_field(procedural)
            }),
            _ => continue,
        };
        let mesh = *meshes.entry(key).or_insert_with(|| {
            let MeshGeometry { triangles, vertices, .. } = make()?;
            let mut mesh = MeshData { triangles, vertices, is_static: true, ..MeshData::default() };
            mesh.bvh.edit().build_sbvh(mesh.triangles.len() as u32, IndexedTriangles(&mesh.triangles, &mesh.vertices));
            changed.meshes.push(mesh.into());
            Some(changed.meshes.len() as u32 - 1)
        });
        if let (Some(mesh), false) = (mesh, snapshot.materials[instance.material as usize].emits()) {
            Arc::make_mut(&mut changed.instances)[index].shape = Shape::Mesh(mesh);
        }
    }
    if meshes.is_empty() { snapshot } else { changed.into() }
}

/// Peak memory use, for atlases that are three quarters full.
const BYTES_PER_TEXEL: u64 = 400;
/// For the unwrapper, the layout and the exported meshes.
const BYTES_PER_FACE: u64 = 600;

pub(crate) fn check_memory(world: &World, settings: &Settings, faces: usize, atlases: u32) -> Result<(), Error> {
    let size = settings.size;
    let bytes = BYTES_PER_FACE * faces as u64 + BYTES_PER_TEXEL * u64::from(atlases) * u64::from(size).pow(2);
    let noun = if atlases == 1 { "atlas" } else { "atlases" };
    let what = format_args!("{atlases} {noun} of {size}x{size} for {faces} triangles");
    world.memory_budget().check(bytes, what).map_err(Error::Unbakeable)
}

impl Level {
    /// Commits the world, and collects its objects.
    pub fn of(
        world: &mut World,
        devices: &Devices,
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        if world.settings.mipmaps != Some(false) {
            world.enable_mipmaps();
        }
        world.merge_all_glyphs().map_err(|error| Error::Unbakeable(error.to_string()))?;
        // Rendering over a fractal terrain may have moved the origin.
        world.set_origin(Default::default());
        let original = devices.committer.commit(world);
        let materials =
            Vec::from_iter(world.materials.slots().map(|desc| desc.cloned().unwrap_or_else(MaterialDesc::grey)));
        let snapshot = with_meshes_for_solids(original.clone());
        let [node_names, material_names] = world.names();
        let bounds = world.framing_bounds();
        let sphere = tessellate::sphere(NONE);
        let mut objects = Vec::new();
        let mut faces = 0;
        let mut procedural_count = 0;
        for (index, &instance) in (0..).zip(&*snapshot.instances) {
            let is_volume = |material: &Material| material.has_flag(Material::VOLUME);
            let geometry = match instance.shape {
                _ if snapshot.materials.get(instance.material as usize).is_some_and(is_volume) => continue,
                Shape::Mesh(mesh) => MeshGeometry::of(&snapshot.meshes[mesh as usize]),
                Shape::Sphere => sphere.clone(),
                Shape::Plane if snapshot.planes.binary_search(&index).is_ok() => plane_proxy(&instance, bounds),
                Shape::Plane => continue,
                Shape::Solid(solid) => tessellate::solid(solid),
                Shape::Procedural(_) => {
                    procedural_count += 1;
                    continue;
                }
            };
            let name = node_names.get(&index).map_or_else(|| format!("node {index}"), |&name| name.into());
            let first_face = faces as u32;
            faces += geometry.triangles.len();
            if faces > limits::MAX_TRIANGLES {
                let limit = limits::MAX_TRIANGLES;
                return Err(Error::Unbakeable(format!(
                    "the scene is past a bake's limit of {limit} triangles, counting each instance"
                )));
            }
            if !geometry.triangles.is_empty() {
                objects.push(Object {
                    index,
                    instance,
                    name,
                    sides: Vec::new(),
                    lightmap_scale: world.graph.effective_lightmap_scale(index),
                    is_height_field: matches!(original.instances[index as usize].shape, Shape::Procedural(_)),
                    geometry,
                    first_face,
                });
            }
        }
        check_memory(world, settings, faces, 1)?;
        if !snapshot.volumes.is_empty() {
            warnings.push("volumes shade and light the lightmaps, but are not exported".into());
        }
        if procedural_count > 0 {
            warnings.push(format!(
                "blends, rules and landscapes cast shadows, but are not baked or exported; the scene has {procedural_count}"
            ));
        }
        let view = world.view(world.settings.size());
        let views = [view].into_iter().chain(world.bookmarks().map(|(_, bookmark)| bookmark));
        let mut level = Self {
            snapshot,
            objects,
            materials,
            material_names: material_names.into_iter().map(|(index, name)| (index, name.into())).collect(),
            bounds,
            cameras: views.map(|view| view.position.cast()).collect(),
            view,
            image_size: world.settings.size(),
            render_settings: world.settings.clone(),
        };
        let context = &devices.host_context;
        warnings.extend(context.pool.install(|| level.orient(context.instructions, settings)));
        Ok(level)
    }

    pub(crate) fn diagonal(&self) -> f32 {
        Vec3::from(self.bounds.extent()).norm()
    }

    pub(crate) fn face_count(&self) -> usize {
        self.objects.last().map_or(0, |last| last.faces().end)
    }

    /// The object that has `face`, and the triangle's index within it.
    pub(crate) fn locate_face(&self, face: u32) -> (&Object, u32) {
        let object = &self.objects[self.objects.partition_point(|object| object.first_face <= face) - 1];
        (object, face - object.first_face)
    }

    pub fn object(&self, index: u32) -> Option<&Object> {
        self.objects.binary_search_by_key(&index, |object| object.index).ok().map(|position| &self.objects[position])
    }

    pub(crate) fn is_lit(&self, object: &Object, triangle: u32) -> bool {
        object.lightmap_scale > 0.0
            && !matches!(object.instance.shape, Shape::Solid(_))
            && is_lit(&self.snapshot.materials[object.material(triangle) as usize])
    }

    /// World-space area of the lightmapped faces.
    pub(crate) fn area(&self) -> f64 {
        let lit_area = |object: &Object| -> f64 {
            object
                .triangles()
                .filter(|&triangle| self.is_lit(object, triangle))
                .map(|triangle| object.area(triangle))
                .sum()
        };
        self.objects.iter().map(lit_area).sum()
    }
}

impl Object {
    pub(crate) fn triangles(&self) -> std::ops::Range<u32> {
        0..self.geometry.triangles.len() as u32
    }

    pub fn faces(&self) -> std::ops::Range<usize> {
        self.first_face as usize..self.first_face as usize + self.geometry.triangles.len()
    }

    pub(crate) fn material(&self, triangle: u32) -> u32 {
        self.instance.material_or(self.geometry.triangles[triangle as usize].material)
    }

    pub(crate) fn corners(&self, triangle: u32) -> [Vertex; 3] {
        self.geometry.triangles[triangle as usize].vertices.map(|vertex| self.geometry.vertices[vertex as usize])
    }

    /// The triangle that a ray has hit. For an analytic shape, it is the first of the proxy mesh.
    pub(crate) fn triangle_of(&self, hit: &Hit) -> u32 {
        if matches!(self.instance.shape, Shape::Mesh(_)) { hit.triangle } else { 0 }
    }

    pub(crate) fn side(&self, triangle: u32) -> Side {
        self.sides.get(triangle as usize).copied().unwrap_or(Side::Unknown)
    }

    pub(crate) fn is_flipped(&self, triangle: u32) -> bool {
        self.side(triangle) == Side::Back
    }

    /// The triangle's corners in world space.
    pub(crate) fn positions(&self, triangle: u32) -> [Vec3; 3] {
        let transform = &self.instance.transform;
        self.corners(triangle).map(|corner| transform.to_world.apply(corner.position) + transform.position)
    }

    /// World-space vectors from the triangle's first corner to the other two.
    pub(crate) fn edges(&self, triangle: u32) -> [nalgebra::Vector3<f64>; 2] {
        let [a, b, c] = self.corners(triangle).map(|corner| corner.position);
        [b - a, c - a].map(|side| self.instance.transform.to_world.apply(side).cast())
    }

    pub(crate) fn area(&self, triangle: u32) -> f64 {
        let [first, second] = self.edges(triangle);
        0.5 * first.cross(&second).norm()
    }

    /// Whether the winding is clockwise in world space, seen from the baked side.
    pub(crate) fn is_clockwise(&self, triangle: u32) -> bool {
        let [x, y, z] = self.instance.transform.to_world.0.map(|row| row.cast::<f64>());
        (x.cross(&y).dot(&z) < 0.0) != self.is_flipped(triangle)
    }

    /// In world space, facing the baked side.
    pub(crate) fn geometric_normal(&self, triangle: u32) -> Vec3 {
        let [first, second] = self.edges(triangle);
        let normal = first.cross(&second).try_normalize(0.0).map_or(Vec3::y(), |normal| normal.cast());
        if self.is_clockwise(triangle) { -normal } else { normal }
    }

    /// World-space shading normals at the corners, facing the baked side.
    pub(crate) fn normals(&self, triangle: u32) -> [Vec3; 3] {
        let geometric_normal = self.geometric_normal(triangle);
        self.corners(triangle).map(|corner| {
            let shading_normal =
                self.instance.transform.to_local.apply_transposed(corner.normal).cast::<f64>().try_normalize(0.0);
            shading_normal.map_or(geometric_normal, |shading_normal| {
                shading_normal.cast() * 1f32.copysign(shading_normal.cast().dot(&geometric_normal))
            })
        })
    }

    /// Maps each vertex to the first one with the same position.
    pub(crate) fn weld_map(&self) -> Vec<u32> {
        let mut first = HashMap::new();
        let key = |vertex: &Vertex| (vertex.position + splat(0.0)).map(f32::to_bits);
        (0..).zip(&*self.geometry.vertices).map(|(index, vertex)| *first.entry(key(vertex)).or_insert(index)).collect()
    }

    /// Pairs of triangles that share an edge, after welding, with consistent winding.
    pub(crate) fn shared_edges(&self) -> Vec<SharedEdge> {
        let welded = self.weld_map();
        let mut edges = Vec::new();
        let mut shared_edges = Vec::new();
        let normals = Vec::from_iter(self.triangles().map(|triangle| self.normals(triangle)));
        for (triangle_index, triangle) in (0..).zip(&*self.geometry.triangles) {
            for [from, to] in [[0u8, 1], [1, 2], [2, 0]] {
                let [start, end] = [from, to].map(|corner| welded[triangle.vertices[usize::from(corner)] as usize]);
                edges.push((
                    [start.min(end), start.max(end)],
                    start < end,
                    triangle_index,
                    if start < end { [from, to] } else { [to, from] },
                ));
            }
        }
        edges.sort_unstable();
        for shared in edges.chunk_by(|a, b| a.0 == b.0).filter(|shared| shared.len() <= MAX_FACES_PER_EDGE) {
            let (backward, forward) = shared.split_at(shared.partition_point(|edge| !edge.1));
            for pair in backward.iter().flat_map(|first| forward.iter().map(move |second| [first, second])) {
                let sides =
                    pair.map(|&(_, _, triangle, corners): &(_, _, u32, _)| (triangle, corners.map(usize::from)));
                let [first, second] =
                    sides.map(|(triangle, corners)| corners.map(|position| normals[triangle as usize][position]));
                shared_edges.push(SharedEdge { sides, cosine: first[0].dot(&second[0]).min(first[1].dot(&second[1])) });
            }
        }
        shared_edges
    }
}
