//! Cubes of bonded atoms fall, collide and break: `cargo run --release --example soft_bodies`. R drops them again, and
//! Esc quits. With `-- FILE.png` it saves one frame instead.
//!
//! Demonstrates thousands of particles in one node, updated on every frame.

mod atoms;

use atoms::{Matter, RADIUS, STEP};
use minifb::{Key, Window, WindowOptions};
use std::error::Error;
use tandem::{Camera, Frame, Light, Material, Node, Options, Output, Particle, Renderer, Scene, Sky};

const FPS: f64 = 30.0;
const STEPS_PER_FRAME: u32 = (1.0 / FPS as f32 / STEP + 0.5) as u32;
const SAVED_FRAME: u32 = 34;

fn cubes() -> Matter {
    let mut matter = Matter::default();
    matter.add_cube(12, [-0.7, 1.0, 0.0], [0.1, 0.4, 0.0], 0.6);
    matter.add_cube(11, [0.1, 3.4, 0.1], [0.5, 0.2, 0.6], 0.045);
    matter.add_cube(10, [1.3, 1.8, -0.3], [0.3, 0.0, 0.7], 0.12);
    matter
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut scene = Scene::new();
    scene.add_node(Node::plane())?;
    scene.set_sky(Sky::gradient([0.2, 0.3, 0.6], [0.6; 3], [0.2; 3]))?;
    scene.add_light(Light::sun([0.6, -1.0, -0.5], [1.8, 1.7, 1.5]))?;
    scene.set_camera(Camera::look_at([0.3, 2.0, 4.6], [0.3, 0.7, 0.0]))?;
    let colors = [[0.1, 0.5, 0.15], [0.8, 0.12, 0.05], [0.1, 0.25, 0.8]];
    let materials =
        colors.map(|color| scene.add_material(Material::diffuse(color))).into_iter().collect::<Result<Vec<_>, _>>()?;
    let node = scene.add_node(Node::group())?;
    let mut matter = cubes();
    let advance = |matter: &mut Matter, scene: &mut Scene| {
        (0..STEPS_PER_FRAME).for_each(|_| matter.step());
        let particles =
            matter.atoms.iter().map(|atom| Particle::new(atom.position.into(), RADIUS).material(materials[atom.body]));
        scene.set_particles(node, &Vec::from_iter(particles))
    };
    let mut renderer = Renderer::new(Options::new().spare_cores(0))?;

    if let Some(file) = std::env::args_os().nth(1) {
        (0..SAVED_FRAME).try_for_each(|_| advance(&mut matter, &mut scene))?;
        let size = [480, 270];
        let mut pixels = image::RgbaImage::new(480, 270);
        renderer.render(&mut scene, Frame::new(size).samples(128), Output::new(size).rgba(&mut pixels))?;
        return Ok(image::DynamicImage::from(pixels).into_rgb8().save(file)?);
    }

    let size = [960, 540];
    let mut pixels = vec![0; 960 * 540];
    let mut window = Window::new("soft_bodies", 960, 540, WindowOptions::default())?;
    window.set_target_fps(FPS as usize);
    while window.is_open() && !window.is_key_down(Key::Escape) {
        if window.is_key_down(Key::R) {
            matter = cubes();
        }
        // Simulate the next frame while the previous one is traced.
        while renderer.pending() < 2 {
            advance(&mut matter, &mut scene)?;
            renderer.start(&mut scene, Frame::new(size).target_fps(FPS as f32).bounces(3))?;
        }
        renderer.finish(Output::new(size).packed(&mut pixels))?;
        window.set_title(&format!("soft_bodies | {} atoms | {} bonds broken", matter.atoms.len(), matter.broken));
        window.update_with_buffer(&pixels, 960, 540)?;
    }
    Ok(())
}
