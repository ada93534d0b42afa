//! Shader graphs in scene files. `ci/test_blender_nodes.py` compares their operations with Cycles'.

use super::*;

/// The red value of a graph at the point (0.25, 0, -0.25) of a quad, whose node is at (1, 0, 0).
fn value(nodes: &str, files: &[(&str, &[u8])]) -> f64 {
    let rest = format!(
        r#"textures: {{"it": Graph(nodes: {{{nodes}}})}}, materials: {{"lamp": Emissive(texture: "it", radiance: (1, 1, 1))}},
        nodes: [(shape: Quad(), material: "lamp", position: (1, 0, 0), attributes: (0, 0, 7, 0))]"#
    );
    radiance_towards("(1.25, 2, -0.25)", "(1.25, 0, -0.25)", &rest, files, "--spp 4")
}

#[test]
fn inputs_and_operations() {
    assert_near(value(r#""p": Position"#, &[]), 0.25);
    assert_near(value(r#""p": WorldPosition"#, &[]), 1.25);
    assert_near(value(r#""uv": Uv(0), "v": Y("uv")"#, &[]), 0.75);
    assert_near(value(r#""a": Attribute(2), "d": Distance, "sum": Add("a", "d")"#, &[]), 9.0);
    assert_near(value(r#""n": Normal, "d": Direction, "cos": Dot("n", "d"), "facing": Multiply("cos", -3)"#, &[]), 3.0);
    assert_near(
        value(r#""p": Position, "x": X("p"), "square": Multiply("x", "x"), "g": Gradient("square")"#, &[]),
        0.5,
    );
    assert_near(value(r#""p": Position, "t": Table(at: "p", values: [(1, 0, 0), (5, 0, 0)])"#, &[]), 2.0);
    assert_near(value(r#""p": Position, "zero": Floor("p"), "q": Divide(1, "zero"), "sum": Add("q", 1)"#, &[]), 1.0);
}

#[test]
fn an_image_is_read_as_it_is_asked_for() {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbaImage::from_pixel(1, 1, [255, 0, 0, 128].into()).write_to(&mut png, image::ImageFormat::Png).unwrap();
    for (read, expected) in [("Color", 1.0), ("Alpha", 0.502), ("Premultiplied", 0.2158)] {
        let nodes = format!(r#""i": Image(file: "a.png", at: 0.5, read: {read})"#);
        assert_near(value(&nodes, &[("a.png", png.get_ref())]), expected);
    }
}

#[test]
fn an_opacity_graph_knows_the_side_that_is_hit() {
    let rest = r#"sky: Uniform(color: (1, 1, 1)), materials: {"it": Diffuse(color: (0, 0, 0), opacity_texture: "front")},
        textures: {"front": Graph(nodes: {"d": Direction, "n": GeometricNormal, "cos": Dot("d", "n"), "is": Less("cos", 0)})},
        nodes: [(shape: Quad(), material: "it")]"#;
    assert_eq!(radiance_towards("(0.1, 1, 0)", "(0.1, 0, 0)", rest, &[], ""), 0.0);
    assert_near(radiance_towards("(0.1, -1, 0)", "(0.1, 0, 0)", rest, &[], ""), 1.0);
}

#[test]
fn a_graph_is_baked_for_a_sky_and_for_a_volume() {
    let sky = r#"textures: {"up": Graph(nodes: {"d": Direction, "y": Y("d")}), "flat": Graph(nodes: {"c": Constant(3)})},
        sky: Image(file: "up", background_texture: "flat")"#;
    assert_near(floor_radiance("", sky, &[]), 2.0 / 3.0);
    assert_near(radiance_towards("(0, 0, 0)", "(1, 1, 0)", sky, &[], ""), 3.0);

    let smoke = r#"sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Box(size: (2, 2, 2)), material: "smoke")],
        textures: {"x": Graph(bounds: ((-1, -1, -1), (1, 1, 1)), nodes: {"p": Position, "x": X("p")})},
        materials: {"smoke": Volume(absorption: (1, 1, 1), density_texture: "x")}"#;
    assert_near(radiance_towards("(0.25, 0, 5)", "(0.25, 0, 0)", smoke, &[], ""), (-0.5f64).exp());
}

#[test]
fn an_opacity_that_cannot_apply_gives_a_warning() {
    for (shape, is_ignored) in [("Sphere()", true), ("Quad()", false)] {
        let scene = format!(
            r#"Scene(sky: Uniform(color: (1, 1, 1)), textures: {{"x": Graph(nodes: {{"p": Position}})}},
            materials: {{"lace": Diffuse(opacity_texture: "x")}}, nodes: [(shape: {shape}, material: "lace")])"#
        );
        let (_, stderr) = TestDir::with(&[("a.ron", scene.as_bytes())]).run("info a.ron");
        assert_eq!(stderr.contains("`lace` has a graph as its opacity"), is_ignored, "{stderr}");
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let cases = [
        (r#""noise": Position, "a": Sin("noize")"#, "no earlier node is named `noize`"),
        (r#""a": Sin("a")"#, "no earlier node is named `a`"),
        (r#""a": Position, "a": Normal"#, "`a`"),
        (r#""a": Table(at: 0, values: [])"#, "at least one value"),
        (r#""a": Sine(1)"#, "Sine"),
        (r#""a": Uv(8)"#, "7"),
        ("", "at least one node"),
    ];
    for (nodes, cause) in cases {
        let scene = format!("Scene(\ntextures: {{\"it\": Graph(nodes: {{{nodes}}})}})");
        let (status, stderr) = TestDir::with(&[("a.ron", scene.as_bytes())]).run("info a.ron");
        assert!(status == 1 && stderr.contains("a.ron:2") && stderr.contains(cause), "{stderr}");
    }
}
