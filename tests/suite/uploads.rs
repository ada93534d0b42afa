//! GPU upload sizes, measured by the simulated driver's counters. Run one test at a time, with `CUDASIM_STATS` set.

use tandem::*;

struct Fixture {
    scene: Scene,
    renderer: Renderer,
}

fn driver_counter(name: &str) -> u64 {
    let counts = std::fs::read(std::env::var_os("CUDASIM_STATS").unwrap()).unwrap();
    serde_json::from_slice::<serde_json::Value>(&counts).unwrap()["totals"][name].as_u64().unwrap()
}

/// Adds a triangle strip, and returns its handle and positions.
fn strip(scene: &mut Scene, triangles: u32) -> (MeshId, Vec<[f32; 3]>) {
    let positions: Vec<_> =
        (0..triangles + 2).map(|index| [index as f32 / triangles as f32, (index % 2) as f32, 0.0]).collect();
    let triangles: Vec<_> = (0..triangles).map(|index| [index, index + 1, index + 2]).collect();
    (scene.add_mesh(Mesh::new(&positions, &triangles)).unwrap(), positions)
}

impl Fixture {
    fn new(mut scene: Scene) -> Self {
        // Render an empty frame first, so that the driver rewrites its counters file.
        let mut renderer = Renderer::new(Options::new().device(Device::Cuda)).unwrap();
        renderer.render(&mut Scene::new(), Frame::new([4, 4]), Output::new([4, 4])).unwrap();
        scene.set_camera(Camera::look_at([0.0, 1.0, 9.0], [0.0; 3])).unwrap();
        Self { scene, renderer }
    }

    /// The bytes uploaded for one frame. The driver writes its counters on a stream sync, which happens between the
    /// upload and tracing.
    fn bytes_for_frame(&mut self) -> u64 {
        let before = driver_counter("htod_bytes");
        self.render();
        driver_counter("htod_bytes") - before
    }

    fn render(&mut self) {
        let stats = self.renderer.render(&mut self.scene, Frame::new([4, 4]).bounces(0), Output::new([4, 4])).unwrap();
        assert!(stats.rays >= 16);
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_static_scene_or_a_moved_camera_uploads_nothing() {
    let mut fixture = Fixture::new(Scene::load("scenes/trellis.ron").unwrap());
    assert!(fixture.bytes_for_frame() > 100_000);
    fixture.bytes_for_frame();
    assert_eq!(fixture.bytes_for_frame(), 0);
    fixture.scene.set_camera(Camera::look_at([1.0; 3], [0.0; 3])).unwrap();
    assert_eq!(fixture.bytes_for_frame(), 0);
    let sand = fixture.scene.find_material("sand").unwrap();
    fixture.scene.set_material(sand, Material::mirror([1.0; 3])).unwrap();
    assert!((1..4096).contains(&fixture.bytes_for_frame()));
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn moving_one_of_10_000_instances_uploads_no_mesh_data() {
    let cost = |triangles| {
        let mut scene = Scene::new();
        let (mesh, _) = strip(&mut scene, triangles);
        let (small, positions) = strip(&mut scene, 100);
        let grid_transform = |index: u32| Transform::at([2.0 * (index % 100) as f32, 0.0, -2.0 * (index / 100) as f32]);
        let nodes: Vec<_> = (0..10_000)
            .map(|index| scene.add_node(Node::mesh(mesh).transform(grid_transform(index))).unwrap())
            .collect();
        let mut fixture = Fixture::new(scene);
        let initial = fixture.bytes_for_frame();
        fixture.bytes_for_frame();
        fixture.scene.set_transform(nodes[5000], grid_transform(5000).moved([0.0, 0.5, 0.0])).unwrap();
        let moved = fixture.bytes_for_frame();
        fixture.scene.set_vertices(small, &Vec::from_iter(positions.iter().map(|&[x, y, _]| [x, y, x])), None).unwrap();
        [initial, moved, fixture.bytes_for_frame()]
    };
    let [small_initial, small_moved, _] = cost(2);
    let [initial, moved, deformed] = cost(65_536);
    println!("{initial} bytes at first, {moved} to move an instance, {deformed} to deform a small mesh");
    assert!(initial > small_initial + 4_000_000 && moved > 0 && moved == small_moved && moved < small_initial / 3);
    assert!((1..16_000).contains(&deformed));
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn adding_and_removing_for_1000_frames_leaves_device_memory_flat() {
    let mut fixture = Fixture::new(Scene::new());
    let mut alive = std::collections::VecDeque::new();
    let mut in_use = Vec::new();
    for frame in 0..1000 {
        let scene = &mut fixture.scene;
        let texture =
            scene.add_texture(Texture::mask([16, 1 + frame % 5], &[200; 80][..16 * (1 + frame as usize % 5)])).unwrap();
        let material = scene.add_material(Material::emissive([1.0; 3]).opacity_map(texture)).unwrap();
        let (mesh, _) = strip(scene, 1 + frame % 25 * 8);
        let node =
            scene.add_node(Node::mesh(mesh).material(material).transform(Transform::at([frame as f32; 3]))).unwrap();
        scene.add_light(Light::point([0.0; 3], [1.0; 3]).parent(node)).unwrap();
        if frame % 10 == 0 {
            scene.burst(node, Burst::new().pieces(4)).unwrap();
        }
        alive.push_back((node, mesh, material, texture));
        if alive.len() > 20
            && let Some((node, mesh, material, texture)) = alive.pop_front()
        {
            scene.remove_node(node).and(scene.remove_mesh(mesh)).and(scene.remove_material(material)).unwrap();
            scene.remove_texture(texture).unwrap();
        }
        fixture.render();
        if (100..200).contains(&frame) || frame >= 900 {
            in_use.push(driver_counter("leaked_bytes"));
        }
    }
    let [early, late] = [&in_use[..100], &in_use[100..]].map(|frames| *frames.iter().max().unwrap());
    println!("at most {early} bytes in frames 100 to 200, and {late} in the last 100");
    assert!(early > 100_000 && late <= early + early / 20);
}
