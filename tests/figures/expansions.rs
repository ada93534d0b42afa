//! Each shape beside the same thing, spelled out.

use super::*;
use std::f32::consts::TAU;
use std::fmt::Write;

const FLOOR: &str = "(shape: Plane, position: (0, -1.01, 0))";
const EXACT: [f32; 2] = [f32::MIN, 1e-4];

/// An OBJ of flat faces, over a grid from 0 to 1 each way.
fn sheet([across, along]: [u32; 2], point: impl Fn(f32, f32) -> [f32; 3]) -> String {
    let mut text = String::new();
    for (u, v) in (0..across * along).map(|at| (at % across, at / across)) {
        for [x, y, z] in [[u, v], [u + 1, v], [u + 1, v + 1], [u, v + 1]]
            .map(|[u, v]| point(u as f32 / across as f32, v as f32 / along as f32))
        {
            writeln!(text, "v {x} {y} {z}").unwrap();
        }
        text += "f -4 -3 -2\nf -4 -2 -1\n";
    }
    text
}

/// A profile of radii and heights, turned about Y.
fn lathe(sides: u32, profile: &[[f32; 2]]) -> String {
    sheet([sides, profile.len() as u32 - 1], |u, v| {
        let ([radius, y], turn) =
            (profile[(v * (profile.len() - 1) as f32).round() as usize], TAU * (u % 1.0 + 0.5 / sides as f32));
        [radius * turn.sin(), y, radius * turn.cos()]
    })
}

fn solids() -> Vec<(&'static str, String)> {
    let can = |radius: f32, half: f32| [[0.0, -half], [radius, -half], [radius, half], [0.0, half]];
    let circle = |at: u32| (TAU * (at % 64) as f32 / 64.0).sin_cos();
    let torus = Vec::from_iter((0..=64).map(circle).map(|(sin, cos)| [0.7 + 0.25 * cos, 0.25 * sin]));
    let ball = Vec::from_iter((0..=32).map(circle).map(|(sin, cos)| [0.8 * sin.max(0.0), -0.8 * cos]));
    vec![
        ("Box(size: (1.2, 1.6, 1.2))", lathe(4, &can(0.6 * 2f32.sqrt(), 0.8))),
        ("Cylinder(radius: 0.7, height: 1.5)", lathe(128, &can(0.7, 0.75))),
        ("Cone(radius: 0.9, height: 1.6)", lathe(128, &[[0.0, -0.8], [0.9, -0.8], [0.0, 0.8]])),
        ("Disc(radius: 0.9)", lathe(128, &[[0.9, 0.0], [0.0, 0.0]])),
        ("Prism(sides: 5, radius: 0.8, height: 1.2)", lathe(5, &can(0.8, 0.6))),
        ("Torus(radius: 0.7, tube: 0.25)", lathe(96, &torus)),
        ("Blend(parts: [(shape: Torus(radius: 0.7, tube: 0.25))])", lathe(96, &torus)),
        (
            "Blend(parts: [(shape: Box(size: (3, 3, 3))), (shape: Sphere(radius: 0.8), mode: Intersect)])",
            lathe(64, &ball),
        ),
        (
            "Blend(parts: [(shape: Cylinder(radius: 0.8)), (shape: Cylinder(radius: 0.4), position: (0, 0.5, 0), mode: Cut)])",
            lathe(128, &[[0.0, -0.5], [0.8, -0.5], [0.8, 0.5], [0.4, 0.5], [0.4, 0.0], [0.0, 0.0]]),
        ),
    ]
}

fn solids_are_their_meshes(device: Device) {
    for (shape, mesh) in solids() {
        for (material, samples, tolerance) in [("red", 8, 0.02), ("glass", 16, 0.04), ("lamp", 64, 0.03)] {
            let [mut exact, mut meshed] = [shape, r#"Mesh(file: "a.obj")"#].map(|shape| {
                let node = format!(
                    r#"(shape: {shape}, material: "{material}", rotation: (25, 10, 15), scale: (-1, 0.8, 0.9))"#
                );
                load_with(&format!("{STAGE}, nodes: [{FLOOR}, {node}]"), &[("a.obj", mesh.as_bytes())]).unwrap()
            });
            if (material, device) == ("red", Device::Cpu) {
                assert_same_hits(shape, &mut exact, &mut meshed, [-1.0, 0.02]);
            }
            let worst = worst_block(&draw(&mut exact, samples, device), &draw(&mut meshed, samples, Device::Cpu));
            assert!(worst < tolerance, "{shape} as {material}: {worst}");
        }
    }
}

#[test]
fn exact_shapes_agree_with_fine_meshes_as_paint_glass_and_lights() {
    solids_are_their_meshes(Device::Cpu);
}

/// A rule's copies, each a shape or the rule again, with the rest of its fields.
type Copies = Vec<(Option<&'static str>, String)>;

fn rules() -> [(Copies, &'static str); 2] {
    let cells = (0..27)
        .map(|at| [at % 3 - 1, at / 3 % 3 - 1, at / 9 - 1])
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

fn spelled_out(copies: &Copies, end: &str, depth: u32) -> String {
    let copy = |(shape, rest): &(Option<&str>, String)| match shape {
        Some(shape) => format!("(shape: {shape}, {rest}),"),
        None => format!("({rest}, children: [{}]),", spelled_out(copies, end, depth - 1)),
    };
    if depth == 0 { format!(r#"(shape: {end}, material: "red")"#) } else { copies.iter().map(copy).collect() }
}

#[track_caller]
fn assert_alike(name: &str, [mut procedural, mut explicit]: [Scene; 2], reach: [f32; 2], device: Device) {
    assert_same_hits(name, &mut procedural, &mut explicit, reach);
    let worst = worst_block(&draw(&mut procedural, 16, device), &draw(&mut explicit, 16, Device::Cpu));
    assert!(worst < 0.02, "{name}: {worst}");
}

fn rules_are_their_expansions(device: Device) {
    for ((copies, end), depth) in rules().into_iter().zip([2, 4]) {
        let copy = |(shape, rest): &(Option<&str>, String)| {
            format!("(shape: {}, {rest}),", shape.unwrap_or(r#"Rule(name: "it")"#))
        };
        let rule = format!(
            r#"rules: {{"it": (copies: [{}], end: [(shape: {end})])}}"#,
            copies.iter().map(copy).collect::<String>()
        );
        let node = format!(r#"(shape: Rule(name: "it", depth: {depth}), material: "red")"#);
        let scenes = [node, spelled_out(&copies, end, depth)]
            .map(|nodes| load(&format!("{STAGE}, {rule}, nodes: [{FLOOR}, {nodes}]")));
        assert_alike(end, scenes, EXACT, device);
    }
}

#[test]
fn a_rule_gives_what_its_nodes_would() {
    rules_are_their_expansions(Device::Cpu);
}

fn height_fields_are_their_meshes(device: Device) {
    let level =
        |x: u32, z: u32| (120.0 + 60.0 * (0.5 * x as f32).sin() + 50.0 * (0.4 * (z + x / 4) as f32).cos()) as u8;
    let mesh = sheet([18 * 5, 10 * 5], |u, v| {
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
    assert_alike("heights", scenes, [f32::MIN, 0.01], device);
}

#[test]
fn a_height_field_agrees_with_a_fine_mesh() {
    height_fields_are_their_meshes(Device::Cpu);
}

/// Each prism is measured by rays from straight above, and built as a mesh.
fn landscapes_are_their_prisms(device: Device) {
    let shape = r#"Landscape(depth: 4, size: 2, seed: 5, relief: 0.2, jitter: 1.5, materials: [(material: "red")])"#;
    let (mut procedural, mut mesh) = (load(&format!("{STAGE}, nodes: [(shape: {shape})]")), String::new());
    let bottom = procedural.cast_ray(Ray::new([0.1, -9.0, 0.1], [0.0, 1.0, 0.0])).unwrap().position[1];
    for (x, z) in (0..256).map(|at| ((at % 16) as f32 / 8.0 - 1.0, (at / 16) as f32 / 8.0 - 1.0)) {
        // Whichever way the cell is halved, each of its quarters is in one half.
        let corners = [[x, z], [x, z + 0.125], [x + 0.125, z + 0.125], [x + 0.125, z], [x, z]];
        for ring in corners.array_windows().map(|&[a, b]| [a, b, [x + 0.0625, z + 0.0625]]) {
            let [x, z] = [0, 1].map(|axis| ring.iter().map(|corner| corner[axis] / 3.0).sum());
            let top = procedural.cast_ray(Ray::new([x, 9.0, z], [0.0, -1.0, 0.0])).unwrap().position[1];
            [top, bottom].iter().for_each(|y| ring.iter().for_each(|[x, z]| writeln!(mesh, "v {x} {y} {z}").unwrap()));
            mesh += "f -6 -5 -4\nf -1 -2 -3\nf -6 -3 -2 -5\nf -5 -2 -1 -4\nf -4 -1 -3 -6\n";
        }
    }
    let text = format!(r#"{STAGE}, nodes: [(shape: Mesh(file: "a.obj"), material: "red")]"#);
    assert_alike(
        "landscape",
        [procedural, load_with(&text, &[("a.obj", mesh.as_bytes())]).unwrap()],
        [0.6, 1e-4],
        device,
    );
}

#[test]
fn a_landscape_gives_what_its_prisms_would() {
    landscapes_are_their_prisms(Device::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_gives_the_same() {
    solids_are_their_meshes(Device::Cuda);
    rules_are_their_expansions(Device::Cuda);
    height_fields_are_their_meshes(Device::Cuda);
    landscapes_are_their_prisms(Device::Cuda);
}
