//! After any sequence of edits, a scene is as one that was built that way from the start.

use fastrand::Rng;
use std::array::from_fn;
use std::collections::{BTreeMap, HashMap};
use tandem::*;

const SIZE: [u32; 2] = [24, 16];
const PIXELS: usize = 24 * 16;

#[derive(Clone)]
struct MeshPlan {
    positions: Vec<[f32; 3]>,
    triangles: Vec<[u32; 3]>,
    is_smooth: bool,
}

impl MeshPlan {
    fn mesh(&self) -> Mesh<'_> {
        let mesh = Mesh::new(&self.positions, &self.triangles);
        if self.is_smooth { mesh.smooth() } else { mesh }
    }
}

#[derive(Clone)]
struct NodePlan {
    mesh: Option<MeshId>,
    /// Without a mesh.
    other: Node,
    material: Option<MaterialId>,
    parent: Option<NodeId>,
    transform: Transform,
    is_visible: bool,
}

/// The scene under test, and a plain record of what is in it. Handles sort in the order in which they were made.
#[derive(Default)]
struct Edited {
    scene: Scene,
    meshes: BTreeMap<MeshId, MeshPlan>,
    materials: BTreeMap<MaterialId, Material>,
    nodes: BTreeMap<NodeId, NodePlan>,
    lights: BTreeMap<LightId, (Light, Option<NodeId>)>,
    sky: Option<Sky>,
}

fn point(random: &mut Rng, size: f32) -> [f32; 3] {
    from_fn(|_| size * (2.0 * random.f32() - 1.0))
}

fn color(random: &mut Rng, most: f32) -> [f32; 3] {
    from_fn(|_| most * random.f32())
}

fn pick<K: Copy, V>(random: &mut Rng, all: &BTreeMap<K, V>) -> Option<K> {
    random.choice(all.keys().copied())
}

fn any_mesh(random: &mut Rng, is_smooth: bool) -> MeshPlan {
    let count = [0, 1, 5, 40, 300][random.usize(..5)];
    let centres: Vec<_> = (0..count).map(|_| point(random, 1.0)).collect();
    let positions = (0..3 * count).map(|at| from_fn(|i| centres[at / 3][i] + point(random, 0.5)[i])).collect();
    MeshPlan { positions, triangles: (0..count as u32).map(|at| from_fn(|i| 3 * at + i as u32)).collect(), is_smooth }
}

fn any_material(random: &mut Rng) -> Material {
    match random.u8(..6) {
        0 => Material::emissive(color(random, 3.0)),
        1 => Material::mirror(color(random, 1.0)),
        2 => Material::glass(1.5).absorption(color(random, 1.0)),
        3 => Material::diffuse(color(random, 1.0)).opacity(random.f32()),
        _ => Material::diffuse(color(random, 1.0)),
    }
}

fn any_transform(random: &mut Rng) -> Transform {
    let scale = from_fn(|_| (0.4 + random.f32()) * if random.u8(..8) == 0 { -1.0 } else { 1.0 });
    Transform::IDENTITY.scaled(scale).turned(point(random, 1.0), 360.0 * random.f32()).moved(point(random, 2.0))
}

fn any_light(random: &mut Rng) -> Light {
    match random.u8(..3) {
        0 => Light::sun(point(random, 1.0), color(random, 2.0)),
        1 => Light::point(point(random, 3.0), color(random, 4.0)),
        _ => Light::spot(point(random, 3.0), point(random, 1.0), color(random, 6.0), [30.0, 70.0]),
    }
}

fn attached(light: &Light, node: Option<NodeId>) -> Light {
    node.into_iter().fold(light.clone(), Light::parent)
}

fn add(scene: &mut Scene, plan: &NodePlan) -> Result<NodeId> {
    let node = plan.mesh.map_or(plan.other.clone(), Node::mesh).transform(plan.transform);
    let node = scene
        .add_node(plan.parent.into_iter().fold(plan.material.into_iter().fold(node, Node::material), Node::parent))?;
    scene.set_visible(node, plan.is_visible).map(|()| node)
}

impl Edited {
    /// Does nothing if what it chose to edit is missing.
    fn edit(&mut self, random: &mut Rng) -> Option<()> {
        let Self { scene, meshes, materials, nodes, lights, sky } = self;
        let (mesh, material, node) = (pick(random, meshes), pick(random, materials), pick(random, nodes));
        let (light, parent) = (pick(random, lights), node.filter(|_| random.bool()));
        match random.u8(..24) {
            0 | 1 => {
                let is_smooth = random.bool();
                let plan = any_mesh(random, is_smooth);
                meshes.insert(scene.add_mesh(plan.mesh()).unwrap(), plan);
            }
            2 => {
                let plan = meshes.get_mut(&mesh?)?;
                *plan = any_mesh(random, plan.is_smooth);
                scene.set_mesh(mesh?, plan.mesh()).unwrap();
            }
            3..=5 => {
                let (plan, reach) = (meshes.get_mut(&mesh?)?, [0.05, 1.5][random.usize(..2)]);
                for triangle in plan.positions.chunks_mut(3) {
                    let shift = point(random, reach);
                    triangle.iter_mut().for_each(|at| *at = from_fn(|i| at[i] + shift[i] + 0.1 * at[(i + 1) % 3]));
                }
                scene.set_vertices(mesh?, &plan.positions, None).unwrap();
            }
            6 => {
                let is_used = nodes.values().any(|node| node.mesh == mesh);
                assert_eq!(scene.remove_mesh(mesh?).is_err(), is_used);
                meshes.retain(|&kept, _| is_used || Some(kept) != mesh);
            }
            7 | 8 => {
                let new = any_material(random);
                materials.insert(scene.add_material(new.clone()).unwrap(), new);
            }
            9 => {
                materials.insert(material?, any_material(random));
                scene.set_material(material?, materials[&material?].clone()).unwrap();
            }
            10 => {
                let is_used = nodes.values().any(|node| node.material == material);
                assert_eq!(scene.remove_material(material?).is_err(), is_used);
                materials.retain(|&kept, _| is_used || Some(kept) != material);
            }
            11..=14 => {
                let other = [Node::sphere(0.6), Node::quad([2.0, 1.0]), Node::sphere(1.0), Node::plane()]
                    [random.usize(..4)]
                .clone();
                let mesh = mesh.filter(|_| random.u8(..4) > 0);
                let plan =
                    NodePlan { mesh, other, material, parent, transform: any_transform(random), is_visible: true };
                nodes.insert(add(scene, &plan).unwrap(), plan);
            }
            15 | 16 => {
                nodes.get_mut(&node?)?.transform = any_transform(random);
                scene.set_transform(node?, nodes[&node?].transform).unwrap();
            }
            17 => {
                nodes.get_mut(&node?)?.is_visible ^= true;
                scene.set_visible(node?, nodes[&node?].is_visible).unwrap();
            }
            18 => {
                nodes.get_mut(&node?)?.material = material.filter(|_| random.bool());
                scene.set_node_material(node?, nodes[&node?].material).unwrap();
            }
            19 => {
                scene.remove_node(node?).unwrap();
                let mut gone = vec![node?];
                nodes.retain(|&id, plan| {
                    gone.extend(plan.parent.filter(|parent| gone.contains(parent)).map(|_| id));
                    !gone.contains(&id)
                });
                lights.retain(|_, (_, parent)| parent.is_none_or(|parent| !gone.contains(&parent)));
            }
            20 => {
                let new = any_light(random);
                lights.insert(scene.add_light(attached(&new, parent)).unwrap(), (new, parent));
            }
            21 => {
                lights.insert(light?, (any_light(random), parent));
                scene.set_light(light?, attached(&lights[&light?].0, parent)).unwrap();
            }
            22 => scene.remove_light(lights.remove_entry(&light?)?.0).unwrap(),
            _ => {
                let [a, b, c] = from_fn(|_| color(random, 1.0));
                scene
                    .set_sky(sky.insert(if random.bool() { Sky::uniform(a) } else { Sky::gradient(a, b, c) }).clone())
                    .unwrap();
            }
        }
        Some(())
    }

    /// With each node's handle there.
    fn build_afresh(&self) -> Result<(Scene, HashMap<NodeId, NodeId>)> {
        let (mut scene, mut meshes, mut materials, mut nodes) =
            (Scene::new(), HashMap::new(), HashMap::new(), HashMap::new());
        for (id, plan) in &self.meshes {
            meshes.insert(*id, scene.add_mesh(plan.mesh())?);
        }
        for (id, material) in &self.materials {
            materials.insert(*id, scene.add_material(material.clone())?);
        }
        for (id, plan) in &self.nodes {
            let (mesh, material) = (plan.mesh.map(|id| meshes[&id]), plan.material.map(|id| materials[&id]));
            let plan = NodePlan { mesh, material, parent: plan.parent.map(|id| nodes[&id]), ..plan.clone() };
            nodes.insert(*id, add(&mut scene, &plan)?);
        }
        for (light, parent) in self.lights.values() {
            scene.add_light(attached(light, parent.map(|id| nodes[&id])))?;
        }
        self.sky.iter().try_for_each(|sky| scene.set_sky(sky.clone()))?;
        Ok((scene, nodes))
    }
}

/// Radiance, squeezed so that one bright sample does not decide a comparison, and depth.
fn draw(renderer: &mut Renderer, scene: &mut Scene, samples: u32, seed: u64) -> (Vec<f32>, [f32; PIXELS]) {
    let (mut radiance, mut depth) = ([[0.0; 3]; PIXELS], [0.0; PIXELS]);
    scene.set_camera(Camera::look_at([0.0, 1.0, 7.0], [0.0; 3])).unwrap();
    let output = Output::new(SIZE).radiance(&mut radiance).depth(&mut depth);
    renderer.render(scene, Frame::new(SIZE).samples(samples).bounces(3).seed(seed), output).unwrap();
    (radiance.as_flattened().iter().map(|value| value / (1.0 + value)).collect(), depth)
}

fn gap(first: &[f32], second: &[f32]) -> f32 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).sum::<f32>() / first.len() as f32
}

fn assert_edits_equal_a_fresh_scene(device: Device, seeds: u64) {
    let open = |device| Renderer::new(Options::new().device(device).threads(2)).unwrap();
    let (mut renderer, mut reference, mut hits, mut contrast) = (open(device), open(Device::Cpu), 0, 0.0);
    for seed in 0..seeds {
        let (random, mut edited, mut held) = (&mut Rng::with_seed(seed), Edited::default(), None);
        let rays: Vec<_> = (0..150).map(|_| Ray::new(point(random, 3.0), point(random, 1.0))).collect();
        let cast_all = |caster: &RayCaster| Vec::from_iter(rays.iter().map(|&ray| caster.cast(ray)));
        for step in 1..=160 {
            edited.edit(random);
            match random.u8(..8) {
                0 => drop(draw(&mut renderer, &mut edited.scene, 1, 0)),
                // A frame in flight holds a snapshot in the same way, which no edit may touch.
                1 | 2 => {
                    let caster = edited.scene.ray_caster();
                    assert!(held.replace((cast_all(&caster), caster)).is_none_or(|(hits, old)| hits == cast_all(&old)));
                }
                _ => {}
            }
            if step % 40 != 0 {
                continue;
            }
            let (mut fresh, handles) = edited.build_afresh().unwrap();
            let found = cast_all(&edited.scene.ray_caster());
            for (found, expected) in found.iter().zip(cast_all(&fresh.ray_caster())) {
                let [found, expected] =
                    [found.map(|hit| (handles[&hit.node], hit)), expected.map(|hit| (hit.node, hit))];
                let [found, expected] =
                    [found, expected].map(|hit| hit.map(|(node, hit)| (node, hit.triangle, hit.position)));
                assert_eq!(found, expected, "seed {seed}, step {step}");
                hits += usize::from(found.is_some());
            }

            let (picture, depth) = draw(&mut renderer, &mut edited.scene, 16, 1);
            let [(same_seed, fresh_depth), (other_seed, _)] =
                [1, 2].map(|seed| draw(&mut reference, &mut fresh, 16, seed));
            let (error, noise) = (gap(&picture, &other_seed), gap(&same_seed, &other_seed));
            assert!(error <= 1.25 * noise + 2e-4, "seed {seed}, step {step}: {error} against a noise of {noise}");
            let misplaced = depth.iter().zip(fresh_depth).filter(|&(&a, b)| a != b && (a - b).abs() > 1e-3 * a.min(b));
            assert!(misplaced.count() <= 1, "seed {seed}, step {step}");
            contrast += gap(&picture, &[0.0; 3 * PIXELS]) - noise;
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
fn an_animation_does_not_depend_on_the_frames_before() {
    let (mut played, random) = (Scene::load("scenes/carnival.ron").unwrap(), &mut Rng::with_seed(1));
    let mut renderer = Renderer::new(Options::new().device(Device::Cpu)).unwrap();
    for _ in 0..4 {
        for _ in 0..4 {
            played.set_time(7.0 * random.f64()).unwrap();
            draw(&mut renderer, &mut played, 1, 0);
        }
        let mut fresh = Scene::load("scenes/carnival.ron").unwrap();
        fresh.set_time(played.time()).unwrap();
        assert!(
            draw(&mut renderer, &mut played, 2, 1) == draw(&mut renderer, &mut fresh, 2, 1),
            "at {}",
            played.time()
        );
    }
}
