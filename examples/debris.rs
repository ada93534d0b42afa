//! Click on things to break them: `cargo run --release --example debris`. R mends them, and Esc quits.
//!
//! Demonstrates picking, fracture (`Scene::burst`), and a mesh that the game deforms itself.

use minifb::{Key, MouseButton, MouseMode, Window, WindowOptions};
use std::collections::BTreeSet;
use std::time::Instant;
use tandem::{
    Burst, Camera, Frame, Light, Material, Mesh, Node, NodeId, Options, Output, Renderer, Scene, Sky, Transform,
};

const RINGS: u32 = 64;
const SIDES: u32 = 24;

/// A torus about the Z axis, whose thickness ripples with time.
fn ring_positions(time: f32) -> Vec<[f32; 3]> {
    let position = |index: u32| {
        let [around, across] = [(index / SIDES, RINGS), (index % SIDES, SIDES)]
            .map(|(step, steps)| std::f32::consts::TAU * step as f32 / steps as f32);
        let thickness = 0.22 + 0.06 * (5.0 * around + 3.0 * time).sin();
        let radius = 0.7 + thickness * across.cos();
        [radius * around.cos(), radius * around.sin(), thickness * across.sin()]
    };
    (0..RINGS * SIDES).map(position).collect()
}

fn ring_triangles() -> Vec<[u32; 3]> {
    let vertex = |ring: u32, side: u32| ring % RINGS * SIDES + side % SIDES;
    let cells = (0..RINGS).flat_map(|ring| (0..SIDES).map(move |side| (ring, side)));
    cells
        .flat_map(|(r, s)| {
            [
                [vertex(r, s), vertex(r + 1, s), vertex(r + 1, s + 1)],
                [vertex(r, s), vertex(r + 1, s + 1), vertex(r, s + 1)],
            ]
        })
        .collect()
}

fn add_balls(scene: &mut Scene) -> tandem::Result<Vec<NodeId>> {
    let balls = [
        (Material::diffuse([0.8, 0.15, 0.1]), [-2.6, 0.6, 0.0]),
        (Material::glass(1.5).absorption([1.5, 0.3, 0.4]), [-1.3, 0.6, 1.2]),
        (Material::mirror([0.9; 3]), [1.3, 0.6, 1.2]),
        (Material::diffuse([0.1, 0.3, 0.8]), [2.6, 0.6, 0.0]),
    ];
    let add = |(material, position)| {
        let material = scene.add_material(material)?;
        scene.add_node(Node::sphere(0.6).material(material).transform(Transform::at(position)))
    };
    balls.into_iter().map(add).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut scene = Scene::new();
    let sand = scene.add_material(Material::diffuse([0.5, 0.46, 0.4]))?;
    scene.add_node(Node::plane().material(sand))?;
    scene.set_sky(Sky::gradient([0.25, 0.4, 0.8], [0.8; 3], [0.2; 3]))?;
    scene.add_light(Light::sun([0.6, -1.0, -0.5], [2.2, 2.0, 1.7]))?;
    scene.set_camera(Camera::look_at([0.0, 2.6, 7.5], [0.0, 1.0, 0.0]))?;
    let ring = scene.add_mesh(Mesh::new(&ring_positions(0.0), &ring_triangles()).smooth())?;
    let green = scene.add_material(Material::diffuse([0.1, 0.55, 0.25]))?;
    let mut targets = add_balls(&mut scene)?;
    targets.push(scene.add_node(Node::mesh(ring).material(green).transform(Transform::at([0.0, 1.5, -0.5])))?);

    let mut renderer = Renderer::new(Options::new().spare_cores(0))?;
    let mut window = Window::new("debris", 960, 540, WindowOptions { resize: true, ..WindowOptions::default() })?;
    window.set_target_fps(120);
    let started = Instant::now();
    let mut broken = BTreeSet::new();
    let mut pixels = Vec::new();
    while window.is_open() && !window.is_key_down(Key::Escape) {
        let size = <[usize; 2]>::from(window.get_size()).map(|side| side.max(1) as u32);
        if let Some((x, y)) =
            window.get_mouse_pos(MouseMode::Discard).filter(|_| window.get_mouse_down(MouseButton::Left))
            && let Some(hit) = scene.cast_ray(scene.camera_ray([x, y], size)?)
            && targets.contains(&hit.node)
            && broken.insert(hit.node)
        {
            scene.burst(hit.node, Burst::new().pieces(300).floor(0.0))?;
        }
        if window.is_key_down(Key::R) {
            std::mem::take(&mut broken).into_iter().try_for_each(|node| scene.mend(node))?;
        }

        // Prepare the next frame while the current one is traced.
        if renderer.pending() < 2 {
            scene.set_time(started.elapsed().as_secs_f64())?;
            scene.set_vertices(ring, &ring_positions(scene.time() as f32), None)?;
            renderer.start(&mut scene, Frame::new(size).target_fps(30.0).bounces(5))?;
        }
        pixels.resize((size[0] * size[1]) as usize, 0);
        if let Some(stats) = renderer.try_finish(Output::new(size).packed(&mut pixels))? {
            let left = targets.len() - broken.len();
            let commit_ms = stats.commit_time.as_secs_f64() * 1e3;
            window.set_title(&format!("debris | {left} left to click on | trees {commit_ms:.1} ms"));
            window.update_with_buffer(&pixels, size[0] as usize, size[1] as usize)?;
        } else {
            window.update();
        }
    }
    Ok(())
}
