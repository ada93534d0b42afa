//! The game that `install-check` builds outside the checkout. Its argument names the device that must draw.

use std::time::{Duration, Instant};
use tandem::{Frame, Material, Node, Options, Output, Renderer, Scene, Sky};

const DEADLINE: Duration = Duration::from_secs(60);

fn main() -> tandem::Result<()> {
    let mut scene = Scene::new();
    let red = scene.add_material(Material::diffuse([0.5, 0.0, 0.0]))?;
    scene.add_node(Node::sphere(1.0).material(red))?;
    scene.set_sky(Sky::uniform([1.0; 3]))?;
    let size = [16, 16];
    let mut pixels = [[0.0; 3]; 256];
    let wanted = std::env::args().nth(1).expect("a device is named");
    let mut renderer = Renderer::new(Options::new())?;
    let started = Instant::now();
    // The CPU draws until a GPU's kernels have been compiled.
    loop {
        let stats = renderer.render(&mut scene, Frame::new(size).cut(), Output::new(size).radiance(&mut pixels))?;
        assert_eq!((pixels[0], pixels[136]), ([1.0; 3], [0.5, 0.0, 0.0]));
        if stats.devices.iter().any(|device| device.name == wanted && device.tiles > 0) {
            println!("a crate outside the checkout has drawn on {wanted}");
            return Ok(());
        }
        assert!(started.elapsed() < DEADLINE, "{wanted} has drawn nothing");
    }
}
