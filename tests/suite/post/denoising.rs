//! The built-in denoiser of files: its energy and error, transparent pictures, defocus and sequences.

use super::{CORNER, squared_error};
use crate::common::*;

const DENOISE: &str = "--denoise=builtin";

/// A ball on a shadow catcher, from above. The soft sun throws its shadow to the right, out of the picture.
const CATCHER: &[u8] = br#"Scene(camera: (position: (0, 9, 0), look_at: (0, 0, 0), fov: 25),
    render: (size: (48, 48)), film: (transparent: true), sky: Uniform(color: (0.3, 0.3, 0.3)),
    lights: [Sun(direction: (2, -1, 0), irradiance: (3, 3, 3), size: 20)], materials: {"ground": ShadowCatcher()},
    nodes: [(shape: Plane, material: "ground"), (shape: Sphere(radius: 0.6), position: (0, 0.6, 0))])"#;

/// The alpha of each pixel, in all three channels.
fn alpha(dir: &TestDir, flags: &str) -> Vec<[f32; 3]> {
    let (status, stderr) = dir.run(&format!("a.ron --device cpu --bits 16 --screenshot a.png {flags}"));
    assert_eq!(status, 0, "{stderr}");
    image::open(dir.0.path().join("a.png")).unwrap().into_rgba32f().pixels().map(|pixel| [pixel[3]; 3]).collect()
}

#[test]
fn it_keeps_the_brightness_and_lowers_the_error_at_every_sample_count() {
    // Without photons, the mirror's caustic is all fireflies, which hold a part of the light. In one picture that part is
    // a matter of luck, so the brightness is the mean of several.
    let with_fireflies = CORNER
        .replace("Diffuse()", "Mirror()")
        .replace("(2, 2, 2)", "(128, 128, 128)")
        .replace("(2, 2))", "(0.25, 0.25))")
        .replace("guiding: false", "guiding: false, caustics: false");
    for (scene, sample_counts, seeds) in [(CORNER, &[1, 4, 16, 256][..], 1), (&with_fireflies, &[64], 8)] {
        let dir = TestDir::with(&[("a.ron", scene.as_bytes())]);
        let reference = dir.render("a.ron --spp 2048 --seed 1");
        for spp in sample_counts {
            let [plain, denoised] = ["", DENOISE].map(|flag| dir.render(&format!("a.ron --spp {spp} {flag}")));
            let others =
                (1..seeds).map(|seed| mean(&dir.render(&format!("a.ron --spp {spp} --seed {seed} {DENOISE}"))));
            let brightness = (mean(&denoised) + others.sum::<f64>()) / f64::from(seeds) / mean(&reference);
            let gain = squared_error(&plain, &reference) / squared_error(&denoised, &reference);
            assert!(
                (brightness - 1.0).abs() < 0.01 && gain > 1.0,
                "{spp}: {brightness} as bright, {gain} times better"
            );
        }
    }
}

#[test]
fn a_catchers_shadow_is_denoised() {
    let dir = TestDir::with(&[("a.ron", CATCHER)]);
    let reference = alpha(&dir, "--spp 1024 --seed 1");
    let [plain, denoised] = ["", DENOISE].map(|flag| alpha(&dir, &format!("--spp 16 {flag}")));
    let gain = squared_error(&plain, &reference) / squared_error(&denoised, &reference);
    assert!(gain > 4.0 && (mean(&denoised) / mean(&reference) - 1.0).abs() < 0.02, "{gain}");
}

#[test]
fn a_catchers_shadow_has_a_strength_and_fades_before_the_edge() {
    let dir = TestDir::with(&[("a.ron", CATCHER)]);
    let [full, half, faded] =
        ["", "--shadow-strength 0.5", "--shadow-fade 0.2"].map(|flags| alpha(&dir, &format!("--spp 64 {flags}")));
    let [ball, near_shadow, edge] = [24, 35, 47].map(|x| 24 * 48 + x);
    assert_eq!([&full, &half, &faded].map(|image| image[ball][0]), [1.0; 3]);
    assert!(full[edge][0] > 0.2 && faded[edge][0] < 0.01);
    assert!((half[near_shadow][0] / full[near_shadow][0] - 0.5).abs() < 1e-3);
    assert_eq!(faded[near_shadow], full[near_shadow]);
}

#[test]
fn a_background_that_is_out_of_focus_is_denoised() {
    let scene = br#"Scene(camera: (position: (0, 9, 0), look_at: (0, 0, 0), aperture: 0.2, focus_distance: 1),
        render: (size: (48, 48)), textures: {"checks": Checker(scale: 0.5, colors: ((1, 1, 1), (0.1, 0.1, 0.1)))},
        materials: {"glow": Emissive(radiance: (1, 1, 1), texture: "checks")}, nodes: [(shape: Plane, material: "glow")])"#;
    let dir = TestDir::with(&[("a.ron", scene)]);
    let reference = dir.render("a.ron --spp 2048 --seed 1");
    let [plain, denoised] = ["", DENOISE].map(|flag| dir.render(&format!("a.ron --spp 64 {flag}")));
    let gain = squared_error(&plain, &reference) / squared_error(&denoised, &reference);
    assert!(gain > 3.0, "{gain}");
}

/// The last two frames of a denoised sequence, and the same frames rendered one at a time.
fn last_frames(scene: &str) -> [[Vec<[f32; 3]>; 2]; 2] {
    let dir = TestDir::with(&[("a.ron", scene.as_bytes())]);
    for flags in ["0..10 --screenshot all-#.pfm", "8 --screenshot one-#.pfm", "9 --screenshot one-#.pfm"] {
        assert_eq!(dir.run(&format!("a.ron --device cpu --spp 8 {DENOISE} --frames {flags}")).0, 0);
    }
    ["all", "one"].map(|name| [8, 9].map(|number| dir.read_pfm(&format!("{name}-{number}.pfm"))))
}

#[test]
fn what_stands_still_in_a_sequence_hardly_flickers() {
    let turning = CORNER.replace(r#"material: "ball","#, r#"material: "ball", spin: (0, 90, 0),"#);
    let [together, apart] = last_frames(&turning).map(|[before, after]| squared_error(&before, &after).sqrt());
    assert!(together < 0.25 * apart, "{together}, {apart}");
}

#[test]
fn a_shadow_that_moves_in_a_sequence_leaves_no_trail() {
    let scene = r#"Scene(camera: (position: (0, 4, 0), look_at: (0, 0, 0)), render: (size: (64, 32)),
        sky: Uniform(color: (0.1, 0.1, 0.1)), lights: [Sun(direction: (0, -1, 0), irradiance: (3, 3, 3), size: 2)],
        nodes: [(shape: Plane), (shape: Sphere(radius: 0.5),
            animation: (keys: [(time: 0, position: (-2, 6, 0)), (time: 0.5, position: (2, 6, 0))]))])"#;
    let [[_, together], [before, apart]] = last_frames(scene);
    assert!(squared_error(&together, &apart) < 0.01 * squared_error(&before, &apart));
}
