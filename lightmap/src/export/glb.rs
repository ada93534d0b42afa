//! Exports the level as binary glTF. Every object gets its own mesh, since it has its own lightmap UVs.

use super::materials::MaterialConverter;
use super::probes::reflection_names;
use super::{Format, direction_name, lightmap_name};
use crate::Baked;
use crate::level::Object;
use gltf::json::accessor::{ComponentType, GenericComponentType, Type};
use gltf::json::buffer::{Target, View};
use gltf::json::image::MimeType;
use gltf::json::mesh::{Mode, Primitive, Semantic};
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Accessor, Index, Root};
use rayon::prelude::*;
use serde_json::{Value, json};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io;
use tandem_bvh::Aabb;
use tandem_kernels::material::Bsdf;

/// A glTF document and its one buffer.
#[derive(Default)]
struct GlbBuilder {
    root: Root,
    bytes: Vec<u8>,
}

impl GlbBuilder {
    fn add_view(&mut self, bytes: &[u8], target: Option<Target>) -> Index<View> {
        let view = self.root.push(View {
            buffer: Index::new(0),
            byte_offset: Some(self.bytes.len().into()),
            byte_length: bytes.len().into(),
            byte_stride: None,
            target: target.map(Valid),
            name: None,
            extensions: None,
            extras: None,
        });
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        view
    }

    /// Scalars are indices, and vectors are vertex attributes of floats.
    fn add_accessor(&mut self, bytes: &[u8], element: Type) -> Index<Accessor> {
        let (component, target) = match element {
            Type::Scalar => (ComponentType::U32, Target::ElementArrayBuffer),
            _ => (ComponentType::F32, Target::ArrayBuffer),
        };
        let view = self.add_view(bytes, Some(target));
        self.root.push(Accessor {
            buffer_view: Some(view),
            byte_offset: None,
            count: (bytes.len() / component.size() / element.multiplicity()).into(),
            component_type: Valid(GenericComponentType(component)),
            type_: Valid(element),
            min: None,
            max: None,
            normalized: false,
            sparse: None,
            name: None,
            extensions: None,
            extras: None,
        })
    }

    /// Adds a primitive for `triangles`, relative to the object's origin. Rotation and scale are applied to the
    /// vertices, since a glTF node cannot shear.
    fn add_primitive(&mut self, baked: &Baked, object: &Object, triangles: &[u32], has_colors: bool) -> Primitive {
        let mut vertex_indices = HashMap::new();
        let mut indices = Vec::new();
        let mut positions = Vec::<[f32; 3]>::new();
        let mut normals = Vec::<[f32; 3]>::new();
        let mut uvs = Vec::new();
        let mut second_uvs = Vec::new();
        let mut colors = Vec::<[f32; 3]>::new();
        for &triangle in triangles {
            let vertices = object.geometry.triangles[triangle as usize].vertices;
            let corner_normals = object.normals(triangle);
            for corner in if object.is_clockwise(triangle) { [0, 2, 1] } else { [0, 1, 2] } {
                let vertex = vertices[corner] as usize;
                let normal = corner_normals[corner];
                let second_uv = baked.layout.uvs((object.first_face + triangle) as usize)[corner];
                let key =
                    (vertex, normal.map(|component| (4096.0 * component).round() as i32), second_uv.map(f32::to_bits));
                indices.push(*vertex_indices.entry(key).or_insert_with(|| {
                    let source = object.geometry.vertices[vertex];
                    positions.push(object.instance.transform.to_world.apply(source.position).into());
                    normals.push(normal.into());
                    uvs.push([source.uv[0], 1.0 - source.uv[1]]);
                    second_uvs.push(second_uv);
                    colors.extend(
                        object.geometry.colors.get(vertex).map(|it| [it.x, it.y, it.z].map(|it| it.clamp(0.0, 1.0))),
                    );
                    positions.len() as u32 - 1
                }));
            }
        }
        let position_accessor = self.add_accessor(bytemuck::cast_slice(&positions), Type::Vec3);
        let bounds = Aabb::from_points(positions);
        self.root.accessors[position_accessor.value()].min = Some(json!(bounds.min));
        self.root.accessors[position_accessor.value()].max = Some(json!(bounds.max));
        let mut attributes = BTreeMap::from([(Valid(Semantic::Positions), position_accessor)]);
        for (semantic, values, element) in [
            (Semantic::Normals, normals.as_flattened(), Type::Vec3),
            (Semantic::TexCoords(0), uvs.as_flattened(), Type::Vec2),
            (Semantic::TexCoords(1), second_uvs.as_flattened(), Type::Vec2),
            (Semantic::Colors(0), if has_colors { colors.as_flattened() } else { &[] }, Type::Vec3),
        ] {
            if !values.is_empty() {
                attributes.insert(Valid(semantic), self.add_accessor(bytemuck::cast_slice(values), element));
            }
        }
        Primitive {
            attributes,
            indices: Some(self.add_accessor(bytemuck::cast_slice(&indices), Type::Scalar)),
            material: None,
            mode: Valid(Mode::Triangles),
            targets: None,
            extensions: None,
            extras: None,
        }
    }

    fn finish(mut self) -> io::Result<Vec<u8>> {
        self.root.asset.generator = Some(concat!("tandem ", env!("CARGO_PKG_VERSION")).into());
        self.root.push(json::Buffer {
            byte_length: self.bytes.len().into(),
            uri: None,
            name: None,
            extensions: None,
            extras: None,
        });
        let text = self.root.to_vec()?;
        // The headers take 28 bytes, and the JSON is padded.
        let length = u32::try_from(28 + text.len().next_multiple_of(4) + self.bytes.len());
        let length = length.map_err(|_| io::Error::other("a .glb holds at most 4 GiB"))?;
        let header = gltf::binary::Header { magic: *b"glTF", version: 2, length };
        gltf::Glb { header, json: text.into(), bin: Some(self.bytes.into()) }.to_vec().map_err(io::Error::other)
    }
}

/// What lights a primitive. A material is exported once for each of these that it is used with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LightSources {
    atlas: Option<u32>,
    reflection_probe: Option<u32>,
}

impl LightSources {
    fn material_name(self, mut name: String) -> String {
        if let Some(atlas @ 1..) = self.atlas {
            name += &format!(" in atlas {atlas}");
        }
        if let Some(probe @ 1..) = self.reflection_probe {
            name += &format!(" with probe {probe}");
        }
        name
    }

    /// The `extras` that name their files, if there are any.
    fn extras(self, baked: &Baked, format: Format) -> Option<Value> {
        let mut fields = Value::Null;
        if let Some(atlas) = self.atlas {
            fields["lightmap"] = lightmap_name(atlas, format).into();
            if !baked.directions.is_empty() {
                fields["direction"] = direction_name(atlas).into();
            }
            if baked.is_occlusion {
                fields["intensity"] = std::f64::consts::PI.into();
            }
        }
        if let Some(probe) = self.reflection_probe {
            let [panorama, _] = reflection_names(probe);
            fields["reflection"] = panorama.into();
        }
        (!fields.is_null()).then(|| json!({"tandem": fields}))
    }
}

/// The probe that a material reflects on the level's object with this index. A diffuse one reflects none.
fn reflection_probe(baked: &Baked, object: usize, material: u32) -> Option<u32> {
    let is_matte = matches!(baked.level.snapshot.materials[material as usize].bsdf, Bsdf::Diffuse(_) | Bsdf::Black);
    if is_matte { None } else { baked.probes.as_ref()?.layout.reflections.of_object.get(object).copied() }
}

pub fn encode(baked: &Baked, format: Format, warnings: &mut Vec<String>) -> io::Result<Vec<u8>> {
    let level = &baked.level;
    let mut glb = GlbBuilder::default();
    let mut converter = MaterialConverter::new(&level.snapshot);
    let mut exported_materials = HashMap::new();
    let mut nodes = Vec::new();
    for (object_index, object) in level.objects.iter().enumerate() {
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        for (triangle, face) in object.triangles().zip(object.faces()) {
            groups.entry((object.material(triangle), baked.layout.atlas_of(face))).or_default().push(triangle);
        }
        let mut primitives = Vec::new();
        for ((index, atlas), triangles) in groups {
            let source = &level.materials[index as usize];
            let sources = LightSources { atlas, reflection_probe: reflection_probe(baked, object_index, index) };
            let material = match exported_materials.entry((index, sources)) {
                Entry::Occupied(exported) => *exported.get(),
                Entry::Vacant(new) => {
                    let mut material = converter.convert(source);
                    let name = level.material_names.get(&index).cloned().unwrap_or(format!("material {index}"));
                    material.name = Some(sources.material_name(name));
                    if let Some(extras) = sources.extras(baked, format) {
                        material.extras = Some(serde_json::value::to_raw_value(&extras)?);
                    }
                    *new.insert(glb.root.push(material))
                }
            };
            let primitive = glb.add_primitive(baked, object, &triangles, source.uses_vertex_colors);
            primitives.push(Primitive { material: Some(material), ..primitive });
        }
        let name = Some(object.name.clone());
        let mesh =
            glb.root.push(json::Mesh { name: name.clone(), primitives, weights: None, extensions: None, extras: None });
        let translation = Some(object.instance.transform.position.into());
        nodes.push(glb.root.push(json::Node { name, mesh: Some(mesh), translation, ..json::Node::default() }));
    }
    glb.root.scene = Some(glb.root.push(json::Scene { nodes, name: None, extensions: None, extras: None }));
    if converter.has_flattened {
        warnings.push("glTF has no patterns, triplanar maps or maps of an index of refraction, so those are exported as their mean".into());
    }
    converter.finish(&mut glb.root);
    let pngs =
        converter.images.par_iter().map(|source| source.encode(&level.snapshot)).collect::<io::Result<Vec<_>>>()?;
    for png in pngs {
        let buffer_view = Some(glb.add_view(&png, None));
        let mime_type = Some(MimeType("image/png".into()));
        glb.root.push(json::Image { buffer_view, mime_type, uri: None, name: None, extensions: None, extras: None });
    }
    glb.finish()
}
