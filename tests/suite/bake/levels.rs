//! Levels of many pieces: joints, hidden faces, thin things, and surfaces that face the wrong way.

use super::cli::{bake, max_block_error};
use super::texels::{bilinear, load, run};
use super::*;
use nalgebra::{Matrix2, Vector2};
use tandem::*;

/// The lightmap of a named `Quad` that lies in the plane y = 0, unrotated.
struct Floor {
    light: Vec<[f32; 3]>,
    size: u32,
    /// The UV at the origin, and its derivatives in x and z.
    origin: Vector2<f32>,
    axes: Matrix2<f32>,
}

impl Floor {
    fn new(scene: &Scene, baked: &Lightmaps, name: &str, [width, depth]: [f32; 2]) -> Self {
        let node = scene.find_node(name).unwrap();
        let (atlas, corners) = baked.place(node, 0).unwrap();
        let [a, b, c] = corners.map(Vector2::from);
        let axes = Matrix2::from_columns(&[(b - a) / width, (b - c) / depth]);
        let [x, _, z] = scene.world_transform(node).unwrap().position();
        let origin = a - axes * Vector2::new(x - width / 2.0, z + depth / 2.0);
        Self { light: baked.light(atlas).unwrap(), size: baked.size(), origin, axes }
    }

    fn at(&self, x: f32, z: f32) -> f32 {
        bilinear(&self.light, self.size, self.origin + self.axes * Vector2::new(x, z))
    }
}

/// The texels that each of a node's triangles covers.
fn texel_areas(scene: &Scene, baked: &Lightmaps, name: &str) -> Vec<f32> {
    let node = scene.find_node(name).unwrap();
    let area = |(_, corners): (u32, [[f32; 2]; 3])| {
        let [a, b, c] = corners.map(|corner| Vector2::from(corner) * baked.size() as f32);
        (b - a).perp(&(c - a)).abs() / 2.0
    };
    (0..).map_while(|triangle| baked.place(node, triangle)).map(area).collect()
}

fn quick(size: u32, samples: u32) -> Bake {
    Bake::new().size(size).samples(samples).probes(false)
}

#[test]
fn the_step_across_a_t_junction_between_meshes_is_under_one_percent() {
    // The sky comes through a slot, so the samples are noisy.
    let mut scene = load(
        r#"Scene(sky: Uniform(color: (5, 5, 5)), nodes: [
            (name: "large", shape: Quad(size: (1, 2)), position: (-0.5, 0, 0)),
            (name: "near", shape: Quad(size: (1, 1.3)), position: (0.5, 0, 0.35), lightmap_scale: 1.4),
            (name: "far", shape: Quad(size: (1, 0.7)), position: (0.5, 0, -0.65)),
            (shape: Quad(size: (9, 9)), position: (-4.6, 1, 0), rotation: (180, 0, 0), lightmap_scale: 0),
            (shape: Quad(size: (9, 9)), position: (4.9, 1, 0), rotation: (180, 0, 0), lightmap_scale: 0)])"#,
    );
    let baked = run(&mut scene, quick(96, 32), Device::Cpu);
    let [large, near, far] = [("large", 2.0), ("near", 1.3), ("far", 0.7)]
        .map(|(name, depth)| Floor::new(&scene, &baked, name, [1.0, depth]));
    for along in (1..200).map(|step| step as f32 / 200.0) {
        let z = 2.0 * along - 1.0;
        let small = if z > -0.3 { &near } else { &far };
        for ratio in [large.at(0.0, z) / small.at(0.0, z), near.at(along, -0.3) / far.at(along, -0.3)] {
            assert!((ratio - 1.0).abs() < 0.01, "{ratio} at {along}");
        }
    }
}

#[test]
fn pieces_smaller_than_the_filter_are_denoised_together() {
    let tile = |index: u32| {
        let [x, z] = [index % 12, index / 12].map(|cell| cell as f32 * 0.1);
        format!(r#"(name: "{index}", shape: Quad(size: (0.1, 0.1)), position: ({x}, 0, {z})),"#)
    };
    // A plane that lets half of the rays through: the light is even, but noisy.
    let mut scene = load(&format!(
        r#"Scene(sky: Uniform(color: (1, 1, 1)), materials: {{"veil": Principled(color: (0, 0, 0), ior: 1, opacity: 0.5)}},
        nodes: [{} (shape: Plane, position: (0, 1, 0), material: "veil")])"#,
        String::from_iter((0..144).map(tile))
    ));
    let mut error = |bake: Bake| {
        let baked = run(&mut scene, bake.density(20.0), Device::Cpu);
        let squared_error = |index: u32| {
            let [x, z] = [index % 12, index / 12].map(|cell| cell as f32 * 0.1);
            let light = Floor::new(&scene, &baked, &index.to_string(), [0.1, 0.1]).at(x, z);
            (light / std::f32::consts::FRAC_PI_2 - 1.0).powi(2)
        };
        ((0..144).map(squared_error).sum::<f32>() / 144.0).sqrt()
    };
    let [noisy, denoised] = [false, true].map(|denoises| error(quick(96, 16).denoise(denoises)));
    assert!(denoised < 0.022 && noisy > 0.06, "{denoised} from {noisy}");
}

/// A room of six boxes, 2 across. A doorway leaves out the half of one wall.
fn room_of_boxes(camera: &str, has_doorway: bool) -> Scene {
    let width = if has_doorway { 1 } else { 2 };
    load(&format!(
        r#"Scene(camera: (position: ({camera}), look_at: (0, 1, -1)), sky: Uniform(color: (1, 1, 1)), nodes: [
            (name: "wall", shape: Box(size: (2, 2, 0.2)), position: (0, 1, -1.1)),
            (shape: Box(size: ({width}, 2, 0.2)), position: (0, 1, 1.1)),
            (shape: Box(size: (0.2, 2, 2.4)), position: (-1.1, 1, 0)),
            (shape: Box(size: (0.2, 2, 2.4)), position: (1.1, 1, 0)),
            (shape: Box(size: (2.4, 0.2, 2.4)), position: (0, 2.1, 0)),
            (shape: Box(size: (6, 0.2, 6)), position: (0, -0.1, 0))])"#
    ))
}

#[test]
fn buried_faces_get_next_to_no_texels_and_nor_does_the_outside_of_an_interior() {
    for (camera, has_doorway, seen_area) in [("0, 1, 0", false, 4.0), ("0, 1, 0", true, 8.0), ("0, 1, 9", false, 8.0)] {
        let mut scene = room_of_boxes(camera, has_doorway);
        let baked = run(&mut scene, quick(256, 1).density(20.0), Device::Cpu);
        let area = texel_areas(&scene, &baked, "wall").iter().sum::<f32>() / 400.0;
        assert!((area / seen_area - 1.0).abs() < 0.03, "{area} from {camera}, {has_doorway}");
        assert!((baked.density() / 20.0 - 1.0).abs() < 0.03);
    }
}

#[test]
fn a_node_can_have_more_texels_or_none() {
    let mut scene = load(
        r#"Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(name: "plain", shape: Quad()),
            (lightmap_scale: 4, children: [(name: "dense", shape: Quad(), position: (2, 0, 0), lightmap_scale: 0.5)]),
            (name: "roof", shape: Quad(), position: (0, 0.2, 0))])"#,
    );
    scene.set_lightmap_scale(scene.find_node("roof").unwrap(), 0.0).unwrap();
    let baked = run(&mut scene, quick(64, 16), Device::Cpu);
    let [plain, dense, roof] = ["plain", "dense", "roof"].map(|name| texel_areas(&scene, &baked, name));
    assert!((dense[0] / plain[0] - 4.0).abs() < 0.01 && roof.is_empty(), "{plain:?}, {dense:?}");
    assert!(Floor::new(&scene, &baked, "plain", [1.0; 2]).at(0.0, 0.0) < 2.5);
    let error = Scene::parse("Scene(nodes: [(lightmap_scale: -1)])", "a.ron").unwrap_err();
    assert!(error.to_string().contains("from 0 to 100"), "{error}");
}

#[test]
fn thin_things_leave_no_dark_edge_on_their_sunlit_side() {
    for thing in [
        "shape: Box(size: (0.01, 0.6, 0.06)), position: (0, 0.3, 0)",
        "shape: Box(size: (0.01, 0.1, 1.5)), position: (0, 0.05, 0)",
        "shape: Quad(size: (0.1, 1.5)), position: (0, 0.05, 0), rotation: (0, 0, 90)",
    ] {
        let mut scene = load(&format!(
            r#"Scene(lights: [Sun(direction: (-1, -1, 0), irradiance: (1, 1, 1))],
            nodes: [(name: "floor", shape: Quad(size: (2, 2))), ({thing})])"#
        ));
        let baked = run(&mut scene, quick(64, 8).density(20.0).bounces(1), Device::Cpu);
        let floor = Floor::new(&scene, &baked, "floor", [2.0; 2]);
        // From half a texel out, where the blur of any shadow's edge ends.
        for x in (0..20).map(|step| 0.03 + 0.005 * step as f32) {
            let fraction = floor.at(x, 0.0) / std::f32::consts::FRAC_1_SQRT_2;
            assert!(fraction > 0.9, "{fraction} at {x}: {thing}");
        }
    }
}

#[test]
fn a_hollow_solid_leaves_no_dark_edge_around_it() {
    let side = |angle: u32| {
        format!(
            "(rotation: (0, {angle}, 0), children: [(shape: Box(size: (0.16, 1, 0.01)), position: (0, 0.5, 0.075))]),"
        )
    };
    let mut scene = load(&format!(
        r#"Scene(lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))], nodes: [{}
            (shape: Box(size: (0.16, 0.01, 0.16)), position: (0, 1.005, 0)), (name: "floor", shape: Quad(size: (4, 4)))])"#,
        [0, 90, 180, 270].map(side).concat()
    ));
    let baked = run(&mut scene, quick(128, 8).density(20.0).bounces(1), Device::Cpu);
    let floor = Floor::new(&scene, &baked, "floor", [4.0; 2]);
    for along in (-8..=8).map(|step| step as f32 / 100.0) {
        assert!(floor.at(0.081, along) > 0.95 && floor.at(along, -0.081) > 0.95, "{along}");
    }
}

#[test]
fn surfaces_that_a_room_sees_from_behind_are_baked_on_that_side() {
    let dir = test_dir(
        r#"Scene(camera: (position: (0, 0, 0.9), look_at: (0, 0, 0), fov: 80), render: (size: (48, 48), bounces: 3),
        lights: [Point(position: (0.3, 0.4, 0.4), intensity: (1, 1, 1))],
        nodes: [(shape: Box(size: (2, 2, 2))), (shape: Quad(), position: (0, 0, -0.9), rotation: (-90, 0, 0))])"#,
    );
    assert!(!bake(&dir, "a.ron --out b --size 256 --spp 16").0.contains("warning"));
    let error = max_block_error(&dir, "b");
    assert!(error < 0.03, "{error}");
}

#[test]
fn a_noisy_bake_gets_more_samples_by_default() {
    let samples = |roof: &str| {
        let mut scene = load(&format!("Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Quad()), {roof}])"));
        run(&mut scene, Bake::new().size(16).bounces(1).probes(false), Device::Cpu).work().samples
    };
    assert_eq!(samples(""), 32);
    assert_eq!(samples("(shape: Quad(size: (3, 3)), position: (0, 0.1, 0), lightmap_scale: 0)"), 256);
}
