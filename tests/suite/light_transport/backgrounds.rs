//! Backgrounds that differ from the sky, and glass over a transparent one.

use super::*;

const BALLS: &str = r#"sky: Uniform(color: (1, 1, 1)),
    materials: {"mirror": Mirror(), "white": Diffuse(color: (1, 1, 1)), "glass": Glass(), "sheet": ThinGlass(color: (1, 0.5, 0.5))},
    nodes: [
        (shape: Sphere(), material: "mirror", position: (0, 0, -9)),
        (shape: Sphere(), material: "white", position: (0, 0, 9)),
        (shape: Sphere(), material: "glass", position: (9, 0, 0)),
        (shape: Quad(), material: "sheet", position: (0, -9, 0)),
    ]"#;
/// Of two surfaces with an index of 1.5, head on.
const TWO_TRANSMISSIONS: f64 = 0.96 * 0.96;

#[test]
fn a_background_colour_shows_behind_and_through_things_but_does_not_light_them() {
    let towards = |target: &str| radiance_towards("(0, 0, 0)", target, BALLS, &[], "--background 5");
    assert_near(towards("(0, 1, 0)"), 5.0);
    assert_near(towards("(0, 0, -1)"), 1.0);
    assert_near(towards("(0, 0, 1)"), 1.0);
    assert_near(towards("(1, 0, 0)"), 1.0 + 4.0 * TWO_TRANSMISSIONS);
}

#[test]
fn a_blurred_background_softens_the_sky_but_not_its_reflection() {
    let halves = png(&[&[[[0; 3]; 64], [[255; 3]; 64]].concat()[..]; 64]);
    let rest = r#"sky: Image(file: "a.png"), materials: {"mirror": Mirror()}, nodes: [(shape: Quad(), material: "mirror", position: (0.1, -1, -1))]"#;
    let towards = |target: &str| {
        radiance_towards("(0, 0, 0)", target, rest, &[("a.png", &halves)], "--spp 1 --background-blur 30")
    };
    // The blur's standard deviation is 12.74 degrees.
    assert!((towards("(0.2261, 0, -1)") - 0.841).abs() < 0.02 && (towards("(-0.2261, 0, -1)") - 0.159).abs() < 0.02);
    assert_near(towards("(0.1, -1, -1)"), 1.0);
}

#[test]
fn glass_lets_a_transparent_background_through_and_keeps_its_colour() {
    let towards = |target: &str| {
        let scene = format!(
            "Scene(camera: (position: (0, 0, 0), look_at: {target}, fov: 0.01), render: (size: (8, 8), spp: 512), {BALLS})"
        );
        let folder = TestDir::with(&[("a.ron", scene.as_bytes())]);
        assert_eq!(folder.run("a.ron --transparent --device cpu --screenshot a.pfm").0, 0);
        let red = mean(&folder.read_pfm("a.pfm"));
        assert_eq!(folder.run("a.ron --transparent --device cpu --screenshot a.png").0, 0);
        (red, f64::from(image::load_from_memory(&folder.read("a.png")).unwrap().to_rgba8()[(4, 4)][3]) / 255.0)
    };
    let sheet = 0.96 / 1.04;
    for (target, expected) in [
        ("(0, 1, 0)", 0.0),
        ("(0, 0, -1)", 1.0),
        ("(1, 0, 0)", 1.0 - TWO_TRANSMISSIONS),
        ("(0, -1, 0)", 1.0 - 0.5 * sheet),
    ] {
        // Put over the white sky, each gives white again in the red channel, which nothing absorbs.
        let (red, alpha) = towards(target);
        assert!((alpha - expected).abs() < 0.01 && (red - expected).abs() < 0.01, "{target}: {red}, {alpha}");
    }
}

#[test]
fn a_thin_wall_is_transparent_where_its_textures_make_it_clear() {
    let scene = r#"Scene(camera: (position: (0, 1, 0), look_at: (0, 0, 0), fov: 50), render: (size: (8, 8), spp: 16),
        materials: {"window": Principled(color: (1, 1, 1), transmission: 1, thin_walled: true, roughness_texture: "a.png")},
        nodes: [(shape: Quad(), material: "window")])"#;
    let halves = png(&[&[[[0; 3]; 8], [[255; 3]; 8]].concat()]);
    let folder = TestDir::with(&[("a.ron", scene.as_bytes()), ("a.png", &halves)]);
    assert_eq!(folder.run("a.ron --transparent --device cpu --screenshot out.png").0, 0);
    let image = image::load_from_memory(&folder.read("out.png")).unwrap().to_rgba8();
    assert_eq!([image[(2, 4)][3], image[(6, 4)][3]], [10, 255]);
}
