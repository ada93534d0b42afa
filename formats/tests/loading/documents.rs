//! Tests of editing a scene file's text and reloading it.

use std::fs;
use std::sync::Arc;
use tandem_formats::document::*;
use tandem_formats::{AssetCache, LoadOptions};
use tandem_world::World;

const SCENE: &str = r#"// A scene.
Scene(
    sky: Some(Uniform(color: (1, 1.0, 1e0))), // Bright.
    film: None,
    materials: {
        "a, \"b\"": Glass(),  /* Why not. */
    },
    nodes: [
        (shape: Sphere(), position: (0, /* up */ 1, 0)), // The ball.
        (
            shape: Plane // No comma.
        ),
    ],
)
"#;

#[test]
fn an_edit_changes_one_value_and_nothing_else() {
    let nodes = DocPath::of("nodes");
    let glass = DocPath::of("materials").key("a, \"b\"");
    for (doc_path, value, old, new) in [
        (nodes.item(0).field("position"), "(1, 2, 3)", "(0, /* up */ 1, 0)", "(1, 2, 3)"),
        (nodes.item(0).field("visible"), "false", "1, 0))", "1, 0), visible: false)"),
        (nodes.item(1).field("visible"), "false", "Plane ", "Plane, visible: false "),
        (glass.field("ior"), "2", "Glass()", "Glass(ior: 2)"),
        (DocPath::of("materials").key("c"), "Mirror()", "*/\n    },", "*/\n        \"c\": Mirror(),\n    },"),
        (DocPath::of("sky").field("color"), "(2, 2, 2)", "(1, 1.0, 1e0)", "(2, 2, 2)"),
        (DocPath::of("film").field("glow"), "0.1", "None", "(glow: 0.1)"),
        (DocPath::of("render").field("spp"), "4", "],\n)", "],\n    render: (spp: 4),\n)"),
        (
            DocPath::of("lights").item(0),
            "Sun(direction: (1, 1, 1), irradiance: (1, 1, 1))",
            "],\n)",
            "],\n    lights: [\n        Sun(direction: (1, 1, 1), irradiance: (1, 1, 1)),\n    ],\n)",
        ),
    ] {
        let mut text = SceneText::new(SCENE);
        text.set(&doc_path, value).unwrap();
        assert_eq!(text.as_str(), SCENE.replace(old, new));
        assert_eq!(text.get(&doc_path).map(Element::text), Some(value));
        tandem_formats::parse("a.ron".as_ref(), text.as_str(), &Default::default(), &mut Vec::new()).unwrap();
        text.undo();
        assert_eq!(text.as_str(), SCENE);
    }
    let text = SceneText::new(SCENE);
    assert_eq!(text.get(&nodes.item(0).field("position")).and_then(Element::numbers), Some(vec![0.0, 1.0, 0.0]));
    assert!(text.get(&DocPath::of("film")).is_none());
    assert_eq!(SceneText::new("Scene(").set(&nodes, "[]"), None);
}

/// The name and the text of every value, depth first.
fn all_values(element: Element<'_>) -> Vec<(&str, &str)> {
    [(element.name(), element.text())].into_iter().chain(element.members().flat_map(all_values)).collect()
}

#[track_caller]
fn assert_index_is_current(text: &SceneText) {
    let fresh = SceneText::new(text.as_str());
    assert_eq!(text.root().map(all_values), fresh.root().map(all_values));
}

#[test]
fn the_index_follows_any_replacement_even_through_malformed_texts() {
    const PIECES: [&str; 12] = ["", "é", "1", "(", ")", "), (", ", ", "\"", "//", "/*", "\n", "a: [2]"];
    let mut rng = fastrand::Rng::with_seed(6);
    let mut text = SceneText::new(SCENE);
    for _ in 0..3000 {
        let mut changed = SCENE.to_string();
        let start = rng.usize(..SCENE.len() - 4);
        changed.replace_range(start..start + rng.usize(..4), rng.choice(PIECES).unwrap());
        text.replace(&changed);
        assert_eq!(text.as_str(), changed);
        assert_index_is_current(&text);
        text.undo();
        assert_eq!(text.as_str(), SCENE);
        assert_index_is_current(&text);
    }
}

#[test]
fn random_edits_to_the_example_scenes_keep_every_comment_and_load() {
    let mut rng = fastrand::Rng::with_seed(4);
    for name in ["dusk", "carnival", "gallery/nested", "gallery/spots"] {
        let path = format!("../scenes/{name}.ron");
        let original = fs::read_to_string(&path).unwrap();
        let mut text = SceneText::new(&original);
        let mut steps = vec![original.clone()];
        for _ in 0..40 {
            let node = DocPath::of("nodes").item(rng.usize(..text.get(&DocPath::of("nodes")).unwrap().members().len()));
            let (doc_path, value) = match rng.u8(..3) {
                0 => (
                    node.field(["position", "rotation", "scale"][rng.usize(..3)]),
                    format_numbers(&[(); 3].map(|()| 0.5 + rng.f64())),
                ),
                1 => (DocPath::of("film").field("glow"), format_numbers(&[rng.f64()])),
                _ => (DocPath::of("materials").key(&rng.char(..).to_string()), "Diffuse()".into()),
            };
            text.set(&doc_path, &value).unwrap();
            assert_eq!(text.get(&doc_path).map(Element::text), Some(&*value));
            assert_index_is_current(&text);
            if rng.bool() {
                text.end_step();
                steps.push(text.as_str().into());
            }
        }
        steps.push(text.as_str().into());
        steps.dedup();
        for earlier in steps.iter().rev().skip(1) {
            text.undo();
            assert_eq!(text.as_str(), earlier);
        }
        assert!(!text.can_undo());
        for later in &steps[1..] {
            text.redo();
            assert_eq!(text.as_str(), later);
            assert_index_is_current(&text);
        }
        let text = text.as_str();
        let comments =
            |text: &str| Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once("//")?.1.to_string())));
        assert_eq!(comments(text), comments(&original));
        tandem_formats::parse(path.as_ref(), text, &Default::default(), &mut Vec::new()).unwrap();
    }
}

#[test]
fn a_file_keeps_its_encoding_and_its_line_endings() {
    let text = "Scene( // café\r\n)\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(order));

    for bytes in [
        text.into(),
        text.replace('\r', "").into(),
        format!("\u{feff}{text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(encode_like(&decode("a.ron".as_ref(), &bytes).unwrap(), &bytes), Ok(bytes));
    }
}

fn latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

#[test]
fn a_file_that_is_not_utf_8_loads_but_is_not_saved_over() {
    let bytes = latin_1("Scene( // café\n)");
    let text = decode("a.ron".as_ref(), &bytes).unwrap();
    assert_eq!(text, "Scene( // caf\u{fffd}\n)");
    assert!(encode_like(&text, &bytes).unwrap_err().contains("would be lost"));
}

#[test]
fn material_names_that_decode_alike_are_refused() {
    let load = |names: [&str; 2]| {
        let [first, second] = names;
        let obj = format!("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl {second}\nf 1 2 3");
        let mtl = format!("newmtl {first}\nKd 1 0 0\nnewmtl {second}\nKd 0 1 0");
        crate::common::load(&[("a.obj", &latin_1(&obj)), ("a.mtl", &latin_1(&mtl))])
    };
    let (mut world, warnings) = load(["weiß", "grün"]).unwrap();
    assert_eq!(world.commit().materials.last().unwrap().bsdf.albedo().y, 1.0);
    assert_eq!(warnings, [""; 0]);
    crate::common::assert_message(&load(["grön", "grün"]).err().unwrap(), "a.mtl:3: ", "not UTF-8");
}

#[test]
fn utf_16_needs_its_byte_order_mark() {
    let bytes = Vec::from_iter("Scene()".encode_utf16().flat_map(u16::to_le_bytes));
    let error = decode("a.ron".as_ref(), &bytes).unwrap_err().to_string();
    assert!(error.starts_with("a.ron:1: ") && error.contains("byte order mark"), "{error}");
}

#[test]
fn a_latin_1_name_finds_its_file_unless_two_would_fit() {
    let scene = latin_1(r#"Scene(nodes: [(shape: Mesh(file: "façade.obj"))])"#);
    let mesh = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3";
    let (world, _) = crate::common::load(&[("a.ron", &scene), ("façade.obj", mesh), ("facade.obj", b"")]).unwrap();
    assert_eq!(world.summary().triangles, 1);
    let ambiguous = crate::common::load(&[("a.ron", &scene), ("façade.obj", mesh), ("fañade.obj", mesh)]);
    assert!(ambiguous.err().unwrap().contains("cannot find the mesh"));
    let unrelated = crate::common::load(&[("a.ron", &scene), ("faççade.obj", mesh)]);
    assert!(unrelated.err().unwrap().contains("cannot find the mesh"));
}

#[test]
fn reloading_reads_and_builds_only_what_changed() {
    let folder = tempfile::tempdir().unwrap();
    let options = LoadOptions { cache: Arc::new(AssetCache::retaining()), ..LoadOptions::default() };
    let write = |name: &str, height: &str| {
        fs::write(folder.path().join(name), format!("v 0 0 0\nv 1 0 0\nv 0 {height} 0\nusemtl m\nf 1 2 3")).unwrap()
    };
    let load = |materials: &str, old: Option<&World>| {
        let text = format!(
            r#"Scene(materials: {{{materials}}}, nodes: [(shape: Mesh(file: "a.obj")), (shape: Mesh(file: "b.obj"))])"#
        );
        let mut world = tandem_formats::parse(&folder.path().join("a.ron"), &text, &options, &mut Vec::new()).unwrap();
        world.reuse_bvhs(old.map(World::bvh_cache).unwrap_or_default());
        (world.commit(), world)
    };
    write("a.obj", "1");
    write("b.obj", "1");
    let (first, world) = load(r#""m": Mirror()"#, None);
    write("b.obj", "2.5");
    assert!(tandem_formats::asset_cache::have_changed(&options.cache.files()));
    let (second, world) = load(r#""m": Glass()"#, Some(&world));
    assert!(Arc::ptr_eq(&first.meshes[0], &second.meshes[0]) && second.meshes[1].bvh.wide().bounds().max[1] >= 2.5);
    let (third, world) = load(r#""before": Mirror(), "m": Glass()"#, Some(&world));
    assert!(Arc::ptr_eq(&first.meshes[0].vertices, &third.meshes[0].vertices));
    assert_eq!(world.outline.materials[&third.meshes[0].triangles[0].material], "m");
    assert_eq!(tandem_formats::outline::doc_path_of_node(&world, 1), DocPath::of("nodes").item(1));
}

#[test]
fn a_field_is_keyed_if_any_key_has_it() {
    let node =
        "(scale: (2, 2, 2), animation: Some((keys: [(time: 0, rotation: None), (time: 1, position: (0, 1, 0))])))";
    let is_keyed = |text: &str, field| SceneText::new(text).root().unwrap().is_keyed(field);
    assert_eq!(["position", "rotation", "scale"].map(|field| is_keyed(node, field)), [true, false, false]);
    assert!(!is_keyed("(position: (0, 1, 0))", "position"));
}

#[test]
fn a_member_is_removed_with_its_comma_and_its_line() {
    let text = "Scene(\n    lights: [\n        A(a: 1),\n        B, // Stays.\n    ],\n    bookmarks: {\"1\": (), \"2\": ()},\n)";
    let without = |doc_path: DocPath| {
        let mut text = SceneText::new(text);
        text.remove(&doc_path).map(|()| text.as_str().to_string())
    };
    assert_eq!(without(DocPath::of("lights").item(0)).unwrap(), text.replace("        A(a: 1),\n", ""));
    assert_eq!(without(DocPath::of("lights").item(1)).unwrap(), text.replace("B, ", ""));
    assert_eq!(without(DocPath::of("bookmarks").key("1")).unwrap(), text.replace("\"1\": (), ", ""));
    assert_eq!(without(DocPath::of("bookmarks").key("2")).unwrap(), text.replace(", \"2\": ()", ""));
    assert_eq!(without(DocPath::of("lights").item(0).field("a")).unwrap(), text.replace("a: 1", ""));
    assert_eq!(without(DocPath::of("lights").item(2)), None);
}

#[test]
fn only_the_names_of_files_are_renamed() {
    let folder = tempfile::tempdir().unwrap();
    ["a", "b"].iter().for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
    let text = r#"Scene(sky: Cube(files: ["@a", "gone"]), film: (lut: Some("@b")), textures: {"b": Image(file: "@b")},
        materials: {"a": Diffuse(texture: "b", bump_texture: "@a")}, // "a"
        nodes: [(name: "a", material: "a", children: [(shape: Mesh(file: "@a"))])])"#;
    let rename = |file: &std::path::Path| Ok::<_, ()>(format!("../{}", file.file_name().unwrap().display()));
    let renamed = rename_files(&SceneText::new(text.replace('@', "")), &folder.path().join("s.ron"), rename);
    assert_eq!(renamed.unwrap(), text.replace('@', "../"));
}
