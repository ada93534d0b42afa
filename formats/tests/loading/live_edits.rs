//! An edit that is applied to a loaded world must give the world that loading the edited text gives.

use base64::Engine;
use fastrand::Rng;
use serde_json::json;
use std::fs;
use std::sync::Arc;
use tandem_formats::document::{DocPath, SceneText, format_numbers};
use tandem_formats::{AssetCache, Diagnostic, LoadOptions, NeedsReload, apply_edit};
use tandem_tiles::Snapshot;
use tandem_world::World;
use tandem_world::description::ParamType;
use tandem_world::description::{Kind, MaterialKind, Param, SkyKind};
use tempfile::TempDir;

const SCENE: &str = r#"Scene(
    camera: (position: (0, 2, 9), look_at: (0, 0, 0)), // Head on.
    sky: Uniform(color: (1, 1, 1)),
    textures: {"dents": Turbulence(relief: 0.3)},
    materials: {
        "plain": Diffuse(),
        "tiled": Principled(texture: "tiles.png", bump_texture: "dents", roughness_texture: "broken.png"),
        "gold": Metal(name: Gold),
    },
    nodes: [
        (shape: Quad(), material: "plain", children: [
            (shape: Sphere(), material: "gold", lights: [Point(position: (0, 2, 0), intensity: (1, 1, 1))]),
            (shape: Quad(), material: "tiled", scatter: [(shape: Quad(), material: "plain", count: 5)]),
        ]),
        (shape: Mesh(file: "a.obj")),
        (shape: Model(file: "a.gltf"), children: [(shape: Box())]),
        (shape: Box(), spin: (0, 9, 0)),
    ],
    lights: [
        Spot(position: (0, 5, 0), direction: (0, -1, 0), intensity: (9, 9, 9), profile: "tiles.png"),
        Sun(direction: (1, -1, 0), irradiance: (1, 1, 1)),
    ],
)
"#;

fn write_assets(folder: &TempDir) {
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let tiles = image::RgbImage::from_fn(8, 4, |x, y| image::Rgb([if x + y == 3 { 255 } else { 40 }; 3]));
    tiles.save(folder.path().join("tiles.png")).unwrap();
    write("broken.png", b"not an image");
    let flat_normals = image::RgbImage::from_pixel(2, 2, image::Rgb([128, 128, 255]));
    flat_normals.save(folder.path().join("normals.png")).unwrap();
    write("a.obj", b"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl paint\nf 1/1 2/1 3/1");
    write("a.mtl", b"newmtl paint\nKd 1 1 1\nmap_Kd broken.png\nbump normals.png");

    let positions = Vec::from_iter([0f32, 0., 0., 1., 0., 0., 0., 1., 0.].into_iter().flat_map(f32::to_le_bytes));
    let uri = format!("data:;base64,{}", base64::engine::general_purpose::STANDARD.encode(positions));
    let model = json!({
        "asset": {"version": "2.0"},
        "extensions": {"KHR_lights_punctual": {"lights": [{"type": "point"}]}},
        "scenes": [{"nodes": [0]}],
        "nodes": [
            {"name": "body", "mesh": 0, "translation": [1, 2, 3], "children": [1, 2]},
            {"name": "lamp", "scale": [2, 2, 2], "extensions": {"KHR_lights_punctual": {"light": 0}}},
            {"name": "eye", "camera": 0},
        ],
        "cameras": [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"name": "hull"}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": uri, "byteLength": 36}],
    });
    write("a.gltf", model.to_string().as_bytes());
}

/// A text and its world, kept in step as the window keeps them.
struct Editor {
    folder: TempDir,
    cache: Arc<AssetCache>,
    /// For the loads that the world is compared with. It saves computing the same sky again.
    reference_cache: Arc<AssetCache>,
    text: SceneText,
    world: World,
    warnings: Vec<String>,
}

/// Returns the world and the warnings, without their lines.
fn load(folder: &TempDir, text: &str, cache: &Arc<AssetCache>) -> Result<(World, Vec<String>), Diagnostic> {
    let options = LoadOptions { cache: cache.clone(), ..LoadOptions::default() };
    let mut warnings = Vec::new();
    let world = tandem_formats::parse(&folder.path().join("a.ron"), text, &options, &mut warnings)?;
    Ok((world, warnings.into_iter().map(|warning| warning.message).collect()))
}

impl Editor {
    fn open(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write_assets(&folder);
        let cache = Arc::new(AssetCache::retaining());
        let (mut world, warnings) = load(&folder, text, &cache).unwrap();
        world.commit();
        world.view([4, 3]);
        let reference_cache = Arc::new(AssetCache::retaining());
        Self { folder, cache, reference_cache, text: SceneText::new(text), world, warnings }
    }

    fn apply_changes(&mut self) -> Result<(), NeedsReload> {
        for path in self.text.take_changes().paths {
            apply_edit(&mut self.world, &self.text, &path, &self.cache)?;
        }
        Ok(())
    }

    fn set(&mut self, path: &DocPath, value: &str) -> Result<(), NeedsReload> {
        self.text.set(path, value).unwrap();
        self.text.end_step();
        self.apply_changes()
    }

    fn load_afresh(&self) -> Result<(World, Vec<String>), Diagnostic> {
        load(&self.folder, self.text.as_str(), &self.reference_cache)
    }

    #[track_caller]
    fn assert_matches_a_fresh_load(&mut self) {
        let text = self.text.as_str();
        let (mut fresh, warnings) = self.load_afresh().unwrap_or_else(|error| panic!("{error} in {text}"));
        assert_eq!(self.warnings, warnings, "{text}");
        assert_eq!(self.world.settings, fresh.settings, "{text}");
        assert_eq!(self.world.view([4, 3]), fresh.view([4, 3]), "{text}");
        assert_eq!(Vec::from_iter(self.world.bookmarks()), Vec::from_iter(fresh.bookmarks()), "{text}");
        assert_eq!(differences(&self.world.commit(), &fresh.commit()), [""; 0], "{text}");
    }
}

/// The names of the parts of two snapshots that differ.
fn differences(a: &Snapshot, b: &Snapshot) -> Vec<&'static str> {
    // A sky that no longer needs a texture leaves an empty slot at the end.
    let texels = |snapshot: &Snapshot| {
        let mut all = Vec::from_iter(snapshot.textures.iter().map(|texture| texture.words.clone()));
        all.pop_if(|last| last.is_empty());
        all
    };
    let lights = |snapshot: &Snapshot| Vec::from_iter(snapshot.lights.all.iter().map(|light| light.0));
    let triangles = |snapshot: &Snapshot| {
        let all = snapshot.meshes.iter().flat_map(|mesh| mesh.triangles.iter());
        Vec::from_iter(all.map(|triangle| (triangle.vertices, triangle.material)))
    };
    let comparisons = [
        ("instances", a.instances == b.instances),
        ("TLAS", a.tlas.wide().bounds() == b.tlas.wide().bounds()),
        ("planes", a.planes == b.planes),
        ("meshes", triangles(a) == triangles(b)),
        ("materials", a.materials == b.materials),
        ("textures", texels(a) == texels(b)),
        ("lights", lights(a) == lights(b)),
        ("light distribution", a.lights.cdf == b.lights.cdf && a.lights.tree_slots == b.lights.tree_slots),
        ("sky", a.sky == b.sky && a.sky_cdf == b.sky_cdf),
    ];
    comparisons.into_iter().filter(|(_, is_same)| !is_same).map(|(name, _)| name).collect()
}

fn random_numbers(rng: &mut Rng, count: usize) -> String {
    format_numbers(&Vec::from_iter((0..count).map(|_| 0.05 + 0.9 * rng.f64())))
}

fn random_value(rng: &mut Rng, param: &Param) -> String {
    match param.param_type {
        ParamType::Switch => rng.bool().to_string(),
        _ if param.range.is_integer() => rng.u8(..9).to_string(),
        _ if param.range.min >= 1.0 => (param.range.min + rng.f64()).to_string(),
        numeric => random_numbers(rng, numeric.components()),
    }
}

fn random_placement(rng: &mut Rng, item: &DocPath) -> (DocPath, String) {
    match rng.choice(["position", "rotation", "scale", "visible"]).unwrap() {
        "visible" => (item.field("visible"), (rng.u8(..4) > 0).to_string()),
        field => (item.field(field), random_numbers(rng, 3)),
    }
}

fn random_material_edit(rng: &mut Rng, text: &SceneText) -> (DocPath, String) {
    let name = rng.choice(["plain", "tiled", "gold", "paint", "hull"]).unwrap();
    let path = DocPath::of("materials").key(name);
    let Some(material) = text.get(&path) else { return (path, "Adjusted()".into()) };
    if name == "plain" && rng.bool() {
        let kinds = ["Principled()", "Glass()", "ThinGlass()", "Metal(name: Iron)", "Emissive(radiance: (1, 2, 3))"];
        return (path, rng.choice(kinds).unwrap().into());
    }
    let kind = MaterialKind::ALL.into_iter().find(|kind| kind.name() == material.variant());
    let params = kind.unwrap_or(MaterialKind::Principled).slots().filter(|slot| slot.has_field).map(|slot| slot.param);
    // A named metal takes no optical constants.
    let is_allowed = |param: &Param| !["eta", "k"].contains(&param.name);
    let param = rng.choice(Vec::from_iter(params.filter(is_allowed))).unwrap();
    (path.field(param.name), random_value(rng, &param))
}

fn random_sky_edit(rng: &mut Rng, text: &SceneText) -> (DocPath, String) {
    let path = DocPath::of("sky");
    let variant = text.get(&path).unwrap().variant();
    if variant != "Image" && rng.u8(..3) == 0 {
        let skies = ["Uniform(color: (1, 0, 0))", "Gradient(zenith: (0, 0, 9), horizon: (1, 1, 1))", "Daylight()"];
        return (path, rng.choice(skies).unwrap().into());
    }
    let param = rng.choice(SkyKind::ALL.iter().find(|kind| kind.name() == variant).unwrap().params()).unwrap();
    (path.field(param.name), random_value(rng, param))
}

fn random_edit(rng: &mut Rng, text: &SceneText) -> (DocPath, String) {
    let nodes = DocPath::of("nodes");
    let child = |parent, index| nodes.item(parent).field("children").item(index);
    let part = |name| nodes.item(2).field("shape").field("parts").key(name);
    let light = |index| DocPath::of("lights").item(index);
    match rng.u8(..12) {
        0..3 => {
            let items = [nodes.item(0), nodes.item(1), nodes.item(2), child(0, 0), child(0, 1), child(2, 0)];
            let item = rng.choice(&items).unwrap();
            random_placement(rng, item)
        }
        3 => {
            let item = part(rng.choice(["body", "lamp", "eye"]).unwrap());
            random_placement(rng, &item)
        }
        4..7 => random_material_edit(rng, text),
        7 => random_sky_edit(rng, text),
        8 => {
            let fields = [
                light(0).field("direction"),
                light(0).field("intensity"),
                light(1).field("irradiance"),
                child(0, 0).field("lights").item(0).field("position"),
                part("lamp").field("intensity"),
            ];
            (rng.choice(fields).unwrap(), random_numbers(rng, 3))
        }
        9 => {
            let field = rng.choice(["fov", "aperture", "focus_distance"]).unwrap();
            (DocPath::of("camera").field(field), random_numbers(rng, 1))
        }
        10 => {
            let view = format!("(position: {}, look_at: (0, 0, 0))", random_numbers(rng, 3));
            (DocPath::of("bookmarks").key(&rng.u8(..3).to_string()), view)
        }
        _ => match rng.u8(..4) {
            0 => (DocPath::of("film").field("exposure"), random_numbers(rng, 1)),
            1 => (DocPath::of("film").field("tone"), rng.choice(["Agx", "Srgb"]).unwrap().into()),
            2 => (DocPath::of("render").field("bounces"), rng.u8(..).to_string()),
            _ => (DocPath::of("render").field("mode"), rng.choice(["Whitted", "Occlusion()"]).unwrap().into()),
        },
    }
}

#[test]
fn random_edits_with_undo_and_redo_match_a_fresh_load() {
    let with_image_sky = SCENE.replace("Uniform(color: (1, 1, 1))", r#"Image(file: "tiles.png")"#);
    let with_model_camera = with_image_sky.replace("camera: (position: (0, 2, 9), look_at: (0, 0, 0)),", "");
    for (seed, scene) in [(1, SCENE), (2, &with_model_camera)] {
        let mut rng = Rng::with_seed(seed);
        let mut editor = Editor::open(scene);
        for _ in 0..150 {
            match rng.u8(..8) {
                0 => editor.text.undo(),
                1 => editor.text.redo(),
                _ => {
                    let (path, value) = random_edit(&mut rng, &editor.text);
                    editor.text.set(&path, &value).unwrap();
                    editor.text.end_step();
                }
            }
            assert_eq!(editor.apply_changes(), Ok(()), "{}", editor.text.as_str());
            editor.assert_matches_a_fresh_load();
        }
        while editor.text.can_undo() {
            editor.text.undo();
        }
        assert_eq!(editor.text.as_str(), scene);
        assert_eq!(editor.apply_changes(), Ok(()));
        editor.assert_matches_a_fresh_load();
    }
}

#[test]
fn every_value_of_a_daylight_sky_is_applied() {
    let mut editor = Editor::open("Scene(sky: Daylight())");
    for param in SkyKind::Daylight.params() {
        let value = format_numbers(&vec![0.7; param.param_type.components()]);
        assert_eq!(editor.set(&DocPath::of("sky").field(param.name), &value), Ok(()));
        editor.assert_matches_a_fresh_load();
    }
}

#[test]
fn a_scene_with_no_camera_is_framed_again() {
    let mut editor = Editor::open("Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Box()), (shape: Box())])");
    assert_eq!(editor.set(&DocPath::of("nodes").item(1).field("position"), "(9, 0, 0)"), Ok(()));
    editor.assert_matches_a_fresh_load();
}

#[test]
fn an_edit_that_is_an_error_leaves_the_world_alone_for_a_reload_to_report() {
    let node = DocPath::of("nodes").item(0);
    for (path, value, message) in [
        (node.field("scale"), "(1e10, 1, 1)", "scaled past the limits"),
        (node.field("scale"), "(0, 1, 1)", "a scale other than 0"),
        (node.field("position"), "(1e13, 0, 0)", "past the limit"),
        (DocPath::of("materials").key("gold").field("roughness"), "2", "a roughness from 0 to 1"),
        (DocPath::of("materials").key("gold").field("eta"), "(1, 1, 1)", "either a `name`"),
        (DocPath::of("lights").item(0).field("inner"), "80", "wider than its `outer`"),
        (DocPath::of("camera").field("position"), "(0, 0, 0)", "the same as its `position`"),
        (DocPath::of("film").field("exposure"), "99", "60 stops"),
    ] {
        let mut editor = Editor::open(SCENE);
        assert_eq!(editor.set(&path, value), Err(NeedsReload), "{path:?}");
        let error = editor.load_afresh().err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
        editor.text.undo();
        editor.assert_matches_a_fresh_load();
    }
}

#[test]
fn emitters_past_the_memory_budget_are_left_for_a_reload_to_report() {
    let scene = r#"Scene(sky: Uniform(color: (1, 1, 1)), materials: {"m": Diffuse()},
        nodes: [(shape: Quad(), scatter: [(shape: Quad(cells: (300, 300)), material: "m", count: 100)])])"#;
    let options =
        LoadOptions { cache: Arc::new(AssetCache::retaining()), memory_limit: Some(1 << 28), ..Default::default() };
    let load = |text: &str| tandem_formats::parse("a.ron".as_ref(), text, &options, &mut Vec::new());
    let mut text = SceneText::new(scene);
    let mut world = load(text.as_str()).unwrap();
    let emission = DocPath::of("materials").key("m").field("emission");
    text.set(&emission, "(1, 1, 1)").unwrap();
    assert_eq!(apply_edit(&mut world, &text, &emission, &options.cache), Err(NeedsReload));
    assert!(!world.has_emitters());
    assert!(load(text.as_str()).err().unwrap().message.contains("these emissive triangles"));
}

#[test]
fn edits_that_change_the_structure_or_the_warnings_need_a_reload() {
    let nodes = DocPath::of("nodes");
    let material = |name| DocPath::of("materials").key(name);
    let mosaic = SCENE.replace("(shape: Box(), spin", r#"(shape: Mosaic(file: "tiles.png"), material: "plain", spin"#);
    let landscape = SCENE.replace("(shape: Box(), spin", r#"(shape: Landscape(depth: 2), material: "plain", spin"#);
    for (scene, path, value) in [
        (SCENE, nodes.item(3).field("position"), "(1, 0, 0)"),
        (SCENE, nodes.item(4), "(shape: Box())"),
        (SCENE, nodes.item(0).field("material"), "\"gold\""),
        (SCENE, material("new"), "Diffuse()"),
        (SCENE, material("unused"), "Adjusted()"),
        (SCENE, material("paint"), "Mirror()"),
        (SCENE, material("plain").field("texture"), "\"tiles.png\""),
        (SCENE, material("plain").field("color"), "(2, 2, 2)"),
        (SCENE, DocPath::of("lights").item(2), "Point(position: (0, 0, 0), intensity: (1, 1, 1))"),
        (SCENE, DocPath::of("sky"), "Image(file: \"tiles.png\")"),
        (SCENE, DocPath::of("render").field("relief"), "false"),
        (&mosaic, material("plain"), "Mirror()"),
        (&landscape, material("plain"), "Glass()"),
    ] {
        assert_eq!(Editor::open(scene).set(&path, value), Err(NeedsReload), "{path:?}");
    }
}
