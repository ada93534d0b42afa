//! Tests of the glTF importer.

use crate::common::*;
use base64::Engine;
use serde_json::{Value, json};
use tandem_kernels::light::LightKind;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::texture::TextureMap;
use tandem_world::World;

/// A glTF model's JSON, and the bytes of its only buffer.
pub struct Model(pub Value, Vec<u8>);

impl Model {
    /// A model of one triangle, with corners at the origin, +X and +Y.
    pub fn new() -> Self {
        let json = json!({"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"name": "a", "mesh": 0}], "accessors": [], "bufferViews": [],
            "materials": [{"name": "paint", "pbrMetallicRoughness": {"baseColorFactor": [0.5, 0.25, 0, 1], "metallicFactor": 0}}]});
        let mut model = Self(json, Vec::new());
        let positions = model.add_accessor("VEC3", &[0., 0., 0., 1., 0., 0., 0., 1., 0.]);
        model.0["meshes"] = json!([{"primitives": [{"attributes": {"POSITION": positions}, "material": 0}]}]);
        model
    }

    pub fn add_accessor(&mut self, kind: &str, numbers: &[f32]) -> usize {
        let index = self.0["accessors"].as_array().unwrap().len();
        let width = kind.strip_prefix("VEC").map_or(1, |it| it.parse().unwrap());
        self.0["bufferViews"]
            .as_array_mut()
            .unwrap()
            .push(json!({"buffer": 0, "byteOffset": self.1.len(), "byteLength": 4 * numbers.len()}));
        self.0["accessors"]
            .as_array_mut()
            .unwrap()
            .push(json!({"bufferView": index, "componentType": 5126, "type": kind, "count": numbers.len() / width}));
        self.1.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        index
    }

    /// Adds an animation clip with keys at 0 and 2 seconds.
    pub fn animate(&mut self, name: &str, node: usize, path: &str, interpolation: &str, values: &[f32]) {
        let input = self.add_accessor("SCALAR", &[0.0, 2.0]);
        let output = self.add_accessor("SCALAR", values);
        let mut clips = self.0["animations"].as_array().cloned().unwrap_or_default();
        clips.push(json!({"name": name, "samplers": [{"input": input, "output": output, "interpolation": interpolation}], "channels": [{"sampler": 0, "target": {"node": node, "path": path}}]}));
        self.0["animations"] = clips.into();
    }

    pub fn gltf(&self) -> String {
        let mut json = self.0.clone();
        let data = base64::prelude::BASE64_STANDARD.encode(&self.1);
        json["buffers"] =
            json!([{"byteLength": self.1.len(), "uri": format!("data:application/octet-stream;base64,{data}")}]);
        format!("{json:#}")
    }

    fn glb(&self) -> Vec<u8> {
        let mut json = self.0.clone();
        json["buffers"] = json!([{"byteLength": self.1.len()}]);
        let chunk = |kind: &[u8], bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), kind, bytes].concat();
        let chunks = [chunk(b"JSON", json.to_string().as_bytes()), chunk(b"BIN\0", &self.1)].concat();
        [b"glTF\x02\0\0\0", &(12 + chunks.len() as u32).to_le_bytes()[..], &chunks].concat()
    }

    pub fn load(&self) -> Result<(World, Vec<String>), String> {
        load(&[("a.glb", &self.glb())])
    }

    pub fn in_scene(&self, scene: &str) -> Result<(World, Vec<String>), String> {
        load(&[
            ("a.ron", format!("Scene(sky: Uniform(color: (1, 1, 1)), {scene})").as_bytes()),
            ("a.gltf", self.gltf().as_bytes()),
        ])
    }
}

#[track_caller]
fn assert_bounds_max(world: &mut World, time: f64, expected: [f32; 3]) {
    world.set_time(time);
    let found = world.summary().bounds.max;
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?} at {time}");
}

fn first_material(world: &mut World) -> Material {
    world.commit().materials[2]
}

/// A model with a skin, a morph target, a camera, a light, GPU instancing and a texture.
fn full_model() -> Model {
    let mut model = Model::new();
    let joints = model.add_accessor("VEC4", &[0., 0., 0., 0., 0., 1., 0., 0., 1., 0., 0., 0.]);
    let weights = model.add_accessor("VEC4", &[1., 0., 0., 0., 0.5, 0.5, 0., 0., 1., 0., 0., 0.]);
    let offsets = model.add_accessor("VEC3", &[0., 0., 0., 2., 0., 0., 0., 0., 0.]);
    let translations = model.add_accessor("VEC3", &[-5., 0., 0., -7., 0., 0.]);
    let uvs = model.add_accessor("VEC2", &[0., 0., 1., 0., 0., 1.]);
    model.0["meshes"][0]["primitives"][0]["attributes"]["TEXCOORD_0"] = uvs.into();
    let mut skinned = model.0["meshes"][0].clone();
    skinned["primitives"][0]["attributes"]["JOINTS_0"] = joints.into();
    skinned["primitives"][0]["attributes"]["WEIGHTS_0"] = weights.into();
    skinned["primitives"][0]["targets"] = json!([{"POSITION": offsets}]);
    model.0["meshes"].as_array_mut().unwrap().push(skinned);
    model.0["nodes"] = json!([{"name": "a", "mesh": 1, "skin": 0, "translation": [9, 9, 9]}, {"children": [2]}, {},
        {"name": "eye", "camera": 0, "translation": [0, 0, 5], "extensions": {"KHR_lights_punctual": {"light": 0}}},
        {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": translations}}}}]);
    model.0["scenes"][0]["nodes"] = json!([0, 1, 3, 4]);
    model.0["skins"] = json!([{"joints": [1, 2]}]);
    model.0["cameras"] = json!([{"type": "perspective", "perspective": {"yfov": 0.5, "znear": 1, "aspectRatio": 2}}]);
    model.0["extensions"] = json!({"KHR_lights_punctual": {"lights": [{"type": "spot", "intensity": 683, "range": 4, "spot": {"innerConeAngle": 0.5, "outerConeAngle": 0.5}}]}});
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbaImage::from_fn(2, 1, |x, _| [9, 9, 9, 100 + 100 * x as u8].into())
        .write_to(&mut png, image::ImageFormat::Png)
        .unwrap();
    model.0["images"] =
        json!([{"uri": format!("data:image/png;base64,{}", base64::prelude::BASE64_STANDARD.encode(png.get_ref()))}]);
    model.0["textures"] = json!([{"source": 0, "sampler": 0}]);
    model.0["samplers"] = json!([{"wrapS": 33071, "wrapT": 33648}]);
    let texture =
        json!({"index": 0, "extensions": {"KHR_texture_transform": {"offset": [0.25, 0.5], "scale": [2, 4]}}});
    model.0["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = texture;
    model.0["materials"][0]["alphaMode"] = "MASK".into();
    model.animate("lift", 2, "translation", "LINEAR", &[0., 0., 0., 0., 0., 4.]);
    model.animate("stretch", 0, "weights", "LINEAR", &[0., 1.]);
    model
}

#[test]
fn skinned_mesh_follows_morph_targets_and_joints_but_not_its_node() {
    let (mut world, warnings) = full_model().load().unwrap();
    assert_eq!((world.summary().instances, world.summary().bounds.min[0], warnings.len()), (3, -7.0, 0));
    assert_bounds_max(&mut world, 0.0, [1.0, 1.0, 0.0]);
    assert_bounds_max(&mut world, 1.0, [2.0, 1.0, 2.0]);
    assert_bounds_max(&mut world, 2.5, [1.5, 1.0, 1.0]);
    let (mut moved, _) = full_model()
        .in_scene(r#"nodes: [(shape: Model(file: "a.gltf", clip: "lift", parts: {"a": (position: (0, 3, 0))}))]"#)
        .unwrap();
    assert_bounds_max(&mut moved, 1.0, [1.0, 4.0, 2.0]);
}

#[test]
fn cameras_lights_and_textures_are_imported() {
    let mut model = full_model();
    for (generator, intensity) in [("", 683.0), ("Khronos glTF Blender I/O v4.1.0", 1.0)] {
        model.0["asset"]["generator"] = generator.into();
        let (mut world, _) = model.load().unwrap();
        let view = world.view([1, 1]);
        let snapshot = world.commit();
        assert_eq!(
            (view.position.z, view.forward.z, view.fov.round(), world.settings.size()),
            (5.0, -1.0, 29.0, [1440, 720])
        );
        let spots = snapshot.lights.all.iter().filter_map(|light| {
            if let LightKind::Spot(spot) = light.0 {
                Some((spot.point.intensity.x, spot.point.inv_range, spot.outer))
            } else {
                None
            }
        });
        assert_eq!(Vec::from_iter(spots), [(intensity, 0.25, 0.5)]);
        let Material { maps: [color, ..], opacity_map, .. } = first_material(&mut world);
        assert_eq!(
            (color.scale, color.offset, color.sampler),
            ([2.0, 4.0], [0.25, -3.5], TextureMap::CLAMP | TextureMap::MIRROR << 2)
        );
        assert_eq!([0, 1].map(|index| snapshot.textures[opacity_map.texture as usize].texel(index).x), [0.0, 1.0]);
    }
}

#[test]
fn interpolation_modes_match_the_specification() {
    let half = std::f32::consts::FRAC_1_SQRT_2;
    for (path, interpolation, values, expected) in [
        ("translation", "STEP", &[0., 0., 0., 0., 0., 8.][..], [1.0, 1.0, 0.0]),
        ("scale", "LINEAR", &[1., 1., 1., 9., 5., 1.], [3.0, 2.0, 0.0]),
        (
            "translation",
            "CUBICSPLINE",
            &[0., 0., 0., 0., 0., 0., 0., 0., 4., 0., 0., 0., 0., 0., 8., 0., 0., 0.],
            [1.0, 1.0, 2.375],
        ),
        // Slerp takes the shortest arc, at constant speed.
        (
            "rotation",
            "LINEAR",
            &[0., 0., 0., 1., -half, 0., 0., -half],
            [1.0, 22.5f32.to_radians().cos(), 22.5f32.to_radians().sin()],
        ),
    ] {
        let mut model = Model::new();
        model.animate("first", 0, path, interpolation, values);
        model.animate("clashing", 0, path, "STEP", &vec![7.0; if path == "rotation" { 8 } else { 6 }]);
        assert_bounds_max(&mut model.load().unwrap().0, 0.5, expected);
    }
}

#[test]
fn glass_is_solid_if_its_volume_or_its_geometry_says_so() {
    let closed = |height: f32| {
        let [a, b, c, d] = [[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., height]];
        [a, c, b, a, b, d, a, d, c, b, c, d].concat()
    };
    let shaped = |positions: &[f32], volume: Value, generator: &str| {
        let mut model = Model::new();
        model.0["meshes"][0]["primitives"][0]["attributes"]["POSITION"] = model.add_accessor("VEC3", positions).into();
        model.0["asset"]["generator"] = generator.into();
        model.0["materials"][0]["extensions"] = json!({"KHR_materials_transmission": {"transmissionFactor": 1}, "KHR_materials_ior": {"ior": 1.25}, "KHR_materials_volume": volume});
        first_material(&mut model.load().unwrap().0)
    };
    let glass = |volume, generator| shaped(&closed(1.0)[..9], volume, generator);
    for generator in ["", "Khronos glTF Blender I/O v5.0.1"] {
        assert!(glass(Value::Null, generator).has_flag(Material::THIN_WALLED), "a sheet has no inside");
        assert!(shaped(&closed(0.02), Value::Null, generator).has_medium(), "a slab has both its faces");
        assert!(!shaped(&closed(0.02), json!({"thicknessFactor": 0}), generator).has_medium());
    }
    let solid =
        glass(json!({"thicknessFactor": 1, "attenuationDistance": 2, "attenuationColor": [1, (-1f64).exp(), 1]}), "");
    assert!(solid.has_medium() && solid.medium.ior == 1.25 && (solid.medium.absorption.y - 0.5).abs() < 1e-6);
}

#[test]
fn a_scene_adjusts_or_replaces_a_models_materials_and_parts() {
    let (mut world, warnings) = full_model()
        .in_scene(r#"materials: {"paint": Adjusted(roughness: 0.5), "gone": Adjusted()}, nodes: [(shape: Model(file: "a.gltf", parts: {"a": (visible: false), "b": ()}))]"#)
        .unwrap();
    let adjusted = first_material(&mut world);
    assert!(
        matches!(adjusted.bsdf, Bsdf::Principled(it) if it.ggx.alpha() == 0.25 && it.color.y == 0.25)
            && adjusted.map(Input::Color).is_some()
    );
    assert_eq!(world.summary().instances, 2);
    assert_eq!(
        warnings,
        ["a.ron:1: the model has no part `b`", "a.ron:1: no model has a material named `gone` to adjust"]
    );
    let (world, _) = full_model().in_scene(r#"materials: {"paint": Mirror()}, nodes: [(shape: Model(file: "a.gltf")), (shape: Model(file: "a.gltf"))]"#).unwrap();
    assert_eq!((world.summary().instances, world.summary().meshes, world.summary().textures), (6, 3, 0));
    let wrong = full_model().in_scene(r#"nodes: [(shape: Model(file: "a.gltf", clip: "Lift"))]"#);
    assert_message(&wrong.err().unwrap(), "a.ron:1:", "no clip `Lift`; it has `lift`, `stretch`");
}

#[test]
fn percent_encoded_uris_are_resolved() {
    let Model(mut json, bytes) = Model::new();
    json["buffers"] = json!([{"byteLength": 36, "uri": "my%20data.bin"}]);
    let text = format!("\u{feff}{json}");
    assert_eq!(load(&[("a.gltf", text.as_bytes()), ("my data.bin", &bytes)]).unwrap().0.summary().triangles, 1);
    assert_message(
        &load(&[("a.gltf", text.as_bytes())]).err().unwrap(),
        "a.gltf: buffer 0",
        "cannot find `my%20data.bin`",
    );
}

#[test]
fn errors_say_what_is_wrong_and_where() {
    for (pointer, value, message) in [
        ("/extensionsRequired", json!(["EXT_texture_avif"]), "needs the extension `EXT_texture_avif`"),
        ("/asset/version", json!("1.0"), "version \"1.0\""),
        ("/accessors/0/count", json!(4), "mesh 0: accessor 0: it runs past the end"),
        ("/accessors/0/count", json!(1u64 << 40), "far more data than the file holds"),
        ("/meshes/0/primitives/0/material", json!(7), "there is no material 7"),
        ("/nodes/0", json!({"mesh": 0, "children": [0]}), "node 0 is in the hierarchy twice"),
        ("/nodes/0", json!({"mesh": 0, "scale": [1e30, 1, 1]}), "node 0: "),
    ] {
        let mut model = Model::new();
        model.0["extensionsRequired"] = json!([]);
        *model.0.pointer_mut(pointer).unwrap() = value;
        assert_message(&model.load().err().unwrap(), "a.glb: ", message);
    }
    assert_message(&load(&[("a.gltf", SQUARE.as_bytes())]).err().unwrap(), "a.gltf:1:", "not valid glTF");
}

#[test]
fn mutated_models_never_panic() {
    assert!((5..550).contains(&fuzz("a.gltf", full_model().gltf(), &[])));
    assert!((5..550).contains(&fuzz("a.glb", full_model().glb(), &[])));
}

/// Random byte mutations rarely get past the parser, so this replaces each number in the JSON in turn.
#[test]
fn no_number_anywhere_causes_a_panic() {
    fn number_pointers(value: &Value, pointer: String) -> Vec<String> {
        match value {
            Value::Number(_) => vec![pointer],
            Value::Array(members) => members
                .iter()
                .enumerate()
                .flat_map(|(index, it)| number_pointers(it, format!("{pointer}/{index}")))
                .collect(),
            Value::Object(members) => {
                members.iter().flat_map(|(key, it)| number_pointers(it, format!("{pointer}/{key}"))).collect()
            }
            _ => Vec::new(),
        }
    }
    let Model(json, bytes) = full_model();
    let mut loaded = 0;
    for pointer in number_pointers(&json, String::new()) {
        for value in
            [json!(0), json!(1), json!(3), json!(-1), json!(u32::MAX), json!(u64::MAX), json!(1e38), json!(1e-40)]
        {
            let mut model = Model(json.clone(), bytes.clone());
            *model.0.pointer_mut(&pointer).unwrap() = value;
            if let Ok((mut world, _)) = model.load() {
                world.set_time(0.7);
                let _ = (world.commit(), world.view([1, 1]));
                loaded += 1;
            }
        }
    }
    assert!(loaded > 100);
}

#[test]
fn an_orthographic_camera_keeps_its_size_and_its_near_plane() {
    let mut model = Model::new();
    model.0["cameras"] =
        json!([{"type": "orthographic", "orthographic": {"xmag": 3, "ymag": 1.5, "znear": 0.5, "zfar": 9}}]);
    model.0["nodes"] = json!([{"mesh": 0}, {"camera": 0, "translation": [0, 0, 5]}]);
    model.0["scenes"][0]["nodes"] = json!([0, 1]);
    let (world, warnings) = model.load().unwrap();
    let view = world.view([1, 1]);
    assert_eq!((view.height_at(7.0), view.frustum.near, world.settings.size()), (3.0, 0.5, [1440, 720]));
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn a_variant_replaces_materials_and_an_unknown_one_lists_those_that_exist() {
    let mut model = Model::new();
    let blue = json!({"name": "blue", "pbrMetallicRoughness": {"baseColorFactor": [0, 0, 1, 1]}});
    model.0["materials"].as_array_mut().unwrap().push(blue);
    model.0["extensions"] = json!({"KHR_materials_variants": {"variants": [{"name": "Red"}, {"name": "Navy"}]}});
    model.0["meshes"][0]["primitives"][0]["extensions"] =
        json!({"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [1]}]}});
    let color = |variant: &str| {
        let (mut world, _) =
            model.in_scene(&format!(r#"nodes: [(shape: Model(file: "a.gltf", variant: "{variant}"))]"#))?;
        Ok::<_, String>(first_material(&mut world).bsdf.as_principled().unwrap().color.z)
    };
    assert_eq!([color("Red"), color("Navy")], [Ok(0.0), Ok(1.0)]);
    let error = color("Green").unwrap_err();
    assert!(error.contains("a.ron:1") && error.contains("Navy"), "{error}");
    let adjusted = r#"materials: {"blue": Adjusted(coat: 1)}, nodes: [(shape: Model(file: "a.gltf"))]"#;
    assert!(model.in_scene(adjusted).unwrap().1.is_empty());
}

#[test]
fn a_specular_glossiness_metal_stays_a_mirror_of_its_colour() {
    let with_extensions = |extensions: Value| {
        let mut model = Model::new();
        model.0["materials"][0] = json!({"pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1], "metallicFactor": 0}, "extensions": extensions});
        first_material(&mut model.load().unwrap().0).bsdf.albedo()
    };
    let gold = [1.0, 0.75, 0.25];
    for extensions in [
        json!({"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [0, 0, 0, 1], "specularFactor": gold}}),
        json!({"KHR_materials_ior": {"ior": 1000}, "KHR_materials_specular": {"specularColorFactor": gold}}),
        json!({"KHR_materials_ior": {"ior": 0}, "KHR_materials_specular": {"specularColorFactor": gold}}),
    ] {
        let albedo = with_extensions(extensions.clone());
        assert!((0..3).all(|channel| (albedo[channel] - gold[channel]).abs() < 0.01), "{extensions}: {albedo}");
    }
}

#[test]
fn a_model_on_its_own_is_seen_whatever_its_cameras_and_its_first_pose() {
    let open = |model: &Model| load(&[("a.gltf", model.gltf().as_bytes())]).unwrap();
    let mut model = Model::new();
    model.0["cameras"] = json!([{"type": "perspective", "perspective": {"yfov": 0.5, "znear": 0.1}}]);
    for (second_camera, sees_it) in [([0.0, 0.0, 5.0], true), ([0.0, 3.0, 5.0], false)] {
        model.0["nodes"] =
            json!([{"mesh": 0}, {"camera": 0, "translation": [0, 0, -5]}, {"camera": 0, "translation": second_camera}]);
        model.0["scenes"][0]["nodes"] = json!([0, 1, 2]);
        let (world, _) = open(&model);
        let view = world.view([4, 3]);
        assert_eq!(view.position.as_slice() == second_camera, sees_it);
        assert!(world.has_anything_in(&view, [4, 3]));
    }

    let mut model = Model::new();
    model.0["nodes"][0]["translation"] = json!([500, 0, 0]);
    model.animate("grow", 0, "scale", "LINEAR", &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    let (mut world, warnings) = open(&model);
    assert_message(&warnings.concat(), "a.gltf", "nothing is in view at first");
    world.set_time(1.0);
    let view = world.view([4, 3]);
    assert!(world.has_anything_in(&view, [4, 3]));
    assert!(view.position.z > 1.0, "it is framed at its full size");
}
