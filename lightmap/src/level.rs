//! What a scene shows, as meshes in the world.

use crate::{Error, Settings, limits};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Principled};
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_kernels::scene::Vertex;
use tandem_kernels::texture::Map;
use tandem_renderer::Devices;
use tandem_tiles::{Indexed, MeshData, Snapshot};
use tandem_world::style::Style;
use tandem_world::{Surfaces, View, World, shapes};

/// Of the level's diagonal: the side of the square that stands for a plane.
const PLANE_SIDE: f32 = 1.5;
/// More faces than this on one edge are not joined.
const MOST_ON_EDGE: usize = 4;

pub struct Level {
    pub(crate) snapshot: Arc<Snapshot>,
    /// In the order of their instances.
    pub objects: Vec<Object>,
    pub(crate) material_names: BTreeMap<u32, String>,
    pub(crate) view: View,
    pub(crate) picture_size: [u32; 2],
    pub(crate) style: Style,
}

pub struct Object {
    /// Of its instance, and of its node.
    pub index: u32,
    pub(crate) instance: Instance,
    pub(crate) name: String,
    /// Its back is baked, and is exported as its front.
    pub(crate) is_turned: bool,
    /// No part of it is over another.
    pub(crate) is_height_field: bool,
    /// For an exact shape, a mesh that stands for it.
    pub surfaces: Surfaces,
    /// Faces are numbered through the whole level.
    pub first_face: u32,
}

/// An edge that two triangles share.
pub(crate) struct Joint {
    /// Each triangle, and its corners at the two ends.
    pub sides: [(u32, [usize; 2]); 2],
    /// Of the angle between their shading normals, where that is widest.
    pub cosine: f32,
}

/// Mirrors, metals, glass and what is black have no use for a lightmap.
pub(crate) fn is_lit(material: &Material) -> bool {
    let is_wholly = |share: f32, input: Input| share >= 1.0 && !material.map(input).is_some();
    match material.bsdf {
        Bsdf::Diffuse(Diffuse { color }) | Bsdf::Principled(Principled { color, .. }) if color == splat(0.0) => false,
        Bsdf::Diffuse(_) => true,
        Bsdf::Principled(it) => {
            !is_wholly(it.metallic, Input::Metallic) && !is_wholly(material.transmission, Input::Transmission)
        }
        _ => false,
    }
}

/// The part of a plane that is under those bounds.
fn square_under(plane: &Instance, bounds: Aabb) -> Surfaces {
    let centre = plane.pose.to_local.apply(Vec3::from(bounds.centre()) - plane.pose.position);
    let side = |axis: Vec3| PLANE_SIDE * Vec3::from(bounds.extent()).norm() / plane.pose.to_world.apply(axis).norm();
    let mut square = shapes::grid([1, 1], NONE);
    for Vertex { position, uv, .. } in Arc::make_mut(&mut square.vertices) {
        *position = vec3(centre.x + position.x * side(Vec3::x()), 0.0, centre.z + position.z * side(Vec3::z()));
        *uv = [position.x, -position.z];
    }
    square
}

/// An exact shape shows no opacity, so nor must the mesh that stands for it: it gets a copy of its material without one.
fn with_opaque_shapes(snapshot: Arc<Snapshot>) -> Arc<Snapshot> {
    let (mut changed, mut copies) = ((*snapshot).clone(), HashMap::new());
    let mut materials = snapshot.materials.to_vec();
    for (index, instance) in snapshot.instances.iter().enumerate() {
        if matches!(instance.shape, Shape::Mesh(_)) || !instance.has(Instance::CUTOUTS) || instance.has(Instance::PANES)
        {
            continue;
        }
        let material = *copies.entry(instance.material).or_insert_with(|| {
            materials.push(Material { opacity: 1.0, opacity_map: Map::NONE, ..materials[instance.material as usize] });
            materials.len() as u32 - 1
        });
        let flags = instance.flags & !Instance::CUTOUTS;
        Arc::make_mut(&mut changed.instances)[index] = Instance { material, flags, ..*instance };
    }
    if copies.is_empty() { snapshot } else { Snapshot { materials: materials.into(), ..changed }.into() }
}

/// What is baked is then just what is exported. Those that glow stay as they are, since the lights know them so.
fn with_meshes_for_solids(snapshot: Arc<Snapshot>) -> Arc<Snapshot> {
    let (mut changed, mut made) = ((*snapshot).clone(), HashMap::new());
    for (index, instance) in snapshot.instances.iter().enumerate() {
        let (key, make): (_, &dyn Fn() -> Option<Surfaces>) = match instance.shape {
            Shape::Solid(solid) => (Ok(solid), &move || Some(shapes::solid(solid))),
            Shape::Figure(figure) => (Err(figure), &{
                let figure = &snapshot.figures[figure as usize];
                move || shapes::height_field(figure)
            }),
            _ => continue,
        };
        let mesh = *made.entry(key).or_insert_with(|| {
            let Surfaces { triangles, vertices, .. } = make()?;
            let mut mesh = MeshData { triangles, vertices, is_static: true, ..MeshData::default() };
            mesh.tree.edit().build_best(mesh.triangles.len() as u32, Indexed(&mesh.triangles, &mesh.vertices));
            changed.meshes.push(mesh.into());
            Some(changed.meshes.len() as u32 - 1)
        });
        if let (Some(mesh), false) = (mesh, snapshot.materials[instance.material as usize].emits()) {
            Arc::make_mut(&mut changed.instances)[index].shape = Shape::Mesh(mesh);
        }
    }
    if made.is_empty() { snapshot } else { changed.into() }
}

/// At the peak, in atlases that are three quarters full.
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
    /// Commits the world.
    pub fn of(
        world: &mut World,
        devices: &Devices,
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        if world.style.mipmaps != Some(false) {
            world.keep_mipmaps();
        }
        world.join_all_glyphs().map_err(|error| Error::Unbakeable(error.to_string()))?;
        // A frame over a landscape may have moved it.
        world.set_origin(Default::default());
        let exact = devices.committer.commit(world);
        let snapshot = with_meshes_for_solids(with_opaque_shapes(exact.clone()));
        let ([node_names, material_names], bounds, sphere) =
            (world.names(), world.bounds_to_view(), shapes::sphere(NONE));
        let (mut objects, mut faces, mut figures) = (Vec::new(), 0, 0);
        for (index, &instance) in (0..).zip(&*snapshot.instances) {
            let surfaces = match instance.shape {
                Shape::Mesh(mesh) => Surfaces::of(&snapshot.meshes[mesh as usize]),
                Shape::Sphere => sphere.clone(),
                Shape::Plane if snapshot.planes.binary_search(&index).is_ok() => square_under(&instance, bounds),
                Shape::Plane => continue,
                Shape::Solid(solid) => shapes::solid(solid),
                Shape::Figure(_) => {
                    figures += 1;
                    continue;
                }
            };
            let (name, first_face) =
                (node_names.get(&index).map_or_else(|| format!("node {index}"), |&name| name.into()), faces as u32);
            faces += surfaces.triangles.len();
            if faces > limits::TRIANGLES {
                let most = limits::TRIANGLES;
                return Err(Error::Unbakeable(format!(
                    "the scene is past a bake's limit of {most} triangles, counting each instance"
                )));
            }
            objects.extend((!surfaces.triangles.is_empty()).then_some(Object {
                index,
                instance,
                name,
                is_turned: false,
                is_height_field: matches!(exact.instances[index as usize].shape, Shape::Figure(_)),
                surfaces,
                first_face,
            }));
        }
        check_memory(world, settings, faces, 1)?;
        if figures > 0 {
            warnings.push(format!(
                "blends, rules and landscapes cast shadows, but are not baked or exported; the scene has {figures}"
            ));
        }
        let mut level = Self {
            snapshot,
            objects,
            material_names: material_names.into_iter().map(|(index, name)| (index, name.into())).collect(),
            view: world.view(world.settings.size),
            picture_size: world.settings.size,
            style: world.style.clone(),
        };
        warnings.extend(level.face_camera(devices.hands.instructions, settings.faces_camera));
        Ok(level)
    }

    pub(crate) fn face_count(&self) -> usize {
        self.objects.last().map_or(0, |last| last.faces().end)
    }

    /// And its triangle.
    pub(crate) fn object_with(&self, face: u32) -> (&Object, u32) {
        let object = &self.objects[self.objects.partition_point(|object| object.first_face <= face) - 1];
        (object, face - object.first_face)
    }

    pub fn object(&self, index: u32) -> Option<&Object> {
        self.objects.binary_search_by_key(&index, |object| object.index).ok().map(|at| &self.objects[at])
    }

    pub(crate) fn is_lit(&self, object: &Object, triangle: u32) -> bool {
        !matches!(object.instance.shape, Shape::Solid(_))
            && is_lit(&self.snapshot.materials[object.material(triangle) as usize])
    }

    /// Of the faces that are lit.
    pub(crate) fn area(&self) -> f64 {
        let of_object = |object: &Object| -> f64 {
            object.triangles().filter(|&it| self.is_lit(object, it)).map(|it| object.area(it)).sum()
        };
        self.objects.iter().map(of_object).sum()
    }
}

impl Object {
    pub(crate) fn triangles(&self) -> std::ops::Range<u32> {
        0..self.surfaces.triangles.len() as u32
    }

    pub fn faces(&self) -> std::ops::Range<usize> {
        self.first_face as usize..self.first_face as usize + self.surfaces.triangles.len()
    }

    pub(crate) fn material(&self, triangle: u32) -> u32 {
        self.instance.material_or(self.surfaces.triangles[triangle as usize].material)
    }

    pub(crate) fn corners(&self, triangle: u32) -> [Vertex; 3] {
        self.surfaces.triangles[triangle as usize].vertices.map(|vertex| self.surfaces.vertices[vertex as usize])
    }

    /// From its first corner to the others, in the world.
    pub(crate) fn sides(&self, triangle: u32) -> [nalgebra::Vector3<f64>; 2] {
        let [a, b, c] = self.corners(triangle).map(|corner| corner.position);
        [b - a, c - a].map(|side| self.instance.pose.to_world.apply(side).cast())
    }

    pub(crate) fn area(&self, triangle: u32) -> f64 {
        let [first, second] = self.sides(triangle);
        0.5 * first.cross(&second).norm()
    }

    /// Whether its corners run clockwise in the world, seen from the side that is baked.
    pub(crate) fn is_clockwise(&self) -> bool {
        let [x, y, z] = self.instance.pose.to_world.0.map(|row| row.cast::<f64>());
        (x.cross(&y).dot(&z) < 0.0) != self.is_turned
    }

    /// Those that its corners are shaded with, in the world and on that side.
    pub(crate) fn normals(&self, triangle: u32) -> [Vec3; 3] {
        let [first, second] = self.sides(triangle);
        let flat = first.cross(&second).try_normalize(0.0).map_or(Vec3::y(), |normal| normal.cast());
        let flat = if self.is_clockwise() { -flat } else { flat };
        self.corners(triangle).map(|corner| {
            let own = self.instance.pose.to_local.apply_transposed(corner.normal).cast::<f64>().try_normalize(0.0);
            own.map_or(flat, |own| own.cast() * 1f32.copysign(own.cast().dot(&flat)))
        })
    }

    /// For each vertex, the first that is in the same place.
    pub(crate) fn welded(&self) -> Vec<u32> {
        let mut first = HashMap::new();
        let key = |vertex: &Vertex| (vertex.position + splat(0.0)).map(f32::to_bits);
        (0..).zip(&*self.surfaces.vertices).map(|(index, vertex)| *first.entry(key(vertex)).or_insert(index)).collect()
    }

    pub(crate) fn joints(&self) -> Vec<Joint> {
        let (welded, mut edges, mut joints) = (self.welded(), Vec::new(), Vec::new());
        let normals = Vec::from_iter(self.triangles().map(|triangle| self.normals(triangle)));
        for (number, triangle) in (0..).zip(&*self.surfaces.triangles) {
            for [from, to] in [[0u8, 1], [1, 2], [2, 0]] {
                let [start, end] = [from, to].map(|corner| welded[triangle.vertices[usize::from(corner)] as usize]);
                edges.push((
                    [start.min(end), start.max(end)],
                    start < end,
                    number,
                    if start < end { [from, to] } else { [to, from] },
                ));
            }
        }
        edges.sort_unstable();
        for shared in edges.chunk_by(|a, b| a.0 == b.0).filter(|shared| shared.len() <= MOST_ON_EDGE) {
            let (backward, forward) = shared.split_at(shared.partition_point(|edge| !edge.1));
            for pair in backward.iter().flat_map(|first| forward.iter().map(move |second| [first, second])) {
                let sides =
                    pair.map(|&(_, _, triangle, corners): &(_, _, u32, _)| (triangle, corners.map(usize::from)));
                let [first, second] = sides.map(|(triangle, corners)| corners.map(|at| normals[triangle as usize][at]));
                joints.push(Joint { sides, cosine: first[0].dot(&second[0]).min(first[1].dot(&second[1])) });
            }
        }
        joints
    }
}
