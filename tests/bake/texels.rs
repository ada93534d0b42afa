//! What the texels hold, by way of the library.

use super::*;
use nalgebra::{Matrix2, Vector2, Vector3};
use std::f32::consts::PI;
use tandem::*;

const FLOOR: &str = r#"(name: "floor", shape: Quad(size: (2, 2)))"#;
const SQUARE: &str = r#"(shape: Quad(size: (1, 1)), position: (0, 1, 0), rotation: (180, 0, 0), material: "lamp")"#;
const LAMP: &str = r#"materials: {"lamp": Emissive(radiance: (3, 3, 3))}"#;
const POINT: &str = "lights: [Point(position: (0.2, 1.5, 0), intensity: (2, 2, 2))]";
const SKY: &str = "sky: Uniform(color: (2, 2, 2))";

fn load(scene: &str) -> Scene {
    let studio = studio(scene);
    Scene::load(studio.0.path().join("a.ron")).unwrap()
}

fn run(scene: &mut Scene, bake: Bake, device: Device) -> Lightmaps {
    bake.run(scene, Options::new().device(device).spare_cores(0), |_| true).unwrap()
}

/// Those that are well within the floor: their `x` and `z`, and their indices.
fn floor_texels(scene: &Scene, baked: &Lightmaps) -> Vec<([f32; 2], usize)> {
    let (size, corners) = (baked.size() as usize, baked.place(scene.find_node("floor").unwrap(), 0).unwrap().1);
    let [a, b, c] = corners.map(|corner| Vector2::from(corner) * size as f32);
    let to_floor = Matrix2::new(2.0, 0.0, 0.0, -2.0) * Matrix2::from_columns(&[b - a, c - b]).try_inverse().unwrap();
    let centre = |at: usize| {
        to_floor * (Vector2::new(at % size, at / size).cast().add_scalar(0.5) - a) + Vector2::new(-1.0, 1.0)
    };
    let all = (0..size * size).filter(|&at| centre(at).amax() < 1.0 - 1.0 / size as f32);
    let all = Vec::from_iter(all.map(|at| (centre(at).into(), at)));
    assert!(all.len() > size * size / 2);
    all
}

#[track_caller]
fn assert_floor(scene: &str, bake: Bake, device: Device, tolerance: f32, expected: impl Fn(f32, f32) -> f32) {
    let mut scene = load(&format!("Scene({scene})"));
    let baked = run(&mut scene, bake.size(24), device);
    let light = baked.light(0).unwrap();
    for ([x, z], at) in floor_texels(&scene, &baked) {
        let (found, expected) = (light[at][1], expected(x, z));
        assert!((found - expected).abs() <= tolerance * expected, "{found} for {expected} at {x}, {z}");
    }
}

fn under_point(x: f32, z: f32) -> f32 {
    2.0 * 1.5 / Vector3::new(x - 0.2, 1.5, z).norm().powi(3)
}

fn under_square(x: f32, z: f32) -> f32 {
    let part = |a: f32, b: f32| a / a.hypot(1.0) * (b / a.hypot(1.0)).atan();
    let corner = |a: f32, b: f32| 0.5 * (part(a, b) + part(b, a));
    3.0 * (corner(0.5 - x, 0.5 - z) - corner(-0.5 - x, 0.5 - z) - corner(0.5 - x, -0.5 - z)
        + corner(-0.5 - x, -0.5 - z))
}

fn closed_forms_hold(device: Device) {
    let bake = |samples| Bake::new().samples(samples);
    assert_floor(&format!("{SKY}, nodes: [{FLOOR}]"), bake(4), device, 1e-4, |_, _| 2.0 * PI);
    assert_floor(&format!("{POINT}, nodes: [{FLOOR}]"), bake(32), device, 0.01, under_point);
    assert_floor(&format!("{LAMP}, nodes: [{FLOOR}, {SQUARE}]"), bake(1024), device, 0.01, under_square);
}

#[test]
fn a_plane_has_the_closed_form_under_a_sky_a_point_and_a_square() {
    closed_forms_hold(Device::Cpu);
}

fn each_lighting_has_its_part(device: Device) {
    let sun = "Sun(direction: (0, -1, 0), irradiance: (5, 5, 5), size: 20)";
    let all = format!("{SKY}, {}, nodes: [{FLOOR}]", POINT.replace('[', &format!("[{sun}, ")));
    let bake = |lighting| Bake::new().lighting(lighting).samples(16);
    assert_floor(&all, bake(Lighting::Mixed), device, 1e-4, |_, _| 2.0 * PI);
    assert_floor(&all, bake(Lighting::Indirect), device, 0.0, |_, _| 0.0);
    let lamps = format!("{LAMP}, {POINT}, nodes: [{FLOOR}, {SQUARE}]");
    assert_floor(&lamps, bake(Lighting::Indirect), device, 0.0, |_, _| 0.0);
    assert_floor(&lamps, bake(Lighting::Occlusion(0.9)), device, 1e-4, |_, _| 1.0);
    assert_floor(&lamps, bake(Lighting::Occlusion(9.0)).samples(256), device, 0.02, |x, z| {
        1.0 - under_square(x, z) / 3.0 / PI
    });
    assert_floor(&lamps, bake(Lighting::Mixed).samples(512), device, 0.1, under_square);

    // With no boxes, whose feet would be mended differently in each.
    let mut room = load(&cornell_box().replace(r#"shape: Mesh(file: "cube.obj"),"#, ""));
    let mut total = |bake: Bake| {
        run(&mut room, bake.size(24).samples(64).denoise(false), device)
            .light(0)
            .unwrap()
            .iter()
            .map(|it| it[0])
            .sum::<f32>()
    };
    let (whole, direct, indirect) =
        (total(Bake::new()), total(Bake::new().bounces(1)), total(bake(Lighting::Indirect)));
    assert!(
        indirect > 0.25 * whole && ((direct + indirect) / whole - 1.0).abs() < 0.02,
        "{direct} + {indirect} for {whole}"
    );
}

#[test]
fn mixed_indirect_and_occlusion_leave_out_what_they_say() {
    each_lighting_has_its_part(Device::Cpu);
}

fn directions_are_the_mean(device: Device) {
    let mut scene = load(&format!("Scene(sky: Uniform(color: (0.1, 0.1, 0.1)), {POINT}, nodes: [{FLOOR}])"));
    let baked = run(&mut scene, Bake::new().size(24).samples(256).directional(true), device);
    let (light, directions) = (baked.light(0).unwrap(), baked.directions(0).unwrap());
    for ([x, z], at) in floor_texels(&scene, &baked) {
        let (point, sky) = (under_point(x, z), 0.1 * PI);
        let expected =
            (Vector3::new(0.2 - x, 1.5, -z).normalize() * point + Vector3::y() * sky * 2.0 / 3.0) / (point + sky);
        assert!((Vector3::from(directions[at]) - expected).norm() < 0.08, "{:?} for {expected:?}", directions[at]);
        assert!((light[at][0] / (point + sky) - 1.0).abs() < 0.01);
    }
}

#[test]
fn a_directional_bake_finds_the_mean_direction() {
    directions_are_the_mean(Device::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_bakes_the_same() {
    closed_forms_hold(Device::Cuda);
    each_lighting_has_its_part(Device::Cuda);
    directions_are_the_mean(Device::Hybrid);
}

fn bilinear(atlas: &[[f32; 3]], size: u32, uv: Vector2<f32>) -> f32 {
    let point = (uv * size as f32).add_scalar(-0.5);
    let tap = |right: u32, down: u32| {
        let weight = |along: f32, side: u32| if side == 0 { 1.0 - along.fract() } else { along.fract() };
        atlas[((point.y as u32 + down) * size + point.x as u32 + right) as usize][1]
            * weight(point.x, right)
            * weight(point.y, down)
    };
    tap(0, 0) + tap(1, 0) + tap(0, 1) + tap(1, 1)
}

#[test]
fn no_step_shows_along_a_balls_seams() {
    let (across, along) = (24, 12);
    let point = |index: u32| {
        let (turn, rise) =
            (2.0 * PI * (index % across) as f32 / across as f32, PI * (index / across) as f32 / along as f32);
        let radius = if (index / across).is_multiple_of(along) { 0.0 } else { rise.sin() };
        [radius * turn.sin(), -rise.cos(), radius * turn.cos()]
    };
    let positions = Vec::from_iter((0..across * (along + 1)).map(point));
    let halves = |low: u32| {
        let next = low / across * across + (low + 1) % across;
        [[low, next, next + across], [low, next + across, low + across]]
    };
    let triangles = Vec::from_iter((0..across * along).flat_map(halves));
    let mut scene = load(
        "Scene(sky: Gradient(zenith: (1, 1, 1), horizon: (0.3, 0.3, 0.3)), nodes: [(shape: Quad(size: (3, 3)), position: (0, -1.5, 0))],
        lights: [Sun(direction: (1, -1, 0.3), irradiance: (3, 3, 3))])",
    );
    let mesh = scene.add_mesh(Mesh::new(&positions, &triangles).normals(&positions)).unwrap();
    let ball = scene.add_node(Node::mesh(mesh)).unwrap();
    let baked = run(&mut scene, Bake::new().size(96).samples(16), Device::Cpu);
    let (light, mut edges, mut seams, mut worst) = (baked.light(0).unwrap(), Vec::new(), 0, 0f32);
    for (number, corners) in (0..).zip(&triangles) {
        let uvs = baked.place(ball, number).unwrap().1.map(Vector2::from);
        if (uvs[1] - uvs[0]).perp(&(uvs[2] - uvs[0])) != 0.0 {
            edges.extend(
                [[0, 1], [1, 2], [2, 0]]
                    .map(|ends| (ends.map(|at| positions[corners[at] as usize]), ends.map(|at| uvs[at]))),
            );
        }
    }
    for (ends, [a, b]) in &edges {
        let (_, [d, c]) = edges.iter().find(|(other, _)| *other == [ends[1], ends[0]]).unwrap();
        for share in (0..=10).map(|step| step as f32 / 10.0).filter(|_| (a, b) != (c, d)) {
            let [here, there] = [a.lerp(b, share), c.lerp(d, share)].map(|uv| bilinear(&light, 96, uv));
            (seams, worst) = (seams + 1, worst.max((here / there - 1.0).abs()));
        }
    }
    println!("the worst step is {worst}");
    assert!(seams > 500 && worst < 0.01, "{worst} in {seams}");
}

#[test]
fn a_needle_a_speck_and_faces_without_area_get_the_light_around_them() {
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
fn a_box_casts_no_shadow_out_from_under_itself() {
    let sun = "lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))]";
    let block = r#"(shape: Mesh(file: "cube.obj"), rotation: (0, 25, 0), scale: (0.5, 0.1, 0.5))"#;
    let mut scene = load(&format!("Scene({sun}, nodes: [{FLOOR}, {block}])"));
    let baked = run(&mut scene, Bake::new().size(48).samples(8).bounces(1), Device::Cpu);
    let ([a, b, c], light) =
        (baked.place(scene.find_node("floor").unwrap(), 0).unwrap().1.map(Vector2::from), baked.light(0).unwrap());
    for step in 0..400 {
        let ((sin, cos), along) =
            ((25.0 + (step / 100 * 90) as f32).to_radians().sin_cos(), (step % 100) as f32 / 99.0 - 0.5);
        let [x, z] = [0.501 * cos + along * sin, along * cos - 0.501 * sin];
        let found = bilinear(&light, 48, a + (b - a) * (0.5 * x + 0.5) + (c - b) * (0.5 - 0.5 * z));
        assert!(found > 0.99, "{found} at {x}, {z}");
    }
}

#[test]
fn solids_that_overlap_and_things_that_lie_flat_leave_no_black() {
    let cube = |rest: &str| format!(r#"(shape: Mesh(file: "cube.obj"), {rest}),"#);
    for things in [
        cube("scale: (0.8, 0.3, 0.04), rotation: (0, 20, 0)") + &cube("scale: (0.09, 0.5, 0.09)"),
        cube("scale: (0.5, 0.05, 0.4), position: (0, -0.03, 0), rotation: (0, 10, 8)"),
        cube("scale: (0.5, 0.001, 0.4), rotation: (0, 10, 0)"),
        "(shape: Quad(size: (1, 0.7)), position: (0, 0.002, 0), rotation: (0, 10, 0))".into(),
    ] {
        let mut scene = load(&format!("Scene({SKY}, nodes: [{FLOOR}, {things}])"));
        let (baked, floor) = (run(&mut scene, Bake::new().size(48), Device::Cpu), scene.find_node("floor").unwrap());
        let ([a, b, c], light) = (baked.place(floor, 0).unwrap().1.map(Vector2::from), baked.light(0).unwrap());
        for [u, v] in (0..200 * 200).map(|at| [at % 200, at / 200].map(|it| (it as f32 + 0.5) / 200.0)) {
            let is_seen =
                scene.cast_ray(Ray::new([2.0 * u - 1.0, 2.0, 1.0 - 2.0 * v], [0.0, -1.0, 0.0])).unwrap().node == floor;
            let found = bilinear(&light, 48, a + (b - a) * u + (c - b) * v) / (2.0 * PI);
            assert!(!is_seen || found > 0.4, "{found} at {u}, {v}: {things}");
        }
    }
}

#[test]
fn the_caller_can_stop_it_and_bad_numbers_are_refused() {
    let (mut scene, bake) = (load(&format!("Scene({SKY}, nodes: [{FLOOR}])")), Bake::new().size(16));
    let options = || Options::new().device(Device::Cpu);
    assert_eq!(bake.run(&mut scene, options(), |_| false).unwrap_err().kind(), ErrorKind::Stopped);
    let early = bake.clone().samples(1 << 24).run(&mut scene, options(), |share| share < 0.25 + 1e-6).unwrap();
    assert!(early.light(0).unwrap().iter().all(|texel| (texel[0] - 2.0 * PI).abs() < 1e-3));
    for bad in [
        bake.clone().size(0),
        bake.clone().padding(5),
        bake.clone().density(f32::NAN),
        bake.clone().density(1e6),
        bake.samples(0),
    ] {
        assert_eq!(bad.run(&mut scene, options(), |_| true).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
