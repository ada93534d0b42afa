//! Errors and warnings for invalid shapes.

use super::*;

#[test]
fn each_error_gives_its_cause_and_line() {
    let rule = |copies: &str, depth: u32| {
        format!(
            r#"rules: {{"a": (end: [(shape: Box())], copies: [{copies}]), "b": (copies: [(shape: Rule(name: "a"), scale: (3, 3, 3))])}}, nodes: [(shape: Rule(name: "a", depth: {depth}))]"#
        )
    };
    let node = |shape: &str| format!("nodes: [(shape: {shape})]");
    let image = png(4, 1, |_, _| [0; 3]);
    for (text, cause) in [
        (rule(r#"(shape: Rule(name: "a"), position: (1, 0, 0))"#, 2), "the rule `a` never shrinks"),
        (rule(r#"(shape: Rule(name: "b"), scale: (0.5, 0.5, 0.5))"#, 2), "never shrinks"),
        (rule(r#"(shape: Rule(name: "c"))"#, 2), "unknown rule `c`"),
        (rule("(shape: Plane)", 2), "a copy is a `Rule`"),
        (rule(r#"(shape: Box(), material: "pane")"#, 2), "thin glass"),
        (rule(r#"(shape: Box()), (shape: Rule(name: "a"), scale: (0.1, 0.1, 0.1))"#, 9), "smallest piece"),
        (rule(&"(shape: Box()),".repeat(65), 1), "limit of 64 copies"),
        (rule("", 1), "shows nothing"),
        (r#"rules: {"a": (copies: [], end: [(shape: Rule(name: "a"), scale: (0.5, 0.5, 0.5))])}"#.into(), "never ends"),
        (node(r#"Text(text: "a 語")"#), "the built-in font has no glyph for '語' (U+8A9E)"),
        (node(r#"Text(text: "a", font: "a.png")"#), "the font `a.png` is not a TrueType or OpenType font"),
        (node(r#"Text(text: "a", font: "gone.ttf")"#), "cannot find the font"),
        (node(r#"Text(text: " ")"#), "no letters"),
        (node(r#"Text(text: "a", bevel: 1)"#), "needs a depth"),
        (node(r#"Mosaic(file: "a.png", photos: "empty")"#), "the folder `empty` has no .jpg"),
        (node(r#"Mosaic(file: "a.png", photos: "gone")"#), "cannot be read"),
        (node(r#"Mosaic(file: "a.png", columns: 4096)"#), "past the limit"),
        (node(r#"HeightField(file: "a.png")"#), "not 4x1"),
        (node("Torus(radius: 1, tube: 1)"), "thinner than its radius"),
        (node("Blend(parts: [(shape: Cone())])"), "a part of a blend is"),
        (node("Blend(parts: [(shape: Box(), mode: Cut)])"), "the first part"),
        (node(r#"Mosaic(file: "a.png", gap: 1)"#), "leaves nothing"),
        (node("Box(), deform: [Twist(angle: 9)]"), "no vertices"),
        (node(r#"Landscape(depth: 2, materials: [(material: "red", above: 2, below: 1)])"#), "no prism is both"),
        (rule("(shape: Box())", 1).replace("depth: 1)", r#"depth: 1), material: "pane""#), "thin glass"),
        (node("Landscape(depth: 27)"), "from 0 to 26"),
        (node(r#"Landscape(depth: 2, materials: [(material: "glass")])"#), "no inside"),
        (node("Plane, scatter: [(shape: Box(), count: 1)]"), "a plane is endless"),
        (node(r#"Box(), scatter: [(shape: Mosaic(file: "a.png"), count: 1)]"#), "a node of its own"),
    ] {
        let message = load_with(&text, &[("a.png", &image), ("empty/notes.txt", b"")]).unwrap_err().to_string();
        assert!(message.contains("a.ron:3: ") && message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn a_damaged_font_gives_a_mesh_or_an_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut meshes = 0;
    let original = epaint_default_fonts::UBUNTU_LIGHT;
    for round in 0..60 {
        let mut font = original[..if round % 10 == 0 { rng.usize(..original.len()) } else { original.len() }].to_vec();
        for _ in 0..[3, 100, 3000][round % 3] {
            let offset = rng.usize(..font.len().min(if round % 3 == 0 { 600 } else { usize::MAX }));
            font[offset] = rng.u8(..);
        }
        meshes += u32::from(Scene::new().add_text(Text::new("AVg fi8").font(&font).bevel(0.01)).is_ok());
    }
    assert!((10..60).contains(&meshes), "{meshes}");
}
