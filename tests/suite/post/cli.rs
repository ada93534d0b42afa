//! Offline renders, through the command line.

use super::{CORNER, squared_error};
use crate::common::*;
use exr::prelude::{FlatSamples, read_all_flat_layers_from_file};
use std::collections::HashMap;

fn corner() -> TestDir {
    TestDir::with(&[("a.ron", CORNER.as_bytes())])
}

fn stats(dir: &TestDir) -> serde_json::Value {
    serde_json::from_slice(&dir.read("stats.json")).unwrap()
}

#[test]
fn each_noise_reduction_lowers_the_error_and_keeps_the_mean() {
    let dir = corner();
    let reference = dir.render("a.ron --spp 1024 --seed 1");
    let plain = dir.render("a.ron --spp 4");
    for (flags, min_gain, max_bias) in
        [("--denoise=builtin", 4.0, 0.02), ("--discs", 2.0, 0.01), ("--mode cached", 1.5, 0.04)]
    {
        let image = dir.render(&format!("a.ron --spp 4 {flags}"));
        let gain = squared_error(&plain, &reference) / squared_error(&image, &reference);
        let brightness = mean(&image) / mean(&reference);
        assert!(
            gain > min_gain && (brightness - 1.0).abs() < max_bias,
            "{flags}: {gain} times less error, {brightness} as bright"
        );
    }
}

#[test]
fn unbiased_options_converge_to_the_reference() {
    let dir = corner();
    let reference = dir.render("a.ron --spp 1024 --seed 1");
    for flags in ["--spp 256 --filter blackman-harris", "--noise 0.005"] {
        let image = dir.render(&format!("a.ron {flags}"));
        assert!(
            (mean(&image) / mean(&reference) - 1.0).abs() < 0.004 && squared_error(&image, &reference) < 2e-4,
            "{flags}"
        );
    }
}

#[test]
fn the_pixel_filter_is_blackman_harris() {
    let scene = br#"Scene(camera: (position: (0, 1, 0), look_at: (0, 0, 0), fov: 90), materials: {"lamp": Emissive(radiance: (1, 1, 1))},
        nodes: [(shape: Quad(size: (9, 9)), material: "lamp", position: (4.5, 0, 0))])"#;
    let row = TestDir::with(&[("a.ron", scene)]).render("a.ron --size 4x1 --spp 4096 --filter blackman-harris");
    // The fraction of the filter's integral beyond half a pixel on one side. The filter is 3 pixels wide.
    let window = |x: f64| {
        (0..4)
            .zip([0.35875, 0.48829, 0.14128, 0.01168])
            .map(|(k, a)| a * (f64::from(k) * x * std::f64::consts::TAU / 3.0).cos())
            .sum::<f64>()
    };
    let tail =
        (0..1000).map(|step| window(0.5 + (f64::from(step) + 0.5) / 1000.0)).sum::<f64>() / 1000.0 / (3.0 * 0.35875);
    assert!((f64::from(row[1][0]) - tail).abs() < 0.002 && row[0][0] == 0.0 && row[3][0] == 1.0, "{row:?}, not {tail}");
}

#[test]
fn adaptive_sampling_meets_its_target_and_skips_converged_tiles() {
    let dir = corner();
    let reference = dir.render("a.ron --spp 2048 --seed 1");
    let image = dir.render("a.ron --noise 0.01");
    let gamma_encoded = |image: &[[f32; 3]]| Vec::from_iter(image.iter().map(|pixel| pixel.map(f32::sqrt)));
    assert!((0.003..0.011).contains(&squared_error(&gamma_encoded(&image), &gamma_encoded(&reference)).sqrt()));
    // The built-in scene's sky converges quickly.
    dir.render("--size 64x48 --no-guiding --noise 0.02 --stats stats.json");
    let spp = stats(&dir)["spp"].as_u64().unwrap();
    let rays = stats(&dir)["rays"].as_f64().unwrap();
    dir.render(&format!("--size 64x48 --no-guiding --spp {spp} --stats stats.json"));
    assert!(rays < 0.8 * stats(&dir)["rays"].as_f64().unwrap());
}

#[test]
fn photons_caustic_blur_and_outlier_rejection_each_remove_fireflies() {
    let scene = CORNER
        .replace("Diffuse()", "Mirror()")
        .replace("(2, 2, 2)", "(3200, 3200, 3200)")
        .replace("(2, 2))", "(0.05, 0.05))");
    let dir = TestDir::with(&[("a.ron", scene.as_bytes())]);
    let brightest = |flags: &str| {
        let image = dir.render(&format!("a.ron --spp 64 --seed 9 {flags}"));
        image[..10 * 64].iter().map(|pixel| pixel[0]).fold(0.0, f32::max)
    };
    assert!(brightest("--caustics=off") > 5.0);
    for flags in ["", "--caustics=off --caustic-blur", "--caustics=off --outlier-rejection"] {
        assert!(brightest(flags) < 1.5, "{flags}");
    }
}

#[test]
fn outlier_rejection_keeps_small_lights_and_the_noise_target_follows_auto_exposure() {
    let star = br#"Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0)), materials: {"it": Emissive(radiance: (900, 900, 900))},
        nodes: [(shape: Sphere(radius: 0.02), material: "it")])"#;
    let dir = TestDir::with(&[
        ("star.ron", star),
        ("dim.ron", CORNER.replace("(2, 2, 2)", "(0.002, 0.002, 0.002)").as_bytes()),
    ]);
    let [plain, rejected] =
        ["", "--outlier-rejection"].map(|flags| mean(&dir.render(&format!("star.ron --size 15x15 --spp 256 {flags}"))));
    assert!(plain > 0.0 && (rejected / plain - 1.0).abs() < 0.01, "{plain}, {rejected}");
    let [dark, metered] = ["", "--auto-exposure"].map(|flags| {
        dir.render(&format!("dim.ron --size 32x32 --noise 0.008 --stats stats.json {flags}"));
        stats(&dir)["spp"].as_u64().unwrap()
    });
    assert!(metered > 2 * dark, "{dark}, {metered}");
}

#[test]
fn thin_glass_is_partly_transparent_and_shadows_a_shadow_catcher() {
    let scene = br#"Scene(camera: (position: (0, 9, 0), look_at: (0, 0, 0), fov: 40), film: (transparent: true),
        materials: {"ground": ShadowCatcher(), "pane": ThinGlass(color: (0.5, 0.5, 0.5))}, lights: [Sun(direction: (1, -1, 0), irradiance: (1, 1, 1))],
        nodes: [(shape: Quad(size: (6, 2)), material: "ground"), (shape: Quad(), material: "pane", position: (0, 2, 0))])"#;
    let dir = TestDir::with(&[("a.ron", scene)]);
    assert_eq!(dir.run("a.ron --size 33x33 --spp 16 --screenshot a.png").0, 0);
    let png = image::open(dir.0.path().join("a.png")).unwrap().into_rgba8();
    // The pane lets 46% through, both of the background and of the sun.
    assert!((130..150).contains(&png[(16, 16)][3]) && (130..150).contains(&png[(26, 16)][3]) && png[(6, 16)][3] == 0);
}

#[test]
fn occlusion_and_whitted_modes_match_closed_forms() {
    let scene = br#"Scene(camera: (position: (0, 0.2, 3), look_at: (0, 0, 0), fov: 0.01), materials: {"white": Diffuse(color: (1, 1, 1))},
        nodes: [(shape: Plane, material: "white"), (shape: Plane, position: (0, 1, 0))], lights: [Point(position: (0, 0.5, 0), intensity: (1, 1, 1))])"#;
    let dir = TestDir::with(&[("a.ron", scene)]);
    let render = |flags: &str| mean(&dir.render(&format!("a.ron --size 4x4 --spp 1024 --mode {flags}")));
    // A ceiling at half the occlusion distance is hit within 60° of the normal, which leaves `cos²(60°) = 0.25` open.
    assert!(
        (render("occlusion --reach 2") - 0.25).abs() < 0.005 && (render("occlusion --reach 0.9") - 1.0).abs() < 1e-4
    );
    assert!((render("whitted") - 4.0 / std::f64::consts::PI).abs() < 1e-3 && render("paths") > 1.5);
}

#[test]
fn an_exr_has_its_aovs_and_shadow_catcher_alpha() {
    let scene = br#"Scene(camera: (position: (0, 9, 0), look_at: (0, 0, 0), fov: 40), sky: Uniform(color: (0.2, 0.2, 0.2)), film: (transparent: true),
        materials: {"ground": ShadowCatcher(), "red": Diffuse(color: (0.9, 0.1, 0.1))}, lights: [Sun(direction: (1, -1, 0), irradiance: (9, 9, 9))],
        nodes: [(shape: Quad(size: (6, 2)), material: "ground"), (shape: Quad(), material: "red", position: (0, 2, 0))])"#;
    let dir = TestDir::with(&[("a.ron", scene)]);
    assert_eq!(dir.run("a.ron --size 33x33 --spp 64 --layers albedo,normal,depth,id --screenshot a.exr").0, 0);
    let channels =
        read_all_flat_layers_from_file(dir.0.path().join("a.exr")).unwrap().layer_data.remove(0).channel_data.list;
    let channels: HashMap<_, FlatSamples> =
        channels.into_iter().map(|it| (it.name.to_string(), it.sample_data)).collect();
    let value = |name: &str, x: usize, y: usize| channels[name].value_by_flat_index(33 * y + x).to_f32();
    for (name, expected) in
        [("A", 1.0), ("albedo.R", 0.9), ("albedo.G", 0.1), ("normal.Y", 1.0), ("Z", 7.0), ("id", 2.0)]
    {
        assert!((value(name, 16, 16) - expected).abs() < 1e-4, "{name}");
    }
    assert_eq!(["A", "R", "id", "Z"].map(|name| value(name, 0, 0)), [0.0, 0.0, 0.0, f32::INFINITY]);
    assert!(value("A", 26, 16) > 0.88 && value("A", 6, 16) < 0.02 && value("R", 26, 16) == 0.0);

    assert_eq!(dir.run("a.ron --size 33x33 --spp 64 --screenshot a.png").0, 0);
    let png = image::open(dir.0.path().join("a.png")).unwrap().into_rgba8();
    assert!(png[(0, 0)][3] == 0 && png[(16, 16)][3] == 255 && png[(26, 16)][3] > 220);
    assert!(dir.run("a.ron --layers id --screenshot a.png").1.contains("only an .exr file"));
}

#[test]
fn exposure_auto_exposure_lut_and_bloom_are_applied() {
    let inverted: String =
        (0..8).map(|index| format!("{} {} {}\n", 1 - (index & 1), 1 - (index >> 1 & 1), 1 - (index >> 2))).collect();
    let emitter = br#"Scene(camera: (position: (0, 0, 30), look_at: (0, 0, 0)), materials: {"it": Emissive(radiance: (9, 9, 9))}, nodes: [(shape: Sphere(), material: "it")])"#;
    let dir = TestDir::with(&[
        ("a.ron", b"Scene(sky: Uniform(color: (0.01, 0.01, 0.01)), film: (exposure: 2))"),
        ("a.cube", format!("LUT_3D_SIZE 2\n{inverted}").as_bytes()),
        ("lamp.ron", emitter),
    ]);
    let pixel_value = |flags: &str| {
        assert_eq!(dir.run(&format!("a.ron --size 40x20 --spp 1 --screenshot a.png {flags}")).0, 0);
        image::open(dir.0.path().join("a.png")).unwrap().into_rgb8()[(9, 9)][0]
    };
    assert_eq!(
        ["", "--exposure 1", "--exposure 0 --auto-exposure", "--lut a.cube"].map(pixel_value),
        [56, 39, 118, 255 - 56]
    );
    let [plain, bloomed] =
        ["", "--glow 0.2"].map(|flags| dir.render(&format!("lamp.ron --size 64x64 --spp 4 {flags}")));
    assert!(
        (mean(&bloomed) / mean(&plain) - 1.0).abs() < 0.01
            && plain[32 * 64 + 26][0] == 0.0
            && bloomed[32 * 64 + 26][0] > 0.05
    );
}

#[test]
fn splatting_reproduces_depth_of_field() {
    let scene = CORNER.replace("fov: 30", "fov: 30, aperture: 0.15, focus_distance: 2");
    let dir = TestDir::with(&[("a.ron", scene.as_bytes()), ("sharp.ron", CORNER.as_bytes())]);
    let reference = dir.render("a.ron --spp 512 --seed 1");
    let error = |arguments: &str| squared_error(&dir.render(arguments), &reference);
    assert!(3.0 * error("a.ron --spp 8 --discs") < error("sharp.ron --spp 512").min(error("a.ron --spp 8")));
}
