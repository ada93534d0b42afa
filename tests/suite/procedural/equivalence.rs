//! Compares each shape with an equivalent made of explicit meshes or nodes.

use super::*;
use std::f32::consts::TAU;
use std::fmt::Write;

const FLOOR: &str = "(shape: Plane, position: (0, -1.01, 0))";
const EXACT: [f32; 2] = [f32::MIN, 1e-4];

/// A flat-shaded OBJ of the parametric surface `point(u, v)` over `[0, 1]^2`.
fn grid_obj([columns, rows]: [u32; 2], point: impl Fn(f32, f32) -> [f32; 3]) -> String {
    let mut text = String::new();
    for (u, v) in (0..columns * rows).map(|index| (index % columns, index / columns)) {
        for [x, y, z] in [[u, v], [u + 1, v], [u + 1, v + 1], [u, v + 1]]
            .map(|[u, v]| point(u as f32 / columns as f32, v as f32 / rows as f32))
        {
            writeln!(text, "v {x} {y} {z}").unwrap();
        }
        text += "f -4 -3 -2\nf -4 -2 -1\n";
    }
    text
}

/// An OBJ of a `[radius, height]` profile revolved about Y.
fn lathe(sides: u32, profile: &[[f32; 2]]) -> String {
    grid_obj([sides, profile.len() as u32 - 1], |u, v| {
        let [radius, y] = profile[(v * (profile.len() - 1) as f32).round() as usize];
        let angle = TAU * (u % 1.0 + 0.5 / sides as f32);
        [radius * angle.sin(), y, radius * angle.cos()]
    })
}

fn shapes_and_meshes() -> Vec<(&'static str, String)> {
    let cylinder = |radius: f32, half: f32| [[0.0, -half], [radius, -half], [radius, half], [0.0, half]];
    let circle = |index: u32| (TAU * (index % 64) as f32 / 64.0).sin_cos();
    let torus = Vec::from_iter((0..=64).map(circle).map(|(sin, cos)| [0.7 + 0.25 * cos, 0.25 * sin]));
    let sphere = Vec::from_iter((0..=32).map(circle).map(|(sin, cos)| [0.8 * sin.max(0.0), -0.8 * cos]));
    vec![
        ("Box(size: (1.2, 1.6, 1.2))", lathe(4, &cylinder(0.6 * 2f32.sqrt(), 0.8))),
        ("Cylinder(radius: 0.7, height: 1.5)", lathe(128, &cylinder(0.7, 0.75))),
        ("Cone(radius: 0.9, height: 1.6)", lathe(128, &[[0.0, -0.8], [0.9, -0.8], [0.0, 0.8]])),
        ("Disc(radius: 0.9)", lathe(128, &[[0.9, 0.0], [0.0, 0.0]])),
        ("Prism(sides: 5, radius: 0.8, height: 1.2)", lathe(5, &cylinder(0.8, 0.6))),
        ("Torus(radius: 0.7, tube: 0.25)", lathe(96, &torus)),
        ("Blend(parts: [(shape: Torus(radius: 0.7, tube: 0.25))])", lathe(96, &torus)),
        (
            "Blend(parts: [(shape: Box(size: (3, 3, 3))), (shape: Sphere(radius: 0.8), mode: Intersect)])",
            lathe(64, &sphere),
        ),
        (
            "Blend(parts: [(shape: Cylinder(radius: 0.8)), (shape: Cylinder(radius: 0.4), position: (0, 0.5, 0), mode: Cut)])",
            lathe(128, &[[0.0, -0.5], [0.8, -0.5], [0.8, 0.5], [0.4, 0.5], [0.4, 0.0], [0.0, 0.0]]),
        ),
    ]
}

fn check_analytic_shapes(device: Device) {
    for (shape, mesh) in shapes_and_meshes() {
        for (material, samples, tolerance) in [("red", 8, 0.02), ("glass", 64, 0.04), ("lamp", 64, 0.03)] {
            let [mut analytic, mut meshed] = [shape, r#"Mesh(file: "a.obj")"#].map(|shape| {
                let node = format!(
                    r#"(shape: {shape}, material: "{material}", rotation: (25, 10, 15), scale: (-1, 0.8, 0.9))"#
                );
                load_with(&format!("{STAGE}, nodes: [{FLOOR}, {node}]"), &[("a.obj", mesh.as_bytes())]).unwrap()
            });
            if (material, device) == ("red", Device::Cpu) {
                assert_same_hits(shape, &mut analytic, &mut meshed, [-1.0, 0.02]);
            }
            let error =
                max_block_error(&render(&mut analytic, samples, device), &render(&mut meshed, samples, Device::Cpu));
            assert!(error < tolerance, "{shape} as {material}: {error}");
        }
    }
}

#[test]
fn analytic_shapes_match_fine_meshes_as_diffuse_glass_and_emitters() {
    check_analytic_shapes(Device::Cpu);
}

/// A rule's copies: each is a shape (`None` to recurse) and the text of its other fields.
type Copies = Vec<(Option<&'static str>, String)>;

fn rules() -> [(Copies, &'static str); 2] {
    let cells = (0..27)
        .map(|index| [index % 3 - 1, index / 3 % 3 - 1, index / 9 - 1])
        .filter(|cell: &[i32; 3]| cell.iter().filter(|&&it| it == 0).count() < 2);
    let sponge = cells
        .map(|cell| cell.map(|it| it as f32 / 2.0))
        .map(|[x, y, z]| (None, format!("position: ({x}, {y}, {z}), scale: (0.3333, 0.3333, 0.3333)")));
    let tree = vec![
        (Some("Cone(radius: 0.2)"), r#"position: (0, -0.4, 0), material: "blue""#.into()),
        (Some("Sphere(radius: 0.25)"), r#"position: (0.3, -0.5, 0.4), material: "glass""#.into()),
        (None, "position: (0.4, 0.3, 0), rotation: (10, 70, -40), scale: (0.6, 0.7, 0.6)".into()),
        (None, "position: (-0.4, 0.3, 0.1), rotation: (0, 0, 35), scale: (-0.6, 0.6, 0.6)".into()),
    ];
    [(sponge.collect(), "Box(size: (1.5, 1.5, 1.5))"), (tree, "Torus(radius: 0.6)")]
}

fn expand(copies: &Copies, end: &str, depth: u32) -> String {
    let copy = |(shape, rest): &(Option<&str>, String)| match shape {
        Some(shape) => format!("(shape: {shape}, {rest}),"),
        None => format!("({rest}, children: [{}]),", expand(copies, end, depth - 1)),
    };
    if depth == 0 { format!(r#"(shape: {end}, material: "red")"#) } else { copies.iter().map(copy).collect() }
}

#[track_caller]
fn assert_equivalent(name: &str, [mut procedural, mut explicit]: [Scene; 2], tolerances: [f32; 2], device: Device) {
    assert_same_hits(name, &mut procedural, &mut explicit, tolerances);
    let error = max_block_error(&render(&mut procedural, 16, device), &render(&mut explicit, 16, Device::Cpu));
    assert!(error < 0.02, "{name}: {error}");
}

fn check_rules(device: Device) {
    for ((copies, end), depth) in rules().into_iter().zip([2, 4]) {
        let copy = |(shape, rest): &(Option<&str>, String)| {
            format!("(shape: {}, {rest}),", shape.unwrap_or(r#"Rule(name: "it")"#))
        };
        let rule = format!(
            r#"rules: {{"it": (copies: [{}], end: [(shape: {end})])}}"#,
            copies.iter().map(copy).collect::<String>()
        );
        let node = format!(r#"(shape: Rule(name: "it", depth: {depth}), material: "red")"#);
        let scenes = [node, expand(&copies, end, depth)]
            .map(|nodes| load(&format!("{STAGE}, {rule}, nodes: [{FLOOR}, {nodes}]")));
        assert_equivalent(end, scenes, EXACT, device);
    }
}

#[test]
fn a_rule_matches_its_expansion_into_nodes() {
    check_rules(Device::Cpu);
}

fn check_height_fields(device: Device) {
    let level =
        |x: u32, z: u32| (120.0 + 60.0 * (0.5 * x as f32).sin() + 50.0 * (0.4 * (z + x / 4) as f32).cos()) as u8;
    let mesh = grid_obj([18 * 5, 10 * 5], |u, v| {
        let (x, z) = (18.0 * u, 10.0 - 10.0 * v);
        let row =
            |z: u32| f32::from(level(x as u32, z)) * (1.0 - x.fract()) + f32::from(level(x as u32 + 1, z)) * x.fract();
        [
            2.0 * u - 1.0,
            (row(z as u32) * (1.0 - z.fract()) + row(z as u32 + 1) * z.fract()) / 255.0 * 0.5,
            1.0 - 2.0 * v,
        ]
    });
    let files = [("a.png", &png(19, 11, |x, z| [level(x, z); 3])[..]), ("a.obj", mesh.as_bytes())];
    let scenes = [r#"HeightField(file: "a.png", size: (2, 0.5, 2))"#, r#"Mesh(file: "a.obj")"#].map(|shape| {
        load_with(&format!(r#"{STAGE}, nodes: [{FLOOR}, (shape: {shape}, material: "red")]"#), &files).unwrap()
    });
    assert_equivalent("heights", scenes, [f32::MIN, 0.01], device);
}

#[test]
fn a_height_field_agrees_with_a_fine_mesh() {
    check_height_fields(Device::Cpu);
}

/// Measures each prism's height with a vertical ray, and rebuilds the terrain as a mesh.
fn check_terrain(device: Device) {
    let shape = r#"Landscape(depth: 4, size: 2, seed: 5, relief: 0.2, jitter: 1.5, materials: [(material: "red")])"#;
    let mut procedural = load(&format!("{STAGE}, nodes: [(shape: {shape})]"));
    let mut mesh = String::new();
    let bottom = procedural.cast_ray(Ray::new([0.1, -9.0, 0.1], [0.0, 1.0, 0.0])).unwrap().position[1];
    for (x, z) in (0..256).map(|index| ((index % 16) as f32 / 8.0 - 1.0, (index / 16) as f32 / 8.0 - 1.0)) {
        // Whichever diagonal splits the cell, each of its four quarter triangles lies within one prism.
        let corners = [[x, z], [x, z + 0.125], [x + 0.125, z + 0.125], [x + 0.125, z], [x, z]];
        for triangle in corners.array_windows().map(|&[a, b]| [a, b, [x + 0.0625, z + 0.0625]]) {
            let [x, z] = [0, 1].map(|axis| triangle.iter().map(|corner| corner[axis] / 3.0).sum());
            let top = procedural.cast_ray(Ray::new([x, 9.0, z], [0.0, -1.0, 0.0])).unwrap().position[1];
            for y in [top, bottom] {
                for [x, z] in triangle {
                    writeln!(mesh, "v {x} {y} {z}").unwrap();
                }
            }
            mesh += "f -6 -5 -4\nf -1 -2 -3\nf -6 -3 -2 -5\nf -5 -2 -1 -4\nf -4 -1 -3 -6\n";
        }
    }
    let text = format!(r#"{STAGE}, nodes: [(shape: Mesh(file: "a.obj"), material: "red")]"#);
    assert_equivalent(
        "landscape",
        [procedural, load_with(&text, &[("a.obj", mesh.as_bytes())]).unwrap()],
        [0.6, 1e-4],
        device,
    );
}

#[test]
fn terrain_matches_a_mesh_of_its_prisms() {
    check_terrain(Device::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn shapes_match_their_equivalents_on_cuda() {
    check_analytic_shapes(Device::Cuda);
    check_rules(Device::Cuda);
    check_height_fields(Device::Cuda);
    check_terrain(Device::Cuda);
}
