//! Baked texel values, tested through the library API.

use super::*;
use nalgebra::{Matrix2, Vector2, Vector3};
use std::f32::consts::PI;
use tandem::*;

const FLOOR: &str = r#"(name: "floor", shape: Quad(size: (2, 2)))"#;
const SQUARE: &str = r#"(shape: Quad(size: (1, 1)), position: (0, 1, 0), rotation: (180, 0, 0), material: "lamp")"#;
const EMITTER: &str = r#"materials: {"lamp": Emissive(radiance: (3, 3, 3))}"#;
const POINT: &str = "lights: [Point(position: (0.2, 1.5, 0), intensity: (2, 2, 2))]";
const SKY: &str = "sky: Uniform(color: (2, 2, 2))";

pub fn load(scene: &str) -> Scene {
    let dir = test_dir(scene);
    Scene::load(dir.0.path().join("a.ron")).unwrap()
}

pub fn run(scene: &mut Scene, bake: Bake, device: Device) -> Lightmaps {
    bake.run(scene, Options::new().device(device).spare_cores(0), |_| true).unwrap()
}

/// The `[x, z]` position and index of each texel well inside the floor.
fn floor_texels(scene: &Scene, baked: &Lightmaps) -> Vec<([f32; 2], usize)> {
    let size = baked.size() as usize;
    let corners = baked.place(scene.find_node("floor").unwrap(), 0).unwrap().1;
    let [a, b, c] = corners.map(|corner| Vector2::from(corner) * size as f32);
    let to_floor = Matrix2::new(2.0, 0.0, 0.0, -2.0) * Matrix2::from_columns(&[b - a, c - b]).try_inverse().unwrap();
    let centre = |index: usize| {
        to_floor * (Vector2::new(index % size, index / size).cast().add_scalar(0.5) - a) + Vector2::new(-1.0, 1.0)
    };
    let all = (0..size * size).filter(|&index| centre(index).amax() < 1.0 - 1.0 / size as f32);
    let all = Vec::from_iter(all.map(|index| (centre(index).into(), index)));
    assert!(all.len() > size * size / 2);
    all
}

#[track_caller]
fn assert_floor(scene: &str, bake: Bake, device: Device, tolerance: f32, expected: impl Fn(f32, f32) -> f32) {
    let mut scene = load(&format!("Scene({scene})"));
    let baked = run(&mut scene, bake.size(24), device);
    let light = baked.light(0).unwrap();
    for ([x, z], index) in floor_texels(&scene, &baked) {
        let actual = light[index][1];
        let expected = expected(x, z);
        assert!((actual - expected).abs() <= tolerance * expected, "{actual} for {expected} at {x}, {z}");
    }
}

fn point_irradiance(x: f32, z: f32) -> f32 {
    2.0 * 1.5 / Vector3::new(x - 0.2, 1.5, z).norm().powi(3)
}

/// Irradiance on the floor from `SQUARE`, by Lambert's formula for a polygonal light.
fn square_irradiance(x: f32, z: f32) -> f32 {
    let edge_term = |a: f32, b: f32| a / a.hypot(1.0) * (b / a.hypot(1.0)).atan();
    let corner = |a: f32, b: f32| 0.5 * (edge_term(a, b) + edge_term(b, a));
    3.0 * (corner(0.5 - x, 0.5 - z) - corner(-0.5 - x, 0.5 - z) - corner(0.5 - x, -0.5 - z)
        + corner(-0.5 - x, -0.5 - z))
}

fn check_closed_forms(device: Device) {
    let bake = |samples| Bake::new().samples(samples);
    assert_floor(&format!("{SKY}, nodes: [{FLOOR}]"), bake(4), device, 1e-4, |_, _| 2.0 * PI);
    assert_floor(&format!("{POINT}, nodes: [{FLOOR}]"), bake(32), device, 0.01, point_irradiance);
    assert_floor(&format!("{EMITTER}, nodes: [{FLOOR}, {SQUARE}]"), bake(1024), device, 0.01, square_irradiance);
}

#[test]
fn irradiance_matches_closed_forms_for_sky_point_and_area_lights() {
    check_closed_forms(Device::Cpu);
}

fn check_lighting_modes(device: Device) {
    let sun = "Sun(direction: (0, -1, 0), irradiance: (5, 5, 5), size: 20)";
    let all = format!("{SKY}, {}, nodes: [{FLOOR}]", POINT.replace('[', &format!("[{sun}, ")));
    let bake = |lighting| Bake::new().lighting(lighting).samples(16);
    assert_floor(&all, bake(Lighting::Mixed), device, 1e-4, |_, _| 2.0 * PI);
    assert_floor(&all, bake(Lighting::Indirect), device, 0.0, |_, _| 0.0);
    let lights = format!("{EMITTER}, {POINT}, nodes: [{FLOOR}, {SQUARE}]");
    assert_floor(&lights, bake(Lighting::Indirect), device, 0.0, |_, _| 0.0);
    assert_floor(&lights, bake(Lighting::Occlusion(0.9)), device, 1e-4, |_, _| 1.0);
    assert_floor(&lights, bake(Lighting::Occlusion(9.0)).samples(256), device, 0.02, |x, z| {
        1.0 - square_irradiance(x, z) / 3.0 / PI
    });
    assert_floor(&lights, bake(Lighting::Mixed).samples(512), device, 0.1, square_irradiance);

    // Remove the boxes, because each bake would repair the buried texels at their bases differently.
    let mut room = load(&cornell_box().replace(r#"shape: Mesh(file: "cube.obj"),"#, ""));
    let mut total = |bake: Bake| {
        run(&mut room, bake.size(24).samples(64).denoise(false), device)
            .light(0)
            .unwrap()
            .iter()
            .map(|it| it[0])
            .sum::<f32>()
    };
    let full = total(Bake::new());
    let direct = total(Bake::new().bounces(1));
    let indirect = total(bake(Lighting::Indirect));
    assert!(
        indirect > 0.25 * full && ((direct + indirect) / full - 1.0).abs() < 0.02,
        "{direct} + {indirect} for {full}"
    );
}

#[test]
fn lighting_modes_bake_only_their_components() {
    check_lighting_modes(Device::Cpu);
}

fn check_mean_directions(device: Device) {
    let mut scene = load(&format!("Scene(sky: Uniform(color: (0.1, 0.1, 0.1)), {POINT}, nodes: [{FLOOR}])"));
    let baked = run(&mut scene, Bake::new().size(24).samples(256).directional(true), device);
    let light = baked.light(0).unwrap();
    let directions = baked.directions(0).unwrap();
    for ([x, z], index) in floor_texels(&scene, &baked) {
        let point = point_irradiance(x, z);
        let sky = 0.1 * PI;
        let expected =
            (Vector3::new(0.2 - x, 1.5, -z).normalize() * point + Vector3::y() * sky * 2.0 / 3.0) / (point + sky);
        assert!(
            (Vector3::from(directions[index]) - expected).norm() < 0.08,
            "{:?} for {expected:?}",
            directions[index]
        );
        assert!((light[index][0] / (point + sky) - 1.0).abs() < 0.01);
    }
}

#[test]
fn a_directional_bake_finds_the_mean_direction() {
    check_mean_directions(Device::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_bakes_match_closed_forms() {
    check_closed_forms(Device::Cuda);
    check_lighting_modes(Device::Cuda);
    check_mean_directions(Device::Hybrid);
}

pub fn bilinear(atlas: &[[f32; 3]], size: u32, uv: Vector2<f32>) -> f32 {
    let point = (uv * size as f32).add_scalar(-0.5);
    let tap = |right: u32, down: u32| {
        let weight = |coordinate: f32, side: u32| if side == 0 { 1.0 - coordinate.fract() } else { coordinate.fract() };
        atlas[((point.y as u32 + down) * size + point.x as u32 + right) as usize][1]
            * weight(point.x, right)
            * weight(point.y, down)
    };
    tap(0, 0) + tap(1, 0) + tap(0, 1) + tap(1, 1)
}

#[test]
fn seams_on_a_sphere_are_continuous() {
    let segments = 24;
    let rings = 12;
    let point = |index: u32| {
        let phi = 2.0 * PI * (index % segments) as f32 / segments as f32;
        let theta = PI * (index / segments) as f32 / rings as f32;
        let radius = if (index / segments).is_multiple_of(rings) { 0.0 } else { theta.sin() };
        [radius * phi.sin(), -theta.cos(), radius * phi.cos()]
    };
    let positions = Vec::from_iter((0..segments * (rings + 1)).map(point));
    let quad_triangles = |low: u32| {
        let next = low / segments * segments + (low + 1) % segments;
        [[low, next, next + segments], [low, next + segments, low + segments]]
    };
    let triangles = Vec::from_iter((0..segments * rings).flat_map(quad_triangles));
    let mut scene = load(
        "Scene(sky: Gradient(zenith: (1, 1, 1), horizon: (0.3, 0.3, 0.3)), nodes: [(shape: Quad(size: (3, 3)), position: (0, -1.5, 0))],
        lights: [Sun(direction: (1, -1, 0.3), irradiance: (3, 3, 3))])",
    );
    let mesh = scene.add_mesh(Mesh::new(&positions, &triangles).normals(&positions)).unwrap();
    let ball = scene.add_node(Node::mesh(mesh)).unwrap();
    let baked = run(&mut scene, Bake::new().size(96).samples(16), Device::Cpu);
    let light = baked.light(0).unwrap();
    let mut edges = Vec::new();
    let mut seams = 0;
    let mut max_step = 0f32;
    for (triangle, corners) in (0..).zip(&triangles) {
        let uvs = baked.place(ball, triangle).unwrap().1.map(Vector2::from);
        if (uvs[1] - uvs[0]).perp(&(uvs[2] - uvs[0])) != 0.0 {
            edges.extend(
                [[0, 1], [1, 2], [2, 0]]
                    .map(|ends| (ends.map(|index| positions[corners[index] as usize]), ends.map(|index| uvs[index]))),
            );
        }
    }
    for (ends, [a, b]) in &edges {
        let (_, [d, c]) = edges.iter().find(|(other, _)| *other == [ends[1], ends[0]]).unwrap();
        if (a, b) == (c, d) {
            continue;
        }
        for t in (0..=10).map(|step| step as f32 / 10.0) {
            let [here, there] = [a.lerp(b, t), c.lerp(d, t)].map(|uv| bilinear(&light, 96, uv));
            seams += 1;
            max_step = max_step.max((here / there - 1.0).abs());
        }
    }
    println!("the worst step is {max_step}");
    assert!(seams > 500 && max_step < 0.01, "{max_step} in {seams}");
}

#[test]
fn sliver_tiny_and_degenerate_triangles_are_lit() {
    let positions =
        [[0.0, 1.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, -1e-4], [3.0, 1.0, 0.0], [3.001, 1.0, 0.0], [3.0, 1.0, -0.001]];
    let mut scene = load(&format!("Scene({SKY}, nodes: [{FLOOR}])"));
    let mesh = scene.add_mesh(Mesh::new(&positions, &[[0, 1, 2], [3, 4, 5], [0, 1, 1]])).unwrap();
    let node = scene.add_node(Node::mesh(mesh)).unwrap();
    let baked = run(&mut scene, Bake::new().size(32).samples(4), Device::Cpu);
    for uv in (0..3).flat_map(|triangle| baked.place(node, triangle).unwrap().1) {
        assert!((bilinear(&baked.light(0).unwrap(), 32, uv.into()) / (2.0 * PI) - 1.0).abs() < 1e-3);
    }
    assert!(baked.place(node, 3).is_none() && baked.light(1).is_none() && baked.directions(0).is_none());
}

#[test]
fn no_shadow_leaks_from_under_a_box() {
    let sun = "lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))]";
    let block = r#"(shape: Mesh(file: "cube.obj"), rotation: (0, 25, 0), scale: (0.5, 0.1, 0.5))"#;
    let mut scene = load(&format!("Scene({sun}, nodes: [{FLOOR}, {block}])"));
    let baked = run(&mut scene, Bake::new().size(48).samples(8).bounces(1), Device::Cpu);
    let [a, b, c] = baked.place(scene.find_node("floor").unwrap(), 0).unwrap().1.map(Vector2::from);
    let light = baked.light(0).unwrap();
    for step in 0..400 {
        let (sin, cos) = (25.0 + (step / 100 * 90) as f32).to_radians().sin_cos();
        let along = (step % 100) as f32 / 99.0 - 0.5;
        let [x, z] = [0.501 * cos + along * sin, along * cos - 0.501 * sin];
        let actual = bilinear(&light, 48, a + (b - a) * (0.5 * x + 0.5) + (c - b) * (0.5 - 0.5 * z));
        assert!(actual > 0.99, "{actual} at {x}, {z}");
    }
}

#[test]
fn intersecting_and_near_coplanar_geometry_leaves_no_black_texels() {
    let cube = |rest: &str| format!(r#"(shape: Mesh(file: "cube.obj"), {rest}),"#);
    for nodes in [
        cube("scale: (0.8, 0.3, 0.04), rotation: (0, 20, 0)") + &cube("scale: (0.09, 0.5, 0.09)"),
        cube("scale: (0.5, 0.05, 0.4), position: (0, -0.03, 0), rotation: (0, 10, 8)"),
        cube("scale: (0.5, 0.001, 0.4), rotation: (0, 10, 0)"),
        "(shape: Quad(size: (1, 0.7)), position: (0, 0.002, 0), rotation: (0, 10, 0))".into(),
    ] {
        let mut scene = load(&format!("Scene({SKY}, nodes: [{FLOOR}, {nodes}])"));
        let baked = run(&mut scene, Bake::new().size(48), Device::Cpu);
        let floor = scene.find_node("floor").unwrap();
        let [a, b, c] = baked.place(floor, 0).unwrap().1.map(Vector2::from);
        let light = baked.light(0).unwrap();
        for [u, v] in (0..200 * 200).map(|index| [index % 200, index / 200].map(|it| (it as f32 + 0.5) / 200.0)) {
            let is_visible =
                scene.cast_ray(Ray::new([2.0 * u - 1.0, 2.0, 1.0 - 2.0 * v], [0.0, -1.0, 0.0])).unwrap().node == floor;
            let actual = bilinear(&light, 48, a + (b - a) * u + (c - b) * v) / (2.0 * PI);
            assert!(!is_visible || actual > 0.4, "{actual} at {u}, {v}: {nodes}");
        }
    }
}

#[test]
fn bake_can_be_cancelled_and_rejects_bad_parameters() {
    let mut scene = load(&format!("Scene({SKY}, nodes: [{FLOOR}])"));
    let bake = Bake::new().size(16);
    let options = || Options::new().device(Device::Cpu);
    assert_eq!(bake.run(&mut scene, options(), |_| false).unwrap_err().kind(), ErrorKind::Stopped);
    let early = bake.clone().samples(1 << 24).run(&mut scene, options(), |progress| progress < 0.25 + 1e-6).unwrap();
    assert!(early.light(0).unwrap().iter().all(|texel| (texel[0] - 2.0 * PI).abs() < 1e-3));
    for bad in [
        bake.clone().size(0),
        bake.clone().padding(5),
        bake.clone().density(f32::NAN),
        bake.clone().density(1e6),
        bake.clone().probe_spacing(0.0),
        bake.clone().reflection_probes(257),
        bake.samples(0),
    ] {
        assert_eq!(bad.run(&mut scene, options(), |_| true).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
