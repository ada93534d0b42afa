//! Thin and nested glass, the principled material, and texture maps.

use super::*;

const FURNACE: &str = "sky: Uniform(color: (1, 1, 1))";

/// Transmittance of thin glass, including internal reflections: `T = (1 - R) / (1 + R)`.
fn slab_transmittance(reflectance: f64) -> f64 {
    (1.0 - reflectance) / (1.0 + reflectance)
}

#[test]
fn lights_shine_through_thin_glass_of_any_shape() {
    let under = |panes: &str, light: &str| {
        let rest = format!(
            r#"materials: {{"white": Diffuse(color: (1, 1, 1)), "pane": ThinGlass(color: (0.5, 1, 1)), "lamp": Emissive(radiance: (1, 1, 1))}},
            nodes: [(shape: Plane, material: "white"), {panes}], {light}"#
        );
        radiance_towards("(3, 0.5, 0)", "(0, 0, 0)", &rest, &[], "--bounces 1")
    };
    let sun = "lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))]";
    let per_surface = 0.5 * slab_transmittance(0.04);
    // The shadow ray hits the quad on the edge between its triangles.
    assert_near(under(r#"(shape: Quad(), material: "pane", position: (0, 1, 0))"#, sun), per_surface / PI);
    assert_near(under(r#"(shape: Plane, material: "pane", position: (0, 1, 0))"#, sun), per_surface / PI);
    assert_near(
        under(r#"(shape: Sphere(), material: "pane", position: (0, 3, 0))"#, sun),
        per_surface * per_surface / PI,
    );
    // Light sampling and BSDF sampling must be attenuated alike. The light and camera rays both cross the dome at
    // normal incidence.
    let dome =
        r#"(shape: Sphere(radius: 0.5), material: "pane"), (shape: Sphere(), material: "lamp", position: (0, 2, 0))"#;
    assert_near(under(dome, ""), 0.25 * per_surface * per_surface);
}

#[test]
fn thin_glass_tints_only_the_area_lights_behind_it() {
    let light = "lights: [Rectangle(position: (0, 2, 0), size: (2, 2), intensity: (4, 4, 4), in_camera: true)]";
    let looking_up = |pane: &str, heights: [f64; 2]| {
        let [first, second] = heights.map(|y| format!(r#"(shape: Quad(), material: "pane", position: (0, {y}, 0))"#));
        let rest = format!(r#"materials: {{"pane": {pane}}}, nodes: [{first}, {second}], {light}"#);
        radiance_towards("(0.1, 0, 0)", "(0.1, 1, 0)", &rest, &[], "")
    };
    assert_near(looking_up("ThinGlass(color: (0.5, 1, 1), ior: 1)", [3.0, 4.0]), 1.0);
    assert_near(looking_up("ThinGlass(color: (0.5, 1, 1), ior: 1)", [1.0, 3.0]), 0.5);
    assert_near(looking_up("ThinGlass(color: (0, 0, 0))", [3.0, 4.0]), 1.0);
    let clear_wall = "Principled(color: (1, 1, 1), roughness: 0, transmission: 1, thin_walled: true, specular: 0)";
    assert_near(looking_up(clear_wall, [3.0, 4.0]), 1.0);
}

#[test]
fn an_even_map_of_an_index_of_refraction_equals_the_value_that_it_gives() {
    let render = |material: &str| {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0)), render: (size: (16, 16), spp: 1024),
            sky: Gradient(zenith: (4, 4, 4), horizon: (0.2, 0.2, 0.2), ground: (1, 0, 0)),
            textures: {{"grey": Checker(colors: ((0.25, 0.25, 0.25), (0.25, 0.25, 0.25))),
                "black": Checker(colors: ((0, 0, 0), (0, 0, 0)))}},
            materials: {{"it": {material})}}, nodes: [(shape: Sphere(), material: "it")])"#
        );
        TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron")
    };
    for (start, field) in [
        ("Glass(", "ior"),
        ("Glass(roughness: 0.3, ", "ior"),
        ("Principled(color: (0, 0, 0), roughness: 0.2, ", "ior"),
        ("Principled(color: (0, 0, 0), specular: 0, coat: 1, ", "coat_ior"),
        ("Principled(color: (0, 0, 0), iridescence: 1, ", "iridescence_ior"),
    ] {
        for (texture, value) in [("grey", 1.25), ("black", 1.0)] {
            let mapped = render(&format!(r#"{start}{field}: 2, {field}_texture: "{texture}""#));
            let plain = render(&format!("{start}{field}: {value}"));
            let pairs = mapped.as_flattened().iter().zip(plain.as_flattened());
            let difference: f32 = pairs.map(|(a, b)| (a - b).abs()).sum();
            let total: f32 = plain.as_flattened().iter().sum();
            assert!(difference < 0.002 * total, "{start}{field}, {texture}: {}", difference / total);
        }
    }
}

#[test]
fn the_maps_of_a_clear_walls_layers_also_change_what_it_transmits() {
    for layer in [
        r#"coat: 1, coat_color: (0, 1, 1), coat_texture: "black""#,
        r#"coat: 1, coat_ior: 2.5, coat_ior_texture: "black""#,
        r#"iridescence_ior: 2.5, iridescence_texture: "black""#,
        r#"iridescence: 1, iridescence_ior: 2, iridescence_thickness_texture: "black""#,
        r#"ior: 3, specular_color_texture: "black""#,
    ] {
        let rest = format!(
            r#"{FURNACE}, textures: {{"black": Checker(colors: ((0, 0, 0), (0, 0, 0)))}},
            materials: {{"it": Principled(color: (1, 1, 1), roughness: 0, transmission: 1, thin_walled: true, {layer})}},
            nodes: [(shape: Quad(), material: "it")]"#
        );
        assert_near(radiance_towards("(0.1, 4, 0)", "(0, 0, 0)", &rest, &[], ""), 1.0);
    }
}

#[test]
fn specular_scales_the_reflection_of_solid_glass() {
    let reflectance = |specular: f64| {
        let rest = format!(
            r#"{FURNACE}, nodes: [(shape: Sphere(), material: "it")],
            materials: {{"it": Principled(roughness: 0, transmission: 1, absorption: (99, 99, 99), specular: {specular})}}"#
        );
        radiance_towards("(0, 0, 4)", "(0, 0, 0)", &rest, &[], "--spp 8192")
    };
    assert_near(reflectance(1.0), 0.04);
    assert_near(reflectance(0.5), 0.02);
    assert!(reflectance(0.0) < 1e-6);
}

#[test]
fn white_furnace() {
    for material in [
        "ThinGlass()",
        "Principled(color: (1, 1, 1), roughness: 0.3)",
        "Principled(color: (1, 1, 1), roughness: 0, metallic: 0.3, transmission: 0.5)",
        "Principled(color: (1, 1, 1), roughness: 0.5, transmission: 1, coat: 0.1)",
        r#"Mirror(bump_texture: "dents")"#,
        r#"Glass(roughness: 0.3, ior_texture: "dents")"#,
        r#"Principled(color: (1, 1, 1), transmission: 0.5, ior: 2, ior_texture: "dents")"#,
    ] {
        let rest = format!(
            r#"{FURNACE}, textures: {{"dents": Turbulence(scale: 9, relief: 0.5)}}, materials: {{"it": {material}}}, nodes: [(shape: Sphere(), material: "it")]"#
        );
        for towards in ["(0, 0, 0)", "(0.6, 0.5, 0)", "(0, 0.99, 0)"] {
            let actual = radiance_towards("(0, 0, 90)", towards, &rest, &[], "--bounces 256");
            assert!((actual - 1.0).abs() < 0.02, "{material} at {towards}: {actual}");
        }
    }
}

#[test]
fn nested_dielectrics_follow_their_priorities() {
    let through = |outer: &str, inner: &str, shift: f64| {
        let rest = format!(
            r#"{FURNACE}, materials: {{"outer": Glass({outer}), "inner": Glass({inner})}},
            nodes: [(shape: Sphere(), material: "outer"), (shape: Sphere(radius: 0.5), material: "inner", position: (0, 0, {shift}))]"#
        );
        radiance_towards("(0, 0, 9)", "(0, 0, 0)", &rest, &[], "")
    };
    let dark = "ior: 1, absorption: (0.3, 0, 0)";
    let darker = "ior: 1, absorption: (1, 0, 0)";
    assert_near(through(dark, &format!("{darker}, priority: 1"), 0.0), (-1.3f64).exp());
    assert_near(through(&format!("{dark}, priority: 2"), &format!("{darker}, priority: 1"), 0.0), (-0.6f64).exp());
    for shift in [-1.0, 1.0] {
        assert_near(
            through(&format!("{dark}, priority: 2"), &format!("{darker}, priority: 1"), shift),
            (-1.1f64).exp(),
        );
    }
    // Without priorities, every interface is with air.
    assert_near(through(dark, darker, 0.0), (-1.15f64).exp());
    // An index-matched black absorber reflects nothing, so only the outer surface does.
    assert!((through("ior: 1.5", "ior: 1.5, absorption: (99, 0, 0), priority: 1", 0.0) - 0.04).abs() < 0.002);
}

/// Irradiance from a sun on a white plane that has `texture` bound to the material field `fields`.
fn plane_with(fields: &str, texture: &str, sun: &str, image: &[u8]) -> f64 {
    let rest = format!(
        r#"textures: {{"map": {texture}}}, materials: {{"it": Diffuse(color: (1, 1, 1), {fields}: "map")}},
        nodes: [(shape: Plane, material: "it")], lights: [Sun(direction: {sun}, irradiance: (1, 1, 1))]"#
    );
    PI * radiance_towards("(0.5, 5, -0.5)", "(0.5, 0, -0.5)", &rest, &[("a.png", image)], "")
}

#[test]
fn normal_and_bump_maps_tilt_a_surface_the_same_way() {
    // Both normal maps have a slope of 0.5, one facing -u and the other +v.
    let left = png(&[&[[77, 128, 230]]]);
    let up = png(&[&[[128, 178, 229]]]);
    let ramp = png(&[&[0, 40, 80, 120, 160, 200, 240].map(|code| [code; 3])]);
    let image = r#"Image(file: "a.png")"#;
    let heights = format!(r#"Image(file: "a.png", relief: {})"#, 0.5 * 255.0 / 280.0);
    assert_near(plane_with("normal_texture", image, "(1, -2, 0)", &left), 1.0);
    assert_near(plane_with("normal_texture", image, "(0, -2, 1)", &up), 1.0);
    assert_near(plane_with("normal_texture", r#"Image(file: "a.png", triplanar: true)"#, "(0, -2, 1)", &up), 1.0);
    assert_near(plane_with("bump_texture", &heights, "(1, -2, 0)", &ramp), 1.0);
    assert_near(plane_with("bump_texture", &heights, "(-1, -2, 0)", &ramp), 0.6);
}

#[test]
fn tangent_maps_in_batches_match_those_shaded_one_by_one() {
    let normals = png(&[&[[77, 150, 230], [160, 90, 220]], &[[128, 178, 229], [100, 100, 240]]]);
    let materials = [
        r#"Principled(roughness: 0.4, normal_texture: "map""#,
        r#"Principled(coat: 1, coat_roughness: 0.3, coat_normal_texture: "map", normal_texture: "map""#,
        r#"Principled(metallic: 1, roughness: 0.5, anisotropy: 0.9, anisotropy_rotation: 30, anisotropy_direction_texture: "map""#,
    ];
    for material in materials {
        // A bump map, however flat, keeps the others from being deferred.
        let [deferred, immediate] = ["", r#", bump_texture: "flat""#].map(|bump| {
            let scene = format!(
                r#"Scene(camera: (position: (0, 2, 3), look_at: (0, 0, 0)), render: (size: (32, 32), spp: 4, bounces: 1),
                textures: {{"map": Image(file: "a.png", scale: (-3, 2)), {}}}, materials: {{"it": {material}{bump})}},
                nodes: [(shape: Quad(size: (4, 4)), material: "it", rotation: (0, 20, 0), scale: (1, 1, -2)),
                    (shape: Sphere(radius: 0.5), material: "it", scale: (1, 2, 1))],
                lights: [Sun(direction: (1, -2, 1), irradiance: (3, 3, 3))])"#,
                if bump.is_empty() { "" } else { r#""flat": Image(file: "b.png")"# },
            );
            TestDir::with(&[("a.ron", scene.as_bytes()), ("a.png", &normals), ("b.png", &png(&[&[[0; 3]]]))]).render("a.ron")
        });
        let difference: f32 = deferred.iter().zip(&immediate).map(|(a, b)| (a[0] - b[0]).abs()).sum();
        assert!(f64::from(difference) < 1e-3 * mean(&immediate) * immediate.len() as f64, "{material}: {difference}");
    }
}

#[test]
fn a_flipped_quad_on_a_plane_is_lit() {
    let scene = br#"Scene(camera: (position: (0, 3, 1), look_at: (0, 0, 0), fov: 20), sky: Uniform(color: (1, 1, 1)),
        materials: {"it": Diffuse(color: (0.5, 0.5, 0.5))},
        nodes: [(shape: Plane, material: "it"), (shape: Quad(size: (9, 9)), material: "it", rotation: (180, 0, 0))])"#;
    assert_near(mean(&TestDir::with(&[("a.ron", scene)]).render("a.ron --size 16x16 --spp 4")), 0.5);
}

#[test]
fn a_procedural_texture_moves_with_its_shape_and_keeps_world_units() {
    let radiance_at = |x: f64| {
        let rest = r#"textures: {"it": Checker(colors: ((1, 1, 1), (0, 0, 0)))}, materials: {"it": Emissive(radiance: (1, 1, 1), texture: "it")},
            nodes: [(shape: Quad(size: (9, 9)), material: "it", position: (0.5, 0, 0))]"#;
        radiance_towards(&format!("({x}, 5, 0.5)"), &format!("({x}, 0, 0.5)"), rest, &[], "--spp 1")
    };
    assert_eq!([0.4, 0.6, 1.4, 1.6].map(radiance_at), [0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn mip_maps_turn_a_fine_texture_into_its_mean() {
    let scene = br#"Scene(camera: (position: (0, 99, 0), look_at: (0, 0, 0)), materials: {"it": Emissive(radiance: (1, 1, 1), texture: "a.png")},
        nodes: [(shape: Plane, material: "it")])"#;
    let dir = TestDir::with(&[("a.ron", scene), ("a.png", &png(&[&[[255; 3], [0; 3]], &[[0; 3], [255; 3]]]))]);
    let is_uniform = |flags: &str| {
        dir.render(&format!("a.ron --size 8x8 --spp 1 {flags}")).iter().all(|pixel| (pixel[0] - 0.5).abs() < 0.01)
    };
    assert!(is_uniform("--mipmaps") && !is_uniform(""));
}

#[test]
fn frosted_glass_makes_no_fireflies_under_an_even_sky() {
    let scene = r#"Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0), fov: 20), render: (size: (32, 32), spp: 64),
        sky: Uniform(color: (1, 1, 1)), materials: {"a": Glass(roughness: 0.7)}, nodes: [(shape: Sphere(), material: "a")])"#;
    let image = TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron");
    assert_near(mean(&image), 1.0);
    assert!(image.iter().all(|pixel| pixel[0] < 1.4));
}

#[test]
fn the_default_bounces_let_light_out_of_frosted_glass() {
    for (glass, towards) in [("ior: 2.4, roughness: 0.25", "(0.5, 0, 0)"), ("roughness: 0.12", "(0, 0.99, 0)")] {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, 90), look_at: {towards}, fov: 0.01), render: (size: (8, 8), spp: 512), {FURNACE},
            materials: {{"it": Glass({glass})}}, nodes: [(shape: Sphere(), material: "it")])"#
        );
        let actual = mean(&TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron"));
        assert!((actual - 1.0).abs() < 0.02, "{glass}: {actual}");
    }
}

#[test]
fn nested_glass_sees_the_mapped_ior_of_the_glass_around_it() {
    let render = |outer: &str| {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0), fov: 20), render: (size: (16, 16), spp: 64),
            sky: Gradient(zenith: (4, 0, 0), horizon: (0, 1, 0), ground: (0, 0, 2)),
            textures: {{"grey": Checker(colors: ((0.2, 0.2, 0.2), (0.2, 0.2, 0.2)))}},
            materials: {{"outer": Glass({outer}, priority: 1), "inner": Glass(ior: 1.5, priority: 2)}},
            nodes: [(shape: Sphere(), material: "outer"), (shape: Sphere(radius: 0.6), material: "inner")])"#
        );
        TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron")
    };
    let mapped = render(r#"ior: 2, ior_texture: "grey""#);
    let plain = render("ior: 1.2");
    let difference: f32 = mapped.as_flattened().iter().zip(plain.as_flattened()).map(|(a, b)| (a - b).abs()).sum();
    assert!(difference < 0.03 * plain.as_flattened().iter().sum::<f32>(), "{difference}");
}

#[test]
fn vertex_alpha_lets_the_sky_through() {
    let card = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n\
property float red\nproperty float alpha\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n\
-1 -1 0 0 0\n1 -1 0 0 0\n0 3 0 0 1\n3 0 1 2\n";
    let rest = format!(r#"{FURNACE}, nodes: [(shape: Mesh(file: "a.ply"))]"#);
    assert_near(radiance_towards("(0, 0, 4)", "(0, 0, 0)", &rest, &[("a.ply", card.as_bytes())], ""), 0.75);
}

#[test]
fn a_single_face_of_glass_scales_radiance_unless_told_not_to() {
    let through = |is_unscaled: bool| {
        let glass = format!("color: (1, 1, 1), roughness: 0, transmission: 1, unscaled_radiance: {is_unscaled}");
        let rest =
            format!(r#"{FURNACE}, materials: {{"it": Principled({glass})}}, nodes: [(shape: Quad(), material: "it")]"#);
        radiance_towards("(0.1, 1, 0)", "(0.1, 0, 0)", &rest, &[], "")
    };
    assert_near(through(false), 0.04 + 0.96 / 2.25);
    assert_near(through(true), 1.0);
}

#[test]
fn a_limit_on_diffuse_bounces_does_not_count_a_mirror() {
    // In a furnace, each diffuse bounce adds one term of the series of the albedo.
    let rest = r#"materials: {
            "wall": Principled(color: (0.5, 0.5, 0.5), specular: 0, emission: (1, 1, 1)),
            "mirror": Mirror(),
        },
        nodes: [(shape: Mesh(file: "a.obj"), material: "wall"), (shape: Sphere(radius: 0.01), material: "mirror")]"#;
    let room = format!("{CUBE}{INWARD_FACES}");
    for (limit, expected) in [(1, 1.5), (3, 1.875)] {
        let flags = format!("--diffuse-bounces {limit}");
        let radiance = radiance_towards("(0, 0, 0.5)", "(0, 0, 0)", rest, &[("a.obj", room.as_bytes())], &flags);
        assert_near(radiance, expected);
    }
}
