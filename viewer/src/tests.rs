//! Drives the app without a window, by the actions that its panels request.

use crate::actions::{Action, Command, SelectMode, ValueEdit};
use crate::app::App;
use crate::edits::{Addition, Delta, MaterialEntry, PATTERNS, TextureChoice, presets};
use crate::options::{Options, Setup};
use crate::selection::Item;
use egui::pos2;
use fastrand::Rng;
use nalgebra::{Unit, Vector3};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tandem_api::{Device, Frame, Loader, Scene, Still, internal};
use tandem_formats::edits::Studio;
use tandem_world::World;
use tandem_world::description::{Kind, LightKind, MaterialKind};
use tandem_world::settings::{Choice, Settings};

const SIZE: [u32; 2] = [32, 24];
/// Two parts that share a material. Each is a triangle that faces +Z, and they stand side by side.
const MODEL: &str = r#"{"asset": {"version": "2.0"}, "scenes": [{"nodes": [0, 1]}],
    "nodes": [{"name": "left", "mesh": 0, "translation": [-1, 0, 0]}, {"name": "right", "mesh": 0, "rotation": [0, 0.1, 0, 0.995]}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
    "materials": [{"name": "paint", "pbrMetallicRoughness": {"baseColorFactor": [0.7, 0.1, 0.1, 1], "metallicFactor": 0}}],
    "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "buffers": [{"byteLength": 36, "uri": "data:application/octet-stream;base64,AAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAgD8AAAAA"}]}"#;
const SCENE: &str = r#"// The top comment.
Scene(
    camera: (position: (0, 1, 5), look_at: (0, 0.5, 0)),
    sky: Uniform(color: (0.5, 0.5, 0.5)),
    nodes: [
        // The model's comment.
        (name: "model", shape: Model(file: "model.gltf")),
        (name: "ball", shape: Sphere(radius: 0.3), position: (1.5, 1, 0)), // The ball's comment.
        (name: "table", position: (0, 0, -1), rotation: (0, 30, 0), scale: (2, 2, 2), children: [
            (name: "top", shape: Box(size: (2, 0.1, 2))),
        ]),
    ],
)
"#;

/// A scene in a temporary folder, with the options that open it.
struct Fixture {
    folder: tempfile::TempDir,
    options: Options,
}

impl Fixture {
    fn new(scene: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("model.gltf"), MODEL).unwrap();
        std::fs::write(folder.path().join("scene.ron"), scene).unwrap();
        let setup = Setup {
            camera: None,
            settings: Settings {
                denoise: Some(false),
                caustics: Some(false),
                guiding: Some(false),
                ..Settings::default()
            },
            seed: 0,
            loader: Loader::new(),
            local_devices: "cpu".parse().ok(),
            remotes: Vec::new(),
            device_options: tandem_api::Options::new().threads(1),
            other_inputs: Vec::new(),
            state_folder: Some(folder.path().join("state")),
            release_free_memory: || {},
        };
        let options = Options {
            scene: Some(folder.path().join("scene.ron")),
            overrides: Default::default(),
            start_time: 0.0,
            target_fps: None,
            frame_samples: Some(1),
            max_samples: Some(1),
            max_time: None,
            still_denoiser: None,
            has_panels: true,
            ui_scale: None,
            has_terminal: true,
            catch_signals: || Ok(Default::default()),
            setup,
        };
        Self { folder, options }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn open(&self) -> App<'_> {
        let mut app = App::new(&self.options);
        app.viewport_size = SIZE;
        settle(&mut app);
        app
    }
}

/// Runs the event loop until every action has reached the world.
fn settle(app: &mut App) {
    loop {
        app.perform_queued();
        app.poll_world(Duration::from_millis(5)).unwrap();
        app.apply_edits();
        if app.submit_frames() {
            app.poll_image(Duration::from_millis(5)).unwrap();
        }
        if app.is_settled() {
            return;
        }
    }
}

fn perform(app: &mut App, action: impl Into<Action>) {
    app.request(action.into());
    settle(app);
    app.end_gesture();
}

fn world<'a>(app: &'a App) -> &'a World {
    &app.viewer.as_ref().unwrap().frame_controller.world
}

fn text(app: &App) -> String {
    app.editor.document.text().as_str().into()
}

fn node(app: &App, name: &str) -> u32 {
    world(app).outline.nodes.iter().position(|node| node.name == name).unwrap() as u32
}

fn select(app: &mut App, name: &str, mode: SelectMode) {
    perform(app, Action::Select(Item::Node(node(app, name)), mode));
}

fn render(scene: &mut Scene) -> Vec<[f32; 3]> {
    let frame = Frame::new(SIZE).samples(2).guiding(false).caustics(false);
    let picture = Still::new(frame).render(scene, tandem_api::Options::new().device(Device::Cpu).threads(1));
    picture.unwrap().radiance().unwrap().into()
}

fn render_displayed_world(app: &mut App) -> Vec<[f32; 3]> {
    let displayed = &mut app.viewer.as_mut().unwrap().frame_controller.world;
    let mut scene = Scene::new();
    std::mem::swap(internal::world_mut(&mut scene), displayed);
    let pixels = render(&mut scene);
    std::mem::swap(internal::world_mut(&mut scene), displayed);
    pixels
}

fn render_file(path: &Path, time: f64) -> Vec<[f32; 3]> {
    let mut scene = Scene::load(path).unwrap();
    scene.set_time(time).unwrap();
    render(&mut scene)
}

fn random_action(rng: &mut Rng, app: &App, fixture: &Fixture) -> Vec<Action> {
    let world = world(app);
    let nodes = (0..world.outline.nodes.len() as u32).map(Item::Node);
    let items = Vec::from_iter(nodes.chain((0..world.outline.lights.len() as u32).map(Item::Light)));
    let item = rng.choice(items);
    let point = pos2(rng.f32(), rng.f32());
    let vector = Vector3::from_fn(|_, _| rng.f64() - 0.5);
    let slots = Vec::from_iter(MaterialKind::Principled.slots().filter(|slot| slot.texture_field.is_some()).take(3));
    let action: Action = match rng.u32(..34) {
        0..=5 if let Some(item) = item => {
            Action::Select(item, if rng.u32(..4) == 0 { SelectMode::Toggle } else { SelectMode::Replace })
        }
        6 => Action::SelectAt(point, SelectMode::Replace),
        7 => Command::Add(rng.choice(Addition::shapes()).unwrap()).into(),
        8 => Command::Add(Addition::Light(*rng.choice(LightKind::ALL).unwrap())).into(),
        9 => Command::Add(if rng.bool() { Addition::Fog } else { Addition::Cloud }).into(),
        10 => Command::Import(fixture.path("model.gltf")).into(),
        11 => Command::Studio(rng.choice(Studio::NAMED).unwrap().1).into(),
        12 => Command::Turntable(2.0).into(),
        13 => Command::Duplicate.into(),
        14 => Command::Delete.into(),
        15 => Command::Group.into(),
        16 => Command::Reparent(item.and_then(Item::node)).into(),
        17 => Command::DropToFloor.into(),
        18 => Command::Rename(format!("a \"name\" // {}", rng.u8(..4))).into(),
        19 => ValueEdit::Transform(Delta::Move(vector)).into(),
        20 => ValueEdit::Transform(Delta::Turn(Unit::new_normalize(vector), 360.0 * rng.f64())).into(),
        21 => ValueEdit::Transform(Delta::Scale(Vector3::repeat(0.5 + rng.f64()))).into(),
        22 => if rng.bool() { Command::AimLightAt(point) } else { Command::PlaceHighlightAt(point) }.into(),
        23 => rng.choice([Command::KeySelection, Command::KeyCamera, Command::RemoveKeys]).unwrap().into(),
        24 => Action::Seek(f64::from(rng.u8(..4)) / 2.0),
        25 => {
            rng.choice([Command::NewMaterial, Command::MakeMaterialOwn, Command::RemoveUnusedMaterials]).unwrap().into()
        }
        26 if let Some(name) = rng.choice(world.outline.materials.values()) => {
            Command::AssignMaterial(name.clone()).into()
        }
        27 => Command::ApplyPreset(rng.choice(presets::all()).unwrap()).into(),
        28 => {
            let choices =
                [TextureChoice::Pattern(rng.choice(PATTERNS).unwrap()), TextureChoice::None, TextureChoice::Own];
            Command::SetTexture(rng.choice(slots).unwrap(), rng.choice(choices).unwrap()).into()
        }
        29 | 30 if let Some(entry) = MaterialEntry::of(&app.selection, app.editor.document.text(), world) => {
            let edit = (entry.path().field("opacity"), format!("{:.2}", rng.f32()));
            let edits = entry.missing_values(app.editor.document.text()).into_iter().chain([edit]);
            return edits.map(|(path, value)| ValueEdit::Set(path, value).into()).collect();
        }
        31 if let Some(item) = item => ValueEdit::Set(item.path(world).field("visible"), rng.bool().to_string()).into(),
        32 => Action::Undo,
        _ => Action::Redo,
    };
    vec![action]
}

#[test]
fn after_random_actions_the_saved_file_gives_the_displayed_picture_and_all_can_be_undone() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let fixture = Fixture::new(SCENE);
        let mut app = fixture.open();
        perform(&mut app, Action::Seek(0.0));
        for step in 0..60 {
            let actions = random_action(&mut rng, &app, &fixture);
            // These may name a field that the selected kind of material lacks, which its panel would not offer.
            let may_fail = actions.iter().any(|action| {
                matches!(
                    action,
                    Action::Value(ValueEdit::Set(..)) | Action::Command(Command::SetTexture(..)) | Action::Redo
                )
            });
            for action in actions {
                app.request(action);
            }
            settle(&mut app);
            app.end_gesture();
            if may_fail && app.editor.error.is_some() {
                perform(&mut app, Action::Undo);
            }
            assert_eq!(app.editor.error, None, "seed {seed}, step {step}:\n{}", text(&app));
            if step % 10 == 9 {
                // Saving reloads the scene, so it comes second.
                let displayed = render_displayed_world(&mut app);
                perform(&mut app, Action::Save);
                let saved = render_file(&fixture.path("scene.ron"), world(&app).time());
                let differs =
                    |(a, b): &(&[f32; 3], &[f32; 3])| (0..3).any(|channel| (a[channel] - b[channel]).abs() > 1e-3);
                assert_eq!(
                    displayed.iter().zip(&saved).filter(differs).count(),
                    0,
                    "seed {seed}, step {step}:\n{}",
                    text(&app)
                );
            }
        }
        assert!(text(&app).starts_with("// The top comment.") && text(&app) != SCENE);
        while app.editor.document.text().can_undo() {
            app.editor.document.undo();
        }
        assert_eq!(text(&app), SCENE);
    }
}

#[test]
fn grouping_and_reparenting_keep_places_and_comments() {
    let fixture = Fixture::new(SCENE);
    let mut app = fixture.open();
    let places = |app: &App| ["ball", "left", "top"].map(|name| world(app).to_world(Some(node(app, name))));
    let before = places(&app);
    select(&mut app, "model", SelectMode::Replace);
    select(&mut app, "ball", SelectMode::Toggle);
    perform(&mut app, Command::Group);
    let table = node(&app, "table");
    perform(&mut app, Command::Reparent(Some(table)));

    assert_eq!(app.selection.items(), [Item::Node(node(&app, "group"))]);
    assert_eq!(world(&app).parent_of(node(&app, "group")), Some(node(&app, "table")));
    for (old, new) in before.iter().zip(places(&app)) {
        assert!((old.linear - new.linear).norm() + (old.position - new.position).norm() < 1e-3);
    }
    let text = text(&app);
    assert!(text.contains("// The model's comment.\n                (name: \"model\""), "{text}");
    assert!(text.contains("// The ball's comment.\n                (name: \"ball\""), "{text}");
}

#[test]
fn a_part_turns_about_its_centre_in_world_space_and_a_ball_drops_onto_a_table() {
    let fixture = Fixture::new(SCENE);
    let mut app = fixture.open();
    select(&mut app, "right", SelectMode::Replace);
    let before = world(&app).to_world(Some(node(&app, "right")));
    let centre = Vector3::from(world(&app).bounds_of(Some(node(&app, "right"))).centre()).cast::<f64>();
    perform(&mut app, ValueEdit::Transform(Delta::Turn(Vector3::x_axis(), 90.0)));
    let after = world(&app).to_world(Some(node(&app, "right")));
    let turn = nalgebra::Rotation3::from_axis_angle(&Vector3::x_axis(), 90f64.to_radians());
    assert!((after.linear - turn * before.linear).norm() < 1e-3);
    assert!((after.position - centre - turn * (before.position - centre)).norm() < 1e-3);

    select(&mut app, "ball", SelectMode::Replace);
    perform(&mut app, Command::DropToFloor);
    assert!(text(&app).contains("position: (1.5, 0.4, 0)"), "{}", text(&app));
}

#[test]
fn a_click_selects_glass_of_any_kind_and_a_second_click_a_part() {
    for glass in
        ["Glass()", "ThinGlass()", "Principled(transmission: 1, thin_walled: true)", "Principled(opacity: 0.15)"]
    {
        let pane = r#"(name: "pane", shape: Quad(size: (9, 9)), material: "glass", position: (0, 0, 2), rotation: (90, 0, 0)),"#;
        let scene = SCENE.replace("nodes: [", &format!(r#"materials: {{"glass": {glass}}}, nodes: [{pane}"#));
        let fixture = Fixture::new(&scene);
        let mut app = fixture.open();
        perform(&mut app, Action::SelectAt(pos2(0.54, 0.56), SelectMode::Replace));
        assert_eq!(app.selection.items(), [Item::Node(node(&app, "pane"))], "{glass}");
        perform(&mut app, Command::Delete);
        for name in ["model", "right"] {
            perform(&mut app, Action::SelectAt(pos2(0.54, 0.56), SelectMode::Replace));
            assert_eq!(app.selection.items(), [Item::Node(node(&app, name))]);
        }
    }
}

#[test]
fn a_light_that_is_placed_by_its_highlight_is_in_the_mirror_direction() {
    let scene = "Scene(camera: (position: (0, 1, 1), look_at: (0, 0, 0)), nodes: [(shape: Plane)], lights: [
        Rectangle(position: (2, 0, 0), intensity: (1, 1, 1)),
    ])";
    let fixture = Fixture::new(scene);
    let mut app = fixture.open();
    perform(&mut app, Action::Select(Item::Light(0), SelectMode::Replace));
    perform(&mut app, Command::PlaceHighlightAt(pos2(0.5, 0.5)));
    let expected = "Rectangle(position: (0, 1.4142, -1.4142), intensity: (1, 1, 1), look_at: (0, 0, 0))";
    assert!(text(&app).contains(expected), "{}", text(&app));
}

#[test]
fn a_keyed_node_gets_a_key_where_it_is_moved() {
    let fixture = Fixture::new(SCENE);
    let mut app = fixture.open();
    select(&mut app, "ball", SelectMode::Replace);
    perform(&mut app, Command::KeySelection);
    for (time, height) in [(2.0, 2.0), (1.0, -1.5)] {
        perform(&mut app, Action::Seek(time));
        perform(&mut app, ValueEdit::Transform(Delta::Move(height * Vector3::y())));
    }
    for (time, height) in [(0.0, 1.0), (1.0, 0.5), (2.0, 3.0)] {
        perform(&mut app, Action::Seek(time));
        assert!((world(&app).to_world(Some(node(&app, "ball"))).position.y - height).abs() < 1e-3, "{}", text(&app));
    }
}

#[test]
fn every_preset_loads_without_a_warning() {
    let fixture = Fixture::new(SCENE);
    let mut app = fixture.open();
    select(&mut app, "ball", SelectMode::Replace);
    assert!(presets::all().len() >= 30);
    for preset in presets::all() {
        let before = text(&app);
        perform(&mut app, Command::ApplyPreset(preset));
        assert!(app.editor.error.is_none() && app.editor.warnings.is_empty() && text(&app) != before, "{}", text(&app));
    }
}
