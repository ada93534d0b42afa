//! Light through solid panes, and the caustics that photons carry.

use super::*;

/// A white floor, of which the camera sees a patch 0.2 wide around the origin, from below anything else. So small an
/// image has few photons, and needs hundreds of samples for their bias to fall below 2%.
fn floor_scene(materials: &str, nodes: &str, rest: &str) -> String {
    format!(
        r#"Scene(camera: (position: (0, 0.2, 0), look_at: (0, 0, 0), fov: 53), render: (size: (32, 32), spp: 32),
        materials: {{"floor": Diffuse(color: (1, 1, 1)), "mirror": Mirror(), "glass": Glass(), {materials}}},
        nodes: [(shape: Quad(size: (0.3, 0.3)), material: "floor"), {nodes}], {rest})"#
    )
}

fn floor(materials: &str, nodes: &str, rest: &str, flags: &str) -> Vec<[f32; 3]> {
    let scene = floor_scene(materials, nodes, rest);
    let cube = format!("{CUBE}f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n");
    TestDir::with(&[("a.ron", scene.as_bytes()), ("cube.obj", cube.as_bytes())]).render(&format!("a.ron {flags}"))
}

#[track_caller]
fn assert_within(tolerance: f64, actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < tolerance, "{actual}, not {expected}");
}

const MIRROR_ABOVE: &str = r#"(shape: Quad(size: (4, 4)), material: "mirror", position: (0, 2, 0))"#;
const SUN: &str = "lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))]";
/// What a slab with an index of 1.5 lets through head on: `(1 - F) / (1 + F)`.
const SLAB_TRANSMITTANCE: f64 = 0.96 / 1.04;

#[test]
fn every_kind_of_small_light_shines_by_way_of_a_mirror_as_its_image_would() {
    // Each faces away from the floor, 1.5 above it and 1 to the side. Its image is 2.5 above.
    let from_image = 2.5 / 7.25f64.powf(1.5) / PI;
    let placed = "position: (1, 1.5, 0), intensity: (1, 1, 1)";
    let cos = 2.5 / 7.25f64.sqrt();
    let lit = |light: &str| mean(&floor("", MIRROR_ABOVE, &format!("lights: [{light}]"), "--bounces 2 --spp 512"));
    for (light, expected) in [
        (format!("Spot({placed}, direction: (0, 1, 0), inner: 50, outer: 60)"), from_image),
        (format!("Spot({placed}, direction: (0, 1, 0), inner: 50, outer: 60, radius: 0.02)"), from_image),
        (format!("Rectangle({placed}, direction: (0, 1, 0), size: (0.05, 0.02))"), from_image * cos),
        (format!("Point({placed})"), from_image + 1.5 / 3.25f64.powf(1.5) / PI),
    ] {
        assert_within(0.02, lit(&light), expected);
    }
    let lamp = format!(r#"{MIRROR_ABOVE}, (shape: Quad(size: (0.05, 0.02)), material: "lamp", position: (1, 1.5, 0))"#);
    let image = floor(r#""lamp": Emissive(radiance: (1000, 1000, 1000))"#, &lamp, "", "--bounces 2 --spp 512");
    assert_within(0.02, mean(&image), from_image * cos);
    assert!(image.iter().all(|pixel| f64::from(pixel[0]) < 1.5 * from_image), "a firefly");
}

#[test]
fn a_narrow_beam_is_found_on_an_endless_mirror() {
    let mirror = r#"(shape: Plane, material: "mirror", position: (0, 2, 0))"#;
    let laser =
        "lights: [Spot(position: (1, 1, 0), look_at: (0, 4, 0), intensity: (1e4, 1e4, 1e4), inner: 0.3, outer: 0.3)]";
    let power = 1e4 * 2.0 * PI * (1.0 - 0.3f64.to_radians().cos());
    let patch_area = (0.4 * 26.5f64.to_radians().tan()).powi(2);
    assert_within(0.03, mean(&floor("", mirror, laser, "--bounces 2")), power / patch_area / PI);
}

#[test]
fn caustics_count_their_bounces_and_can_be_left_out() {
    let spot = "lights: [Spot(position: (1, 1.5, 0), direction: (0, 1, 0), intensity: (1, 1, 1))]";
    for flags in ["--bounces 1", "--textbook", "--caustics=off"] {
        assert_eq!(mean(&floor("", MIRROR_ABOVE, spot, flags)), 0.0, "{flags}");
    }
}

#[test]
fn the_sun_gets_through_thick_glass_and_keeps_its_flux_under_water() {
    let block = r#"(shape: Box(size: (1, 1, 1)), material: "glass", position: (0, 3, 0))"#;
    assert_within(0.02, mean(&floor("", block, SUN, "--spp 512")), SLAB_TRANSMITTANCE / PI);
    let water = r#""water": Glass(ior: 1.33, absorption: (0.1, 0.1, 0.1))"#;
    let surface = r#"(shape: Plane, material: "water", position: (0, 3, 0))"#;
    let reflectance = (0.33f64 / 2.33).powi(2);
    // The camera is under water too, about 0.21 from what it sees.
    assert_within(0.02, mean(&floor(water, surface, SUN, "--bounces 2")), (1.0 - reflectance) * (-0.321f64).exp() / PI);
}

#[test]
fn a_pane_lets_the_sun_through_with_no_noise() {
    let materials = r#""tinted": Glass(absorption: (20, 20, 20)), "principled": Principled(color: (0.5, 0.5, 0.5), transmission: 1, roughness: 0)"#;
    for (pane, tint) in [
        (r#"shape: Box(size: (2, 0.01, 2)), material: "glass""#, 1.0),
        (r#"shape: Cylinder(height: 0.01), material: "tinted""#, (-0.2f64).exp()),
        (r#"shape: Mesh(file: "cube.obj"), scale: (1, 0.005, 1), material: "principled""#, 0.5),
    ] {
        let nodes = format!("({pane}, position: (0, 3, 0))");
        let image = floor(materials, &nodes, SUN, "--bounces 1 --spp 1");
        for pixel in image {
            assert_within(1e-3, pixel[0].into(), tint * SLAB_TRANSMITTANCE / PI);
        }
        assert_eq!(mean(&floor(materials, &nodes, SUN, "--spp 1 --textbook")), 0.0);
    }
}

#[test]
fn photons_and_paths_agree_where_both_can_find_the_light() {
    let materials = r#""lamp": Emissive(radiance: (60, 60, 60)), "satin": Metal(name: Silver, roughness: 0.15),
        "partly": Principled(transmission: 0.5, roughness: 0), "sheet": ThinGlass()"#;
    for material in ["glass", "satin", "partly", "sheet"] {
        let nodes = format!(
            r#"(shape: Sphere(radius: 0.12), material: "{material}", position: (0.17, 0.14, 0)),
            (shape: Sphere(radius: 0.2), material: "lamp", position: (1, 3, 0))"#
        );
        let [photons, paths] =
            ["--spp 128", "--spp 1024 --caustics=off"].map(|flags| floor(materials, &nodes, "", flags));
        assert_ne!(photons, floor(materials, &nodes, "", "--spp 128 --caustics=off"), "{material} casts no photons");
        assert_within(0.02, mean(&photons), mean(&paths));
    }
}

#[test]
fn the_faint_glow_of_an_endless_satin_floor_is_even() {
    // The sun's reflection heads away from the board, which gets only the tail of the lobe.
    let scene = r#"Scene(camera: (position: (0, 3, 4), look_at: (0, 3, 0), fov: 20), render: (size: (32, 32), spp: 256),
        materials: {"metal": Metal(name: Aluminium, roughness: 0.2)},
        nodes: [(shape: Plane, material: "metal"), (shape: Box(size: (3, 2, 0.1)), position: (0, 3, 0))],
        lights: [Sun(direction: (0, -1, 0.6), irradiance: (3, 3, 3), size: 5)])"#;
    let folder = TestDir::with(&[("a.ron", scene.as_bytes())]);
    let expected = mean(&folder.render("a.ron --caustics=off"));
    for rows in folder.render("a.ron").chunks(32 * 8) {
        assert_within(0.1, mean(rows), expected);
    }
}

#[test]
fn photon_maps_depend_on_neither_threads_nor_batches() {
    let ball = r#"(shape: Sphere(radius: 0.1), material: "glass", position: (0, 0.4, 0))"#;
    let first = floor("", ball, SUN, "--threads 1");
    assert_eq!(first, floor("", ball, SUN, "--threads 3"));
    for (a, b) in first.iter().zip(floor("", ball, SUN, "--frame-spp 3")) {
        assert!((a[0] - b[0]).abs() <= 1e-4 * a[0], "{a:?} {b:?}");
    }
}

#[test]
fn real_time_effects_show_the_same_caustics() {
    let block = r#"(shape: Box(size: (1, 1, 1)), material: "glass", position: (0, 3, 0))"#;
    assert_within(
        0.03,
        mean(&floor("", block, SUN, "--real-time --denoise=builtin --spp 512")),
        SLAB_TRANSMITTANCE / PI,
    );
}

#[test]
#[ignore = "needs a GPU, or a simulated one"]
fn a_gpu_draws_the_same_caustics_lights_cameras_and_backgrounds() {
    let nodes = r#"(shape: Sphere(radius: 0.04), material: "glass", position: (0.03, 0.06, 0)),
        (shape: Box(size: (1, 0.01, 1)), material: "glass", position: (0, 1, 0)),
        (shape: Sphere(radius: 0.03), material: "veil", position: (-0.05, 0.04, 0.04), in_reflections: false)"#;
    let rest = "sky: Gradient(zenith: (0, 0, 1), horizon: (0.1, 0, 0)), lights: [Point(position: (1, 3, 0), radius: 0.02, intensity: (9, 9, 9)),
        Rectangle(position: (-0.3, 0.3, 0), look_at: (0, 0, 0), size: (0.2, 0.1), spread: 90, intensity: (0.1, 0.1, 0))]";
    let scene = floor_scene(r#""veil": Principled(opacity: 0.5, coat: 1)"#, nodes, rest);
    for (lens, flags) in [
        ("fov: 90, near: 0.01", "--background-blur 20"),
        ("projection: Orthographic, height: 0.4", "--transparent --denoise=builtin"),
        ("projection: Panoramic", "--background 0.5"),
    ] {
        let folder = TestDir::with(&[("a.ron", scene.replace("fov: 53", lens).as_bytes())]);
        let arguments = format!("a.ron --spp 4 {flags}");
        // A transparent background warns that a PFM has no alpha.
        assert_eq!(folder.run(&format!("{arguments} --device cpu --screenshot cpu.pfm")).0, 0);
        let on_cpu = folder.read_pfm("cpu.pfm");
        let on_gpu = folder.render_on_gpu(&arguments);
        let differs = |(a, b): &(&[f32; 3], &[f32; 3])| {
            (0..3).any(|channel| (a[channel] - b[channel]).abs() > 0.01 * a[channel] + 1e-4)
        };
        assert!(on_cpu.iter().zip(&on_gpu).filter(differs).count() < on_cpu.len() / 50, "{lens}");
    }
}
