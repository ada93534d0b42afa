//! After any sequence of edits, a scene must match one built from scratch in the same state.

use fastrand::Rng;
use std::array::from_fn;
use std::collections::{BTreeMap, HashMap};
use tandem::*;

const SIZE: [u32; 2] = [24, 16];
const PIXELS: usize = 24 * 16;

#[derive(Clone)]
struct MeshDesc {
    positions: Vec<[f32; 3]>,
    triangles: Vec<[u32; 3]>,
    is_smooth: bool,
}

impl MeshDesc {
    fn mesh(&self) -> Mesh<'_> {
        let mesh = Mesh::new(&self.positions, &self.triangles);
        if self.is_smooth { mesh.smooth() } else { mesh }
    }
}

#[derive(Clone)]
struct NodeDesc {
    mesh: Option<MeshId>,
    /// The shape to use if `mesh` is `None`.
    shape: Node,
    material: Option<MaterialId>,
    parent: Option<NodeId>,
    transform: Transform,
    is_visible: bool,
}

/// The scene under test, and a simple model of its contents. Handles sort in creation order.
#[derive(Default)]
struct MirroredScene {
    scene: Scene,
    meshes: BTreeMap<MeshId, MeshDesc>,
    materials: BTreeMap<MaterialId, Material>,
    nodes: BTreeMap<NodeId, NodeDesc>,
    lights: BTreeMap<LightId, (Light, Option<NodeId>)>,
    sky: Option<Sky>,
}

fn point(rng: &mut Rng, size: f32) -> [f32; 3] {
    from_fn(|_| size * (2.0 * rng.f32() - 1.0))
}

fn color(rng: &mut Rng, max: f32) -> [f32; 3] {
    from_fn(|_| max * rng.f32())
}

fn pick<K: Copy, V>(rng: &mut Rng, all: &BTreeMap<K, V>) -> Option<K> {
    rng.choice(all.keys().copied())
}

fn random_mesh(rng: &mut Rng, is_smooth: bool) -> MeshDesc {
    let count = [0, 1, 5, 40, 300][rng.usize(..5)];
    let centres: Vec<_> = (0..count).map(|_| point(rng, 1.0)).collect();
    let positions = (0..3 * count).map(|index| from_fn(|i| centres[index / 3][i] + point(rng, 0.5)[i])).collect();
    MeshDesc {
        positions,
        triangles: (0..count as u32).map(|index| from_fn(|i| 3 * index + i as u32)).collect(),
        is_smooth,
    }
}

fn random_material(rng: &mut Rng) -> Material {
    match rng.u8(..6) {
        0 => Material::emissive(color(rng, 3.0)),
        1 => Material::mirror(color(rng, 1.0)),
        2 => Material::glass(1.5).absorption(color(rng, 1.0)),
        3 => Material::diffuse(color(rng, 1.0)).opacity(rng.f32()),
        _ => Material::diffuse(color(rng, 1.0)),
    }
}

fn random_transform(rng: &mut Rng) -> Transform {
    let scale = from_fn(|_| (0.4 + rng.f32()) * if rng.u8(..8) == 0 { -1.0 } else { 1.0 });
    Transform::IDENTITY.scaled(scale).turned(point(rng, 1.0), 360.0 * rng.f32()).moved(point(rng, 2.0))
}

fn random_light(rng: &mut Rng) -> Light {
    match rng.u8(..3) {
        0 => Light::sun(point(rng, 1.0), color(rng, 2.0)),
        1 => Light::point(point(rng, 3.0), color(rng, 4.0)),
        _ => Light::spot(point(rng, 3.0), point(rng, 1.0), color(rng, 6.0), [30.0, 70.0]),
    }
}

fn attached(light: &Light, node: Option<NodeId>) -> Light {
    match node {
        Some(node) => light.clone().parent(node),
        None => light.clone(),
    }
}

fn add(scene: &mut Scene, desc: &NodeDesc) -> Result<NodeId> {
    let mut node = desc.mesh.map_or(desc.shape.clone(), Node::mesh).transform(desc.transform);
    if let Some(material) = desc.material {
        node = node.material(material);
    }
    if let Some(parent) = desc.parent {
        node = node.parent(parent);
    }
    let node = scene.add_node(node)?;
    scene.set_visible(node, desc.is_visible).map(|()| node)
}

impl MirroredScene {
    /// Applies one random edit. Does nothing if the scene has no object of the chosen kind.
    fn edit(&mut self, rng: &mut Rng) -> Option<()> {
        let Self { scene, meshes, materials, nodes, lights, sky } = self;
        let mesh = pick(rng, meshes);
        let material = pick(rng, materials);
        let node = pick(rng, nodes);
        let light = pick(rng, lights);
        let parent = node.filter(|_| rng.bool());
        match rng.u8(..24) {
            0 | 1 => {
                let is_smooth = rng.bool();
                let desc = random_mesh(rng, is_smooth);
                meshes.insert(scene.add_mesh(desc.mesh()).unwrap(), desc);
            }
            2 => {
                let desc = meshes.get_mut(&mesh?)?;
                *desc = random_mesh(rng, desc.is_smooth);
                scene.set_mesh(mesh?, desc.mesh()).unwrap();
            }
            3..=5 => {
                let desc = meshes.get_mut(&mesh?)?;
                let max_shift = [0.05, 1.5][rng.usize(..2)];
                for triangle in desc.positions.chunks_mut(3) {
                    let shift = point(rng, max_shift);
                    for position in triangle {
                        *position = from_fn(|i| position[i] + shift[i] + 0.1 * position[(i + 1) % 3]);
                    }
                }
                scene.set_vertices(mesh?, &desc.positions, None).unwrap();
            }
            6 => {
                let is_used = nodes.values().any(|node| node.mesh == mesh);
                assert_eq!(scene.remove_mesh(mesh?).is_err(), is_used);
                meshes.retain(|&id, _| is_used || Some(id) != mesh);
            }
            7 | 8 => {
                let new = random_material(rng);
                materials.insert(scene.add_material(new.clone()).unwrap(), new);
            }
            9 => {
                materials.insert(material?, random_material(rng));
                scene.set_material(material?, materials[&material?].clone()).unwrap();
            }
            10 => {
                let is_used = nodes.values().any(|node| node.material == material);
                assert_eq!(scene.remove_material(material?).is_err(), is_used);
                materials.retain(|&id, _| is_used || Some(id) != material);
            }
            11..=14 => {
                let shape = [Node::sphere(0.6), Node::quad([2.0, 1.0]), Node::sphere(1.0), Node::plane()]
                    [rng.usize(..4)]
                .clone();
                let mesh = mesh.filter(|_| rng.u8(..4) > 0);
                let desc =
                    NodeDesc { mesh, shape, material, parent, transform: random_transform(rng), is_visible: true };
                nodes.insert(add(scene, &desc).unwrap(), desc);
            }
            15 | 16 => {
                nodes.get_mut(&node?)?.transform = random_transform(rng);
                scene.set_transform(node?, nodes[&node?].transform).unwrap();
            }
            17 => {
                nodes.get_mut(&node?)?.is_visible ^= true;
                scene.set_visible(node?, nodes[&node?].is_visible).unwrap();
            }
            18 => {
                nodes.get_mut(&node?)?.material = material.filter(|_| rng.bool());
                scene.set_node_material(node?, nodes[&node?].material).unwrap();
            }
            19 => {
                scene.remove_node(node?).unwrap();
                let mut removed = vec![node?];
                nodes.retain(|&id, desc| {
                    if desc.parent.is_some_and(|parent| removed.contains(&parent)) {
                        removed.push(id);
                    }
                    !removed.contains(&id)
                });
                lights.retain(|_, (_, parent)| parent.is_none_or(|parent| !removed.contains(&parent)));
            }
            20 => {
                let new = random_light(rng);
                lights.insert(scene.add_light(attached(&new, parent)).unwrap(), (new, parent));
            }
            21 => {
                lights.insert(light?, (random_light(rng), parent));
                scene.set_light(light?, attached(&lights[&light?].0, parent)).unwrap();
            }
            22 => scene.remove_light(lights.remove_entry(&light?)?.0).unwrap(),
            _ => {
                let [a, b, c] = from_fn(|_| color(rng, 1.0));
                scene
                    .set_sky(sky.insert(if rng.bool() { Sky::uniform(a) } else { Sky::gradient(a, b, c) }).clone())
                    .unwrap();
            }
        }
        Some(())
    }

    /// Builds the same scene from scratch, and maps each node's handle to its handle there.
    fn rebuild(&self) -> Result<(Scene, HashMap<NodeId, NodeId>)> {
        let mut scene = Scene::new();
        let mut meshes = HashMap::new();
        let mut materials = HashMap::new();
        let mut nodes = HashMap::new();
        for (id, desc) in &self.meshes {
            meshes.insert(*id, scene.add_mesh(desc.mesh())?);
        }
        for (id, material) in &self.materials {
            materials.insert(*id, scene.add_material(material.clone())?);
        }
        for (id, desc) in &self.nodes {
            let mesh = desc.mesh.map(|id| meshes[&id]);
            let material = desc.material.map(|id| materials[&id]);
            let desc = NodeDesc { mesh, material, parent: desc.parent.map(|id| nodes[&id]), ..desc.clone() };
            nodes.insert(*id, add(&mut scene, &desc)?);
        }
        for (light, parent) in self.lights.values() {
            scene.add_light(attached(light, parent.map(|id| nodes[&id])))?;
        }
        if let Some(sky) = &self.sky {
            scene.set_sky(sky.clone())?;
        }
        Ok((scene, nodes))
    }
}

/// Renders depth, and radiance compressed by `x / (1 + x)` so that a firefly cannot dominate a comparison.
fn render(renderer: &mut Renderer, scene: &mut Scene, samples: u32, seed: u64) -> (Vec<f32>, [f32; PIXELS]) {
    let mut radiance = [[0.0; 3]; PIXELS];
    let mut depth = [0.0; PIXELS];
    scene.set_camera(Camera::look_at([0.0, 1.0, 7.0], [0.0; 3])).unwrap();
    let output = Output::new(SIZE).radiance(&mut radiance).depth(&mut depth);
    renderer.render(scene, Frame::new(SIZE).samples(samples).bounces(3).seed(seed), output).unwrap();
    (radiance.as_flattened().iter().map(|value| value / (1.0 + value)).collect(), depth)
}

fn mean_abs_difference(first: &[f32], second: &[f32]) -> f32 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).sum::<f32>() / first.len() as f32
}

fn assert_edits_equal_a_fresh_scene(device: Device, seeds: u64) {
    let open = |device| Renderer::new(Options::new().device(device).threads(2)).unwrap();
    let mut renderer = open(device);
    let mut reference = open(Device::Cpu);
    let mut hits = 0;
    let mut contrast = 0.0;
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let mut mirrored = MirroredScene::default();
        let mut held = None;
        let rays: Vec<_> = (0..150).map(|_| Ray::new(point(rng, 3.0), point(rng, 1.0))).collect();
        let cast_all = |caster: &RayCaster| Vec::from_iter(rays.iter().map(|&ray| caster.cast(ray)));
        for step in 1..=160 {
            mirrored.edit(rng);
            match rng.u8(..8) {
                0 => drop(render(&mut renderer, &mut mirrored.scene, 1, 0)),
                // A ray caster holds a snapshot, as a frame in flight does. Later edits must not change it.
                1 | 2 => {
                    let caster = mirrored.scene.ray_caster();
                    assert!(held.replace((cast_all(&caster), caster)).is_none_or(|(hits, old)| hits == cast_all(&old)));
                }
                _ => {}
            }
            if step % 40 != 0 {
                continue;
            }
            let (mut fresh, handles) = mirrored.rebuild().unwrap();
            let actual = cast_all(&mirrored.scene.ray_caster());
            for (actual, expected) in actual.iter().zip(cast_all(&fresh.ray_caster())) {
                let [actual, expected] =
                    [actual.map(|hit| (handles[&hit.node], hit)), expected.map(|hit| (hit.node, hit))];
                let [actual, expected] =
                    [actual, expected].map(|hit| hit.map(|(node, hit)| (node, hit.triangle, hit.position)));
                assert_eq!(actual, expected, "seed {seed}, step {step}");
                hits += usize::from(actual.is_some());
            }

            let (image, depth) = render(&mut renderer, &mut mirrored.scene, 16, 3);
            let [(same_seed, fresh_depth), (other_seed, _)] =
                [3, 4].map(|seed| render(&mut reference, &mut fresh, 16, seed));
            let error = mean_abs_difference(&image, &other_seed);
            let noise = mean_abs_difference(&same_seed, &other_seed);
            assert!(error <= 1.25 * noise + 2e-4, "seed {seed}, step {step}: {error} against a noise of {noise}");
            let misplaced = depth.iter().zip(fresh_depth).filter(|&(&a, b)| a != b && (a - b).abs() > 1e-3 * a.min(b));
            assert!(misplaced.count() <= 1, "seed {seed}, step {step}");
            contrast += mean_abs_difference(&image, &[0.0; 3 * PIXELS]) - noise;
        }
    }
    assert!(hits as u64 > 100 * seeds && contrast > 0.3 * seeds as f32, "{hits} hits, and {contrast} to see");
}

#[test]
fn edits_equal_a_fresh_scene() {
    assert_edits_equal_a_fresh_scene(Device::Cpu, 16);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn edits_equal_a_fresh_scene_on_cuda() {
    assert_edits_equal_a_fresh_scene(Device::Cuda, 5);
    assert_edits_equal_a_fresh_scene(Device::Hybrid, 2);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn edits_equal_a_fresh_scene_on_vulkan() {
    assert_edits_equal_a_fresh_scene(Device::Vulkan, 5);
}

#[test]
fn animation_does_not_depend_on_earlier_frames() {
    let mut played = Scene::load("scenes/carnival.ron").unwrap();
    let rng = &mut Rng::with_seed(1);
    let mut renderer = Renderer::new(Options::new().device(Device::Cpu)).unwrap();
    for _ in 0..4 {
        for _ in 0..4 {
            played.set_time(7.0 * rng.f64()).unwrap();
            render(&mut renderer, &mut played, 1, 0);
        }
        let mut fresh = Scene::load("scenes/carnival.ron").unwrap();
        fresh.set_time(played.time()).unwrap();
        assert!(
            render(&mut renderer, &mut played, 2, 1) == render(&mut renderer, &mut fresh, 2, 1),
            "at {}",
            played.time()
        );
    }
}
