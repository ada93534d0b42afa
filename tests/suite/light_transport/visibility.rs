//! Hiding nodes from some rays, opacity on analytic shapes, and the shadows of small things on large ones.

use super::*;

#[test]
fn a_node_and_its_children_can_be_hidden_from_each_kind_of_ray() {
    let views = |field: &str| {
        let rest = format!(
            r#"sky: Uniform(color: (1, 1, 1)), lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))],
            materials: {{"black": Diffuse(color: (0, 0, 0)), "white": Diffuse(color: (1, 1, 1)), "mirror": Mirror()}},
            nodes: [
                (shape: Quad(), material: "white"),
                (shape: Quad(), material: "mirror", position: (2, 0, 0)),
                (children: [(shape: Quad(size: (1e3, 1e3)), material: "black", position: (0, 1, 0))], {field}),
            ]"#
        );
        ["(1, 2, 0)", "(0, 0, 0)", "(2, 0, 0)"]
            .map(|towards| radiance_towards("(1, 0.5, 0)", towards, &rest, &[], "--spp 4 --caustics=off"))
    };
    for (field, expected) in [
        ("", [0.0, 0.0, 0.0]),
        ("in_camera: false", [1.0, 0.0, 0.0]),
        ("casts_shadows: false", [0.0, 1.0 + 1.0 / PI, 0.0]),
        ("in_reflections: false", [0.0, 0.0, 1.0]),
    ] {
        let actual = views(field);
        assert!(
            actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 0.01),
            "{field}: {actual:?}"
        );
    }
}

#[test]
fn rough_metal_shows_nothing_that_is_hidden_from_reflections() {
    let rest = r#"sky: Uniform(color: (1, 1, 1)),
        materials: {"black": Diffuse(color: (0, 0, 0)), "metal": Principled(color: (1, 1, 1), metallic: 1, roughness: 0.7)},
        nodes: [(shape: Quad(), material: "metal"), (shape: Plane, material: "black", position: (0, 1, 0), in_reflections: false)]"#;
    assert_near(radiance_towards("(1, 0.5, 0)", "(0, 0, 0)", rest, &[], ""), 1.0);
}

#[test]
fn a_hidden_emitter_lights_as_before() {
    for field in ["in_camera", "casts_shadows", "in_reflections"] {
        let lamp = format!(
            r#"(material: "lamp", shape: Quad(size: (2, 2)), position: (0, 1, 0), rotation: (180, 0, 0), {field}: false)"#
        );
        assert_near(floor_radiance(&lamp, "", &[]), square_form_factor());
    }
}

#[test]
fn each_surface_of_an_analytic_shape_has_its_opacity() {
    for (shape, surfaces) in
        [("Sphere()", 2), ("Box()", 2), ("Disc()", 1), ("Plane", 1), ("Blend(parts: [(shape: Sphere())])", 2)]
    {
        let rest = format!(
            r#"sky: Uniform(color: (1, 1, 1)), materials: {{"veil": Diffuse(color: (0, 0, 0), opacity: 0.25)}}, nodes: [(shape: {shape}, material: "veil")]"#
        );
        assert_near(radiance_towards("(0.1, 5, 0)", "(0.1, 0, 0)", &rest, &[], ""), 0.75f64.powi(surfaces));
    }
    let masked = r#"sky: Uniform(color: (1, 1, 1)), materials: {"veil": Diffuse(color: (0, 0, 0), opacity_texture: "a.png")}, nodes: [(shape: Plane, material: "veil")]"#;
    let mask = png(&[&[[0; 3], [0; 3], [255; 3], [255; 3]]]);
    let through = |x: f64| {
        radiance_towards(&format!("({x}, 5, 0)"), &format!("({x}, 0, 0)"), masked, &[("a.png", &mask)], "--spp 1")
    };
    assert_eq!([through(0.25), through(0.75)], [1.0, 0.0]);
}

#[test]
fn a_huge_quad_keeps_the_shadow_of_a_small_thing() {
    let rest = "lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))],
        nodes: [(shape: Quad(size: (1e6, 1e6))), (shape: Quad(size: (0.01, 0.01)), position: (0, 0.005, 0))]";
    let at = |x: &str| radiance_towards("(0.1, 0.02, 0)", &format!("({x}, 0, 0)"), rest, &[], "--bounces 1 --spp 1");
    assert_eq!(at("0"), 0.0);
    assert_near(at("0.02"), 0.8 / PI);
}
