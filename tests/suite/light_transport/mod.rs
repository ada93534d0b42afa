//! Scenes whose radiance is known in closed form.

mod backgrounds;
mod cameras;
mod caustics;
mod lights;
mod media;
mod shader_graphs;
mod surfaces;
mod visibility;

use crate::common::*;
use std::f64::consts::PI;

const CUBE: &str = "v -1 -1 -1\nv -1 -1 1\nv -1 1 -1\nv -1 1 1\nv 1 -1 -1\nv 1 -1 1\nv 1 1 -1\nv 1 1 1\n";
const INWARD_FACES: &str = "f 3 4 2 1\nf 6 8 7 5\nf 2 6 5 1\nf 7 8 4 3\nf 5 7 3 1\nf 4 8 6 2\n";

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.01, "{actual}, not {expected}");
}

/// The radiance of a white floor at the origin, lit directly by `nodes` and by the scene fields in `rest`.
fn floor_radiance(nodes: &str, rest: &str, files: &[(&str, &[u8])]) -> f64 {
    // Beside a model, a material that nothing uses gives a warning.
    let lamp = if nodes.contains("lamp") { r#""lamp": Emissive(radiance: (1, 1, 1))"# } else { "" };
    let scene = format!(
        r#"Scene(camera: (position: (3, 0.5, 0), look_at: (0, 0, 0), fov: 0.01), render: (size: (8, 8), spp: 1024, bounces: 1),
        materials: {{"white": Diffuse(color: (1, 1, 1)), {lamp}}},
        nodes: [(shape: Plane, material: "white"), {nodes}], {rest})"#
    );
    mean(&TestDir::with(&[files, &[("a.ron", scene.as_bytes())]].concat()).render("a.ron"))
}

/// Encodes rows of pixels as an 8-bit PNG.
fn png(rows: &[&[[u8; 3]]]) -> Vec<u8> {
    let image =
        image::RgbImage::from_fn(rows[0].len() as u32, rows.len() as u32, |x, y| rows[y as usize][x as usize].into());
    let mut bytes = std::io::Cursor::new(Vec::new());
    image.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// The red radiance along the camera ray from `from` to `towards`.
fn radiance_towards(from: &str, towards: &str, rest: &str, files: &[(&str, &[u8])], flags: &str) -> f64 {
    let scene = format!(
        "Scene(camera: (position: {from}, look_at: {towards}, fov: 0.01), render: (size: (8, 8), spp: 512, bounces: 24), {rest})"
    );
    mean(&TestDir::with(&[files, &[("a.ron", scene.as_bytes())]].concat()).render(&format!("a.ron {flags}")))
}

/// The form factor from a point to a 2×2 square centred 1 above it.
fn square_form_factor() -> f64 {
    4.0 / PI * 0.5f64.sqrt() * 0.5f64.sqrt().atan()
}

#[test]
fn scene_lights() {
    let lit = |light: &str| floor_radiance("", &format!("lights: [{light}]"), &[]);
    assert_near(lit("Point(position: (0, 2, 0), intensity: (8, 8, 8))"), 2.0 / PI);
    assert_near(lit("Sun(direction: (1, -1, 0), irradiance: (2, 2, 2))"), 2f64.sqrt() / PI);
    assert_near(
        lit("Spot(position: (0, 1, 0), direction: (1, -1, 0), intensity: (1, 1, 1), inner: 30, outer: 50)"),
        0.25 / PI,
    );
}

#[test]
fn area_lights() {
    let lit_by = |shape: &str| floor_radiance(&format!(r#"(material: "lamp", {shape})"#), "", &[]);
    assert_near(lit_by("shape: Quad(size: (2, 2)), position: (0, 1, 0), rotation: (180, 0, 0)"), square_form_factor());
    assert_near(lit_by("shape: Quad(size: (2, 2)), position: (0, 1, 0), scale: (1, -1, 1)"), square_form_factor());
    assert_eq!(lit_by("shape: Quad(size: (2, 2)), position: (0, 1, 0)"), 0.0);
    assert_near(lit_by("shape: Sphere(radius: 1), position: (0, 2, 0)"), 0.25);
    // A spheroid of radius `a` and half-height `c`, at height `h`, subtends a cone with `sin² = a² / (h² - c² + a²)`.
    assert_near(lit_by("shape: Sphere(radius: 1), position: (0, 2, 0), scale: (3, 0.5, 3)"), 9.0 / 12.75);
    assert_near(lit_by("shape: Quad(size: (1e4, 1e4)), position: (0, 1, 0), rotation: (180, 0, 0)"), 1.0);
    assert_near(lit_by("shape: Plane, position: (0, 2, 0), rotation: (180, 0, 0)"), 1.0);
}

#[test]
fn lights_of_every_kind_add_up() {
    let nodes = r#"(material: "lamp", shape: Quad(size: (2, 2)), position: (0, 1, 0), rotation: (180, 0, 0))"#;
    let rest = "sky: Uniform(color: (2, 2, 2)), lights: [Point(position: (0, 0.5, 0), intensity: (1, 1, 1)), Sun(direction: (4, -3, 0), irradiance: (1, 1, 1))]";
    assert_near(floor_radiance(nodes, rest, &[]), square_form_factor() + 2.0 * (1.0 - square_form_factor()) + 4.6 / PI);
}

#[test]
fn a_half_opaque_emitter_emits_half_and_transmits_half() {
    let model = b"mtllib a.mtl\nusemtl a\nv -1 1 -1\nv 1 1 -1\nv 1 1 1\nv -1 1 1\nf 1 2 3 4";
    let files: [(&str, &[u8]); 2] = [("a.obj", model), ("a.mtl", b"newmtl a\nKe 1 1 1\nd 0.5")];
    let sun = "lights: [Sun(direction: (0.1, -1, 0), irradiance: (1, 1, 1))]";
    assert_near(
        floor_radiance(r#"(shape: Mesh(file: "a.obj"))"#, sun, &files),
        0.5 * square_form_factor() + 0.5 / 1.01f64.sqrt() / PI,
    );
}

#[test]
fn a_small_sun_in_a_rotated_environment_map_is_sampled() {
    let mut sky = image::Rgb32FImage::new(256, 128);
    // At 45° elevation, in the middle of the image's right half, which is towards +X.
    sky[(192, 32)] = [1e4; 3].into();
    let mut exr = std::io::Cursor::new(Vec::new());
    sky.write_to(&mut exr, image::ImageFormat::OpenExr).unwrap();
    let wall_towards_minus_z = "(shape: Quad(size: (2, 9)), position: (0, 0, -1), rotation: (90, 0, 0))";
    let lit = |turn| {
        floor_radiance(
            wall_towards_minus_z,
            &format!(r#"sky: Image(file: "a.exr", rotation: {turn})"#),
            &[("a.exr", exr.get_ref())],
        )
    };
    let polar = PI * 32.5 / 128.0;
    assert_near(lit(-90), 1e4 * (PI / 128.0).powi(2) * polar.sin() * polar.cos() / PI);
    assert_eq!(lit(90), 0.0);
}

#[test]
fn an_emissive_room_sums_its_bounces_at_any_scale_and_offset() {
    let model = format!("mtllib a.mtl\nusemtl a\n{CUBE}{INWARD_FACES}");
    for (size, place) in [(1.0, 0.0), (1e-6, 0.0), (1e8, 0.0), (10.0, 5000.0)] {
        let scene = format!(
            r#"Scene(camera: (position: ({place}, 0, 0), look_at: ({place}, 1, 1)), render: (size: (16, 16), spp: 256),
            nodes: [(shape: Mesh(file: "a.obj"), position: ({place}, 0, 0), rotation: (10, 20, 30), scale: ({size}, {size}, -{size}))])"#
        );
        let dir = TestDir::with(&[
            ("a.ron", scene.as_bytes()),
            ("a.obj", model.as_bytes()),
            ("a.mtl", b"newmtl a\nKd 0.5\nKe 1"),
        ]);
        for (bounces, expected) in [(0, 1.0), (1, 1.5), (100, 2.0)] {
            assert_near(mean(&dir.render(&format!("a.ron --bounces {bounces}"))), expected);
        }
    }
}

#[test]
fn glass_follows_beer_lambert_even_around_the_camera() {
    for (distance, thickness) in [(5.0, 2.0), (0.0, 1.0f64)] {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, {distance}), look_at: (0, 0, -1), fov: 0.1), sky: Uniform(color: (1, 1, 1)),
            materials: {{"a": Glass(ior: 1, absorption: (0.7, 0, 0))}}, nodes: [(shape: Sphere(radius: 1), material: "a")])"#
        );
        assert_near(
            mean(&TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron --size 4x4")),
            (-0.7 * thickness).exp(),
        );
    }
}

#[test]
fn no_light_leaks_through_an_occluder_next_to_an_emitter() {
    let nodes = r#"(material: "lamp", shape: Quad(size: (1, 1)), position: (0, 1.00004, 0), rotation: (180, 0, 0)),
        (shape: Quad(size: (2, 2)), position: (0, 1, 0))"#;
    assert_eq!(floor_radiance(nodes, "", &[]), 0.0);
}

#[test]
fn a_standalone_model_is_framed_and_lit() {
    let model = format!("mtllib a.mtl\nusemtl a\n{CUBE}{INWARD_FACES}");
    let dir = TestDir::with(&[("a.obj", model.as_bytes()), ("a.mtl", b"newmtl a\nKd 0.8 0 0")]);
    for (width, height) in [(60, 30), (30, 60)] {
        let image = dir.render(&format!("a.obj --size {width}x{height} --spp 4"));
        let red: Vec<_> = (0..image.len()).filter(|&index| image[index][1] == 0.0).collect();
        assert!(
            red.len() > 300
                && red.iter().all(
                    |index| (1..width - 1).contains(&(index % width)) && (1..height - 1).contains(&(index / width))
                )
        );
        assert!((0.2..1.0).contains(&mean(&red.iter().map(|&index| image[index]).collect::<Vec<_>>())));
    }
}

#[test]
fn the_medium_around_the_camera_absorbs() {
    let model = format!("{CUBE}f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4");
    for (water, depth) in [
        ("Sphere(radius: 9)", 2.0f64),
        ("Plane, position: (0, 1, 0)", 2.0),
        ("Quad(size: (99, 99)), position: (0, 1, 0)", 2.0),
        ("Quad(size: (9, 9)), position: (0, 1, 0)", 0.0),
        // A pool in a room, and a shelf in it.
        ("Quad(size: (9, 9)), position: (0, 1, 0)), (shape: Box(size: (8, 8, 8))", 2.0),
        ("Quad(size: (5, 5)), position: (0, 1, 1)), (shape: Box(size: (18, 8, 18))", 0.0),
        (r#"Mesh(file: "a.obj"), scale: (5, -5, 5), rotation: (10, 20, 30)"#, 2.0),
        (r#"Mesh(file: "a.obj"), position: (0, 3, 0)"#, 0.0),
        ("Plane, position: (0, -1, 0)", 0.0),
    ] {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, 2), look_at: (0, 0, 0), fov: 0.1),
            materials: {{"water": Glass(absorption: (0.7, 0, 0)), "lamp": Emissive(radiance: (1, 1, 1))}},
            nodes: [(shape: Quad(), material: "lamp", rotation: (90, 0, 0)), (material: "water", shape: {water})])"#
        );
        let dir = TestDir::with(&[("a.ron", scene.as_bytes()), ("a.obj", model.as_bytes())]);
        assert_near(mean(&dir.render("a.ron --size 4x4")), (-0.7 * depth).exp());
    }
}

#[test]
fn rays_start_in_the_medium_at_the_near_plane() {
    let scene = r#"Scene(camera: (position: (0, 0, 9), look_at: (0, 0, 0), fov: 0.1, near: 7),
        materials: {"water": Glass(absorption: (0.7, 0, 0)), "lamp": Emissive(radiance: (1, 1, 1))},
        nodes: [(shape: Quad(), material: "lamp", rotation: (90, 0, 0)), (material: "water", shape: Sphere(radius: 3))])"#;
    assert_near(mean(&TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron --size 4x4")), (-1.4f64).exp());
}

#[test]
fn coincident_opposite_faces_emit_from_both_sides() {
    let model = "mtllib a.mtl\nusemtl a\nv -1 1 -1\nv 1 1 -1\nv 1 1 1\nv -1 1 1\n";
    for faces in ["f 1 2 3 4\nf 1 4 3 2", "f 4 3 2 1\nf 1 2 3 4"] {
        let model = format!("{model}{faces}");
        let files = [("a.obj", model.as_bytes()), ("a.mtl", b"newmtl a\nKe 1 1 1")];
        assert_near(floor_radiance(r#"(shape: Mesh(file: "a.obj"))"#, "", &files), square_form_factor());
    }
}

#[test]
fn an_emitter_close_to_a_floor_gives_little_noise() {
    let scene = r#"Scene(camera: (position: (3, 0.01, 0), look_at: (0.3, 0, 0), fov: 0.001), render: (size: (8, 8), spp: 16, bounces: 1),
        materials: {"white": Diffuse(color: (1, 1, 1)), "lamp": Emissive(radiance: (1, 1, 1))},
        nodes: [(shape: Plane, material: "white"), (shape: Quad(size: (2, 2)), material: "lamp", position: (0, 0.02, 0), rotation: (180, 0, 0))])"#;
    let image = TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron");
    assert_near(mean(&image), 1.0);
    assert!(image.iter().all(|pixel| (pixel[0] - 1.0).abs() < 0.1));
}
