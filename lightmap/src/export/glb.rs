//! Exports the level as binary glTF. Every object gets its own mesh, since it has its own lightmap UVs.

use super::materials::MaterialConverter;
use super::{Format, direction_name, lightmap_name};
use crate::Baked;
use crate::level::Object;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::io;
use tandem_bvh::Aabb;
use tandem_kernels::material::Material;

const FLOAT: u32 = 5126;
const UNSIGNED_INT: u32 = 5125;
const ARRAY_BUFFER: u32 = 34962;
const ELEMENT_ARRAY_BUFFER: u32 = 34963;

#[derive(Default)]
struct BufferBuilder {
    bytes: Vec<u8>,
    views: Vec<Value>,
    accessors: Vec<Value>,
}

impl BufferBuilder {
    fn add_view(&mut self, bytes: &[u8]) -> usize {
        self.views.push(json!({"buffer": 0, "byteOffset": self.bytes.len(), "byteLength": bytes.len()}));
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.views.len() - 1
    }

    fn add_accessor(&mut self, bytes: &[u8], components: usize) -> usize {
        let (kind, component_type, target) = if components == 1 {
            ("SCALAR".into(), UNSIGNED_INT, ELEMENT_ARRAY_BUFFER)
        } else {
            (format!("VEC{components}"), FLOAT, ARRAY_BUFFER)
        };
        let view = self.add_view(bytes);
        self.views[view]["target"] = target.into();
        self.accessors.push(
            json!({"bufferView": view, "componentType": component_type, "count": bytes.len() / 4 / components, "type": kind}),
        );
        self.accessors.len() - 1
    }

    /// Adds a primitive for `triangles`, relative to the object's origin. Rotation and scale are applied to the
    /// vertices, since a glTF node cannot shear.
    fn add_primitive(&mut self, baked: &Baked, object: &Object, triangles: &[u32], has_colors: bool) -> Value {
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
            for corner in if object.is_clockwise() { [0, 2, 1] } else { [0, 1, 2] } {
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
        let mut attributes = json!({});
        let bounds = Aabb::from_points(positions.iter().copied());
        let first = self.accessors.len();
        let arrays = [
            ("POSITION", positions.as_flattened(), 3),
            ("NORMAL", normals.as_flattened(), 3),
            ("TEXCOORD_0", uvs.as_flattened(), 2),
            ("TEXCOORD_1", second_uvs.as_flattened(), 2),
            ("COLOR_0", if has_colors { colors.as_flattened() } else { &[] }, 3),
        ];
        for (name, values, components) in arrays.into_iter().filter(|array| !array.1.is_empty()) {
            attributes[name] = self.add_accessor(bytemuck::cast_slice(values), components).into();
        }
        self.accessors[first]["min"] = json!(bounds.min);
        self.accessors[first]["max"] = json!(bounds.max);
        json!({"attributes": attributes, "indices": self.add_accessor(bytemuck::cast_slice(&indices), 1)})
    }
}

/// The `extras` that link a material to its atlas.
fn extras(baked: &Baked, atlas: u32, format: Format) -> Value {
    let mut fields = json!({"lightmap": lightmap_name(atlas, format)});
    if !baked.directions.is_empty() {
        fields["direction"] = direction_name(atlas).into();
    }
    if baked.is_occlusion {
        fields["intensity"] = std::f64::consts::PI.into();
    }
    json!({"tandem": fields})
}

pub fn encode(baked: &Baked, format: Format, warnings: &mut Vec<String>) -> io::Result<Vec<u8>> {
    let level = &baked.level;
    let mut buffer = BufferBuilder::default();
    let mut converter = MaterialConverter::new(&level.snapshot);
    let mut material_indices = HashMap::new();
    let mut materials = Vec::new();
    let mut meshes = Vec::new();
    let mut nodes = Vec::new();
    for object in &level.objects {
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        let mut primitives = Vec::new();
        for (triangle, face) in object.triangles().zip(object.faces()) {
            groups.entry((object.material(triangle), baked.layout.atlas_of(face))).or_default().push(triangle);
        }
        for (key @ (index, atlas), triangles) in groups {
            let source = &level.snapshot.materials[index as usize];
            let mut primitive =
                buffer.add_primitive(baked, object, &triangles, source.has_flag(Material::VERTEX_COLORS));
            let material_index = *material_indices.entry(key).or_insert_with(|| {
                let mut material = converter.convert(source);
                let name = level.material_names.get(&index).cloned().unwrap_or(format!("material {index}"));
                material["name"] = atlas
                    .filter(|&atlas_number| atlas_number > 0)
                    .map_or(name.clone(), |atlas_number| format!("{name} in atlas {atlas_number}"))
                    .into();
                if let Some(atlas) = atlas {
                    material["extras"] = extras(baked, atlas, format);
                }
                materials.push(material);
                materials.len() - 1
            });
            primitive["material"] = material_index.into();
            primitives.push(primitive);
        }
        let name = &object.name;
        let origin = object.instance.transform.position;
        nodes.push(json!({"name": name, "mesh": meshes.len(), "translation": origin.as_slice()}));
        meshes.push(json!({"name": name, "primitives": primitives}));
    }
    if converter.has_flattened {
        warnings.push("glTF has no patterns or triplanar maps, so those are exported as their mean".into());
    }
    let pngs =
        converter.images.par_iter().map(|source| source.encode(&level.snapshot)).collect::<io::Result<Vec<_>>>()?;
    let images =
        Vec::from_iter(pngs.iter().map(|png| json!({"bufferView": buffer.add_view(png), "mimeType": "image/png"})));
    let mut root = json!({
        "asset": {"version": "2.0", "generator": concat!("tandem ", env!("CARGO_PKG_VERSION"))},
        "scene": 0,
        "scenes": [{"nodes": Vec::from_iter(0..nodes.len())}],
        "buffers": [{"byteLength": buffer.bytes.len()}],
    });
    let lists = [
        ("extensionsUsed", converter.extensions.into_iter().map(Value::from).collect()),
        ("nodes", nodes),
        ("meshes", meshes),
        ("materials", materials),
        ("textures", converter.textures),
        ("samplers", converter.samplers),
        ("images", images),
        ("accessors", buffer.accessors),
        ("bufferViews", buffer.views),
    ];
    for (name, list) in lists {
        if !list.is_empty() {
            root[name] = list.into();
        }
    }
    container(root.to_string().into(), &buffer.bytes)
}

fn container(mut json_chunk: Vec<u8>, bytes: &[u8]) -> io::Result<Vec<u8>> {
    json_chunk.resize(json_chunk.len().next_multiple_of(4), b' ');
    let length = u32::try_from(28 + json_chunk.len() + bytes.len())
        .map_err(|_| io::Error::other("a .glb holds at most 4 GiB"))?;
    let [version, length, json_length, bytes_length] =
        [2, length, json_chunk.len() as u32, bytes.len() as u32].map(u32::to_le_bytes);
    Ok([b"glTF", &version[..], &length, &json_length, b"JSON", &json_chunk, &bytes_length, b"BIN\0", bytes].concat())
}
