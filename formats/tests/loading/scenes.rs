//! Tests of the `.ron` scene format and its error messages.

use crate::common::*;
use tandem_world::{Device, limits};

const SCENE: &str = r#"Scene(
    version: 1,
    camera: (position: (0, 1, 4), look_at: (0, 1, 0), fov: 40),
    render: (size: (64, 48), spp: 3, bounces: 2, device: Cpu),
    sky: Uniform(color: (1, 1, 1)),
    materials: {
        "gold": Metal(eta: (0.1, 0.4, 1.4), k: (4, 2.4, 1.6), roughness: 0.3),
        "lamp": Emissive(radiance: (5, 5, 5)),
    },
    nodes: [
        (shape: Sphere(radius: 0.5), material: "gold"),
        (position: (0, 2, 0), scale: (2, 2, 2), children: [
            (shape: Mesh(
                file: "square.obj",
            ), material: "lamp"),
        ]),
    ],
    lights: [
        Spot(position: (0, 2, 0), direction: (0, -1, 0), intensity: (9, 9, 9), inner: 15, outer: 25),
    ],
)"#;

fn square() -> String {
    format!("{SQUARE}f 1 2 3 4\n")
}

fn scene(text: &str) -> Result<(tandem_world::World, Vec<String>), String> {
    load(&[("a.ron", text.as_bytes()), ("square.obj", square().as_bytes())])
}

#[test]
fn settings_and_defaults() {
    let (world, warnings) = scene(SCENE).unwrap();
    assert_eq!(warnings, [""; 0]);
    let settings = &world.settings;
    assert_eq!(
        (settings.size(), settings.spp, settings.bounces(), settings.device()),
        ([64, 48], Some(3), 2, Device::Cpu)
    );
    let view = world.view(settings.size());
    assert_eq!((view.focus_distance, view.aperture, view.up.y), (4.0, 0.0, 1.0));
}

#[test]
fn each_mistake_is_reported_with_its_line() {
    for (right, wrong, line, message) in [
        ("version: 1", "version: 2", 2, "version 2"),
        ("fov: 40", "fvo: 40", 3, "`fvo`"),
        ("fov: 40", "fov: 180", 3, "between 0 and 180"),
        ("fov: 40", "fov: NaN", 3, "not a finite number"),
        ("fov: 40", "up: (0, 0, 1)", 3, "along its line of sight"),
        ("look_at: (0, 1, 0)", "look_at: (0, 1, 4)", 3, "same as its `position`"),
        ("(64, 48)", "(0, 48)", 4, "no pixels"),
        ("(64, 48)", "(60000, 60000)", 4, "past the limit"),
        ("spp: 3", "spp: 0", 4, "from 1 to"),
        ("bounces: 2", "bounces: -1", 4, "from 0 to 1024"),
        ("Cpu", "Gpu", 4, "`Gpu`"),
        ("Uniform(color: (1, 1, 1))", "Image(file: \"no.hdr\")", 5, "cannot find the sky image `no.hdr`"),
        ("Metal", "Metall", 7, "`Metall`"),
        ("roughness: 0.3", "roughness: 3", 7, "from 0 to 1"),
        ("\"lamp\": E", "\"gold\": E", 8, "already a material named `gold`"),
        ("(5, 5, 5)", "(5, -5, 5)", 8, "0 or more"),
        ("(5, 5, 5)", "(5, 1e99, 5)", 8, "past the limit"),
        ("(5, 5, 5)", "(5, 5)", 8, "3"),
        ("radius: 0.5", "radius: 0", 11, "above 0"),
        ("material: \"gold\"", "material: \"glod\"", 11, "unknown material `glod`; did you mean `gold`?"),
        ("scale: (2, 2, 2)", "scale: (2, 0, 2)", 12, "other than 0"),
        ("scale: (2, 2, 2)", "scale: (2 2 2)", 12, "comma"),
        ("scale: (2, 2, 2)", "scale: (2, 2e-12, 2)", 13, "scaled past"),
        ("square.obj", "round.obj", 13, "cannot find the mesh `round.obj`"),
        ("Sphere(radius: 0.5)", "Sphere", 11, "`Sphere()`, near `Sphere`"),
        ("Sphere(radius: 0.5)", "Plane()", 11, "near `Plane()`"),
        ("scale: (2, 2, 2)", "scale: 2", 12, "scale: 2"),
        ("square.obj", r"models\Square.obj", 14, "must be doubled"),
        ("material: \"gold\"", "material: \"gold", 11, "not closed"),
        ("file:", "fil:", 14, "`fil`"),
        ("direction: (0, -1, 0)", "direction: (0, 0, 0)", 19, "is zero"),
        ("inner: 15", "inner: 35", 19, "wider"),
        ("lights:", "light:", 18, "`light`"),
    ] {
        let error = scene(&SCENE.replacen(right, wrong, 1)).err().expect(wrong);
        assert_message(&error, &format!("a.ron:{line}: "), message);
    }
}

#[test]
fn a_missing_or_broken_texture_is_only_a_warning() {
    let text = "Scene(sky: Uniform(color: (1, 1, 1)),\nmaterials: {\"a\": Diffuse(texture: \"no.png\"), \"b\": Diffuse(texture: \"bad.png\")})";
    let (_, warnings) = load(&[("a.ron", text.as_bytes()), ("bad.png", b"\x89PNG\r\n\x1a\nnothing")]).unwrap();
    assert_message(&warnings[0], "a.ron:2: ", "cannot find the texture `no.png`");
    assert_message(&warnings[1], "bad.png: ", "broken or unsupported image");
}

#[test]
fn an_image_past_the_limit_is_refused_by_its_header() {
    let header = b"#?RGBE\nFORMAT=32-bit_rle_rgbe\n\n-Y 60000 +X 60000\n";
    let error = load(&[("a.ron", b"Scene(sky: Image(file: \"sky.hdr\"))"), ("sky.hdr", header)]).err().unwrap();
    assert_message(&error, "sky.hdr: ", "past the limit");
}

#[test]
fn a_mesh_named_twice_is_stored_once() {
    let nodes = r#"(shape: Mesh(file: "square.obj")), (shape: Mesh(file: ".\\SQUARE.OBJ"), position: (5, 0, 0))"#;
    let summary = scene(&format!("Scene(nodes: [{nodes}])")).unwrap().0.summary();
    assert_eq!(
        (summary.meshes, summary.stored_triangles, summary.triangles, summary.bounds.max),
        (1, 2, 4, [6.0, 1.0, 0.0])
    );
}

#[test]
fn transform_order_is_scale_then_rotate_xyz_then_translate() {
    let child = r#"(shape: Mesh(file: "square.obj"), scale: (2, 3, 1), rotation: (90, 90, 90), position: (10, 0, 0))"#;
    let bounds =
        scene(&format!("Scene(nodes: [(scale: (-1, 1, 1), children: [{child}])])")).unwrap().0.summary().bounds;
    let expected = [[-10.0, 0.0, -2.0], [-10.0, 3.0, 0.0]];
    assert!(
        [bounds.min, bounds.max].as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-6),
        "{bounds:?}"
    );
}

#[test]
fn nesting_works_up_to_its_limit() {
    let nested = |depth: usize| {
        scene(&format!("Scene(nodes: [{}(shape: Plane){}])", "(children: [".repeat(depth - 1), "])".repeat(depth - 1)))
    };
    assert_eq!(nested(limits::NESTING).unwrap().0.summary().instances, 1);
    for depth in [limits::NESTING + 1, 100_000] {
        assert_message(&nested(depth).err().unwrap(), "a.ron:1: ", "nested past the limit of 256");
    }
}

#[test]
fn camera_round_trips_through_ron() {
    let view = scene(&SCENE.replace("(0, 1, 4)", "(3, -2, 4)")).unwrap().0.view([1, 1]);
    let again =
        scene(&format!("Scene(camera: {})", tandem_formats::document::format_view(&view))).unwrap().0.view([1, 1]);
    assert!((again.forward - view.forward).norm() < 1e-6 && again.position == view.position && again.fov == view.fov);
    let far = "(position: (1500000.06, 0.5, -2000002.125), look_at: (1500000.19, 0, -2000000.19),";
    let (world, _) = scene(&format!("Scene(camera: {far}))")).unwrap();
    assert!(tandem_formats::document::format_view(&world.view([1, 1])).starts_with(far));
}

#[test]
fn mutated_scenes_never_panic() {
    assert!((5..300).contains(&fuzz("a.ron", SCENE, &[("square.obj", square().as_bytes())])));
}
