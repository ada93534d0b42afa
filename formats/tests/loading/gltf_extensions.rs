//! Tests of compressed glTF, and of what textures, vertices and nodes may have beyond the basics.

use crate::common::*;
use crate::gltf::Model;
use base64::Engine;
use serde_json::json;
use tandem_kernels::material::{Input, Material};
use tandem_kernels::texture::TextureMap;
use tandem_world::math::vec3;

/// A grid of 4 by 4 squares with heights up to 1, as `gltfpack -cc` and `gltf-transform draco` write it.
const COMPRESSED: [&[u8]; 2] = [include_bytes!("../data/meshopt.glb"), include_bytes!("../data/draco.glb")];

fn textured_model() -> Model {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbaImage::from_pixel(4, 4, [128, 128, 255, 200].into())
        .write_to(&mut png, image::ImageFormat::Png)
        .unwrap();
    let mut model = Model::new();
    let data = base64::prelude::BASE64_STANDARD.encode(png.into_inner());
    model.0["images"] = json!([{"uri": format!("data:image/png;base64,{data}")}]);
    model.0["textures"] = json!([{"source": 0}]);
    model
}

fn set_attribute(model: &mut Model, name: &str, kind: &str, numbers: &[f32]) {
    let accessor = model.add_accessor(kind, numbers);
    model.0["meshes"][0]["primitives"][0]["attributes"][name] = accessor.into();
}

#[test]
fn compressed_meshes_are_decoded() {
    for bytes in COMPRESSED {
        let (mut world, warnings) = load(&[("a.glb", bytes)]).unwrap();
        let summary = world.summary();
        assert_eq!((summary.triangles, warnings.len()), (32, 0));
        assert!((vec3(4.0, 4.0, 1.0) - nalgebra::Vector3::from(summary.bounds.max)).amax() < 0.01);
        assert!(world.commit().meshes[0].vertices.iter().all(|it| (it.normal - vec3(0.0, 0.6, 0.8)).amax() < 0.02));
    }
}

#[test]
fn mutated_compressed_meshes_never_panic() {
    for bytes in COMPRESSED {
        assert!((5..600).contains(&fuzz("a.glb", bytes, &[])));
    }
}

#[test]
fn a_compressed_view_that_claims_to_be_vast_is_refused() {
    let mut model = Model::new();
    let view = json!({"buffer": 0, "byteLength": 36, "byteStride": 12, "mode": "ATTRIBUTES", "count": 1u64 << 40});
    model.0["bufferViews"][0]["extensions"] = json!({"EXT_meshopt_compression": view});
    assert_message(&model.load().err().unwrap(), "a.glb", "far more data than the file holds");
}

#[test]
fn each_texture_has_its_own_uv_set_transform_and_filter() {
    let mut model = textured_model();
    for set in 0..4 {
        set_attribute(&mut model, &format!("TEXCOORD_{set}"), "VEC2", &[set as f32, 0.0].repeat(3));
    }
    model.0["samplers"] = json!([{"magFilter": 9728}]);
    model.0["textures"] = json!([{"source": 0}, {"extensions": {"EXT_texture_webp": {"source": 0}}, "sampler": 0}]);
    let turned = json!({"KHR_texture_transform": {"rotation": std::f32::consts::FRAC_PI_2, "scale": [1, 0.5]}});
    model.0["materials"] = json!([{
        "pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "texCoord": 2}, "metallicRoughnessTexture": {"index": 1}},
        "normalTexture": {"index": 0, "texCoord": 3, "extensions": turned},
    }]);
    let (mut world, warnings) = model.load().unwrap();
    assert_eq!(warnings, [""; 0]);
    let snapshot = world.commit();
    let maps =
        [Input::Color, Input::Roughness, Input::Normal].map(|input| snapshot.materials.last().unwrap().map(input));
    assert_eq!(maps.map(|map| world.meshes[0].geometry().uv(map.projection.into(), 0)[0]), [2.0, 0.0, 3.0]);
    assert_eq!(maps.map(|map| map.sampler), [0, TextureMap::NEAREST, 0]);
    // glTF's (0.1, 0.6) turns to (0.3, -0.1): column 1 of row 3.
    assert_eq!(maps[2].texel_at([0.1, 0.4], [4, 4]), 13);
}

#[test]
fn tangents_are_stored_ones_or_else_follow_the_uvs() {
    let mut model = textured_model();
    model.0["materials"] = json!([{"normalTexture": {"index": 0}}]);
    set_attribute(&mut model, "NORMAL", "VEC3", &[0.0, 0.0, 1.0].repeat(3));
    set_attribute(&mut model, "TEXCOORD_0", "VEC2", &[0.0, 1.0, 1.0, 1.0, 0.0, 0.0]);
    let frame = |model: &Model| {
        let mesh = model.load().unwrap().0.meshes[0].geometry();
        (mesh.tangents[0].at_corners(mesh.vertices.first_chunk().unwrap())[0], mesh.tangents[0].handedness)
    };
    assert_eq!(frame(&model), (vec3(1.0, 0.0, 0.0), 1.0));
    set_attribute(&mut model, "TANGENT", "VEC4", &[0.0, 1.0, 0.0, -1.0].repeat(3));
    assert_eq!(frame(&model), (vec3(0.0, 1.0, 0.0), -1.0));
}

#[test]
fn vertex_alpha_follows_the_alpha_mode() {
    let mut model = Model::new();
    set_attribute(&mut model, "COLOR_0", "VEC4", &[1.0, 0.0, 0.0, 0.25].repeat(3));
    for (mode, expected) in [("OPAQUE", (false, 0.0)), ("BLEND", (true, 0.0)), ("MASK", (true, 0.5))] {
        model.0["materials"][0]["alphaMode"] = mode.into();
        let snapshot = model.load().unwrap().0.commit();
        let material = snapshot.materials.last().unwrap();
        assert_eq!((material.has_flag(Material::VERTEX_ALPHA), material.alpha_cutoff), expected);
        assert_eq!(snapshot.meshes[0].alphas.first(), expected.0.then_some(&0.25));
    }
}

#[test]
fn animation_pointers_move_and_hide_nodes() {
    let mut model = Model::new();
    model.0["scenes"] = json!([{}, {"nodes": [0]}]);
    model.animate("move", 0, "", "LINEAR", &[0.0, 0.0, 0.0, 4.0, 0.0, 0.0]);
    model.animate("hide", 0, "", "LINEAR", &[0.0, 1.0]);
    model.animate("glow", 0, "", "LINEAR", &[0.0, 1.0]);
    let pointers =
        ["/nodes/0/translation", "/nodes/0/extensions/KHR_node_visibility/visible", "/materials/0/alphaCutoff"];
    for (clip, pointer) in pointers.into_iter().enumerate() {
        let target = json!({"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}});
        model.0["animations"][clip]["channels"][0]["target"] = target;
    }
    let (mut world, warnings) = model.load().unwrap();
    assert_message(&warnings.concat(), "a.glb", "clip `glow` animates `/materials/0/alphaCutoff`");
    assert_eq!(world.summary().triangles, 0);

    model.0["animations"].as_array_mut().unwrap().truncate(1);
    world = model.load().unwrap().0;
    world.set_time(1.0);
    assert_eq!(world.summary().bounds.min[0], 2.0);
}

#[test]
fn a_node_keeps_its_map_coordinates() {
    let mut model = Model::new();
    model.0["nodes"][0]["translation"] = json!([500_000.01, 0, 5_400_000.1]);
    let (world, _) = model.load().unwrap();
    let corner = nalgebra::Vector3::from(world.summary_around(world.home()).bounds.min).cast() + world.home();
    assert!((corner - nalgebra::Vector3::new(500_000.01, 0.0, 5_400_000.1)).amax() < 1e-6, "{corner}");
}

#[test]
fn a_zero_scale_flattens_or_hides_a_shape() {
    for (scale, triangles) in [([1.0, 1.0, 1e-12], 1), ([1.0, 0.0, 1.0], 0), ([1e-12; 3], 0)] {
        let mut model = Model::new();
        model.0["nodes"] = json!([{"mesh": 0, "scale": scale}, {"mesh": 0}]);
        model.0["scenes"][0]["nodes"] = json!([0, 1]);
        assert_eq!(model.load().unwrap().0.summary().triangles, 1 + triangles, "{scale:?}");
    }
}

#[test]
fn a_model_gets_daylight_or_a_lower_exposure_by_the_light_that_it_has() {
    for (intensity, has_daylight, exposure) in [(0.01, true, None), (3.0, false, None), (3000.0, false, Some(-10.0))] {
        let mut model = Model::new();
        model.0["extensions"] =
            json!({"KHR_lights_punctual": {"lights": [{"type": "directional", "intensity": intensity}]}});
        model.0["nodes"][0]["extensions"] = json!({"KHR_lights_punctual": {"light": 0}});
        let (mut world, _) = model.load().unwrap();
        let suns = world.commit().lights.all.iter().filter(|light| light.0.nominal_radiance().is_infinite()).count();
        assert_eq!((suns == 2, world.settings.exposure), (has_daylight, exposure), "{intensity}");
    }
}

#[test]
fn a_scene_material_that_matches_nothing_gets_a_warning() {
    let scene = r#"materials: {"paint": Mirror(), "floor": Diffuse(),
        "piant": Mirror()}, nodes: [(shape: Model(file: "a.gltf")), (shape: Plane, material: "floor")]"#;
    let (_, warnings) = Model::new().in_scene(scene).unwrap();
    assert_eq!(warnings.len(), 1);
    assert_message(
        &warnings[0],
        "a.ron:2:",
        "material `piant`, and no model has one of that name; did you mean `paint`?",
    );
}
