//! Projections, lens shift, the near plane, and lenses in a photographer's units.

use super::*;

/// Renders a small glowing ball from a camera at the origin that looks along −Z. Returns the centre of its image, from 0 to
/// 1 to the right and upwards.
fn image_of_ball(position: &str, lens: &str) -> Option<[f64; 2]> {
    let scene = format!(
        r#"Scene(camera: (position: (0, 0, 0), look_at: (0, 0, -1), {lens}), render: (size: (128, 64), spp: 16),
        materials: {{"lamp": Emissive(radiance: (1, 1, 1))}}, nodes: [(shape: Sphere(radius: 0.1), material: "lamp", position: {position})])"#
    );
    let image = TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron");
    let weighted = |coordinate: fn(u32) -> f64| {
        (0..).zip(&image).map(|(index, pixel)| coordinate(index) * f64::from(pixel[0])).sum::<f64>()
    };
    let total = weighted(|_| 1.0);
    let across = weighted(|index| (f64::from(index % 128) + 0.5) / 128.0);
    let up = weighted(|index| (f64::from(index / 128) + 0.5) / 64.0);
    (total > 0.0).then(|| [across / total, up / total])
}

#[test]
fn each_projection_puts_a_point_where_it_belongs() {
    for (position, lens, expected) in [
        ("(1, 1, -4)", "fov: 90", [0.5625, 0.625]),
        ("(1, 1, -4)", "focal_length: 12", [0.5625, 0.625]),
        ("(1, 1, -4)", "fov: 90, shift: (0.25, -0.125)", [0.4375, 0.75]),
        ("(1, 1, -4)", "projection: Orthographic, height: 4", [0.625, 0.75]),
        ("(1, 1, -40)", "projection: Orthographic, height: 4, shift: (0, 0.5)", [0.625, 0.25]),
        ("(2, 0, 0)", "projection: Panoramic", [0.75, 0.5]),
        ("(-1, -1.4142, 1)", "projection: Panoramic", [0.125, 0.25]),
    ] {
        let actual = image_of_ball(position, lens).unwrap();
        assert!((0..2).all(|axis| (actual[axis] - expected[axis]).abs() < 0.004), "{lens}: {actual:?}");
    }
}

#[test]
fn the_near_plane_hides_what_is_before_it() {
    for projection in ["Perspective", "Orthographic", "Panoramic"] {
        let is_seen =
            |near: f64| image_of_ball("(0, 0, -4)", &format!("projection: {projection}, near: {near}")).is_some();
        assert!(is_seen(3.8) && !is_seen(4.2), "{projection}");
    }
}

#[test]
fn an_f_stop_is_the_focal_length_over_the_lens_diameter() {
    let blurred = |aperture: &str| image_of_ball("(0.3, 0, -4)", &format!("focal_length: 100, {aperture}"));
    assert_eq!(blurred("f_stop: 2"), blurred("aperture: 0.025"));
    assert_ne!(blurred("f_stop: 2"), blurred("aperture: 0"));
    let both = TestDir::with(&[("a.ron", b"Scene(\ncamera: (aperture: 0.1, f_stop: 2))")]).run("info a.ron");
    assert!(both.0 == 1 && both.1.contains("a.ron:2: a camera has an `aperture` or an `f_stop`, not both"), "{both:?}");
}

#[test]
fn a_film_that_cuts_through_glass_absorbs_only_there() {
    // The left half of the film is inside a box, with one unit of it left to cross. An opaque lamp is inside it too.
    for (lens, inside) in [
        ("projection: Orthographic, height: 2, near: 4", ""),
        ("fov: 1, near: 4", ""),
        (
            "fov: 1, near: 4",
            r#"(shape: Quad(size: (9, 9)), material: "lamp", position: (0, 0, -0.999), rotation: (90, 0, 0))"#,
        ),
    ] {
        for offset in [-0.001, 0.001] {
            let scene = format!(
                r#"Scene(camera: (position: ({offset}, 0, 4), look_at: ({offset}, 0, 0), {lens}), render: (size: (8, 1), spp: 4),
                sky: Uniform(color: (1, 1, 1)),
                materials: {{"ink": Glass(ior: 1, absorption: (1, 1, 1)), "lamp": Emissive(radiance: (1, 1, 1))}},
                nodes: [(shape: Box(size: (20, 20, 2)), material: "ink", position: (-10, 0, 0)), {inside}])"#
            );
            let image = TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron");
            assert_near(image[2][0].into(), (-1f64).exp());
            assert_near(image[5][0].into(), 1.0);
        }
    }
}

#[test]
fn the_sky_shows_beyond_the_far_plane() {
    let through = |far: f64| {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, 5), look_at: (0, 0, 0), fov: 1, far: {far}), sky: Uniform(color: (1, 1, 1)),
            materials: {{"black": Diffuse(color: (0, 0, 0))}}, nodes: [(shape: Sphere(), material: "black")])"#
        );
        mean(&TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron --size 4x4 --spp 1"))
    };
    assert_eq!([through(3.9), through(4.1)], [1.0, 0.0]);
}

#[test]
fn a_shadow_catcher_beyond_the_far_plane_shows_no_shadow() {
    let alpha = |far: f64| {
        let scene = format!(
            r#"Scene(camera: (position: (0, 1, 0), look_at: (0, 0, 0.01), fov: 1, far: {far}),
            lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))], materials: {{"floor": ShadowCatcher()}},
            nodes: [(shape: Plane, material: "floor"), (shape: Sphere(), position: (0, 3, 0))])"#
        );
        let folder = TestDir::with(&[("a.ron", scene.as_bytes())]);
        assert_eq!(folder.run("a.ron --size 4x4 --spp 16 --transparent --device cpu --screenshot a.png").0, 0);
        image::load_from_memory(&folder.read("a.png")).unwrap().to_rgba8()[(2, 2)][3]
    };
    assert!(alpha(0.9) == 0 && alpha(1.1) > 200, "{}, {}", alpha(0.9), alpha(1.1));
}
