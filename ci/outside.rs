//! The game that `install-check` builds outside the checkout. Its argument names the device that must draw.

use tandem::{Frame, Material, Node, Options, Output, Renderer, Scene, Sky};

fn main() -> tandem::Result<()> {
    let mut scene = Scene::new();
    let red = scene.add_material(Material::diffuse([0.5, 0.0, 0.0]))?;
    scene.add_node(Node::sphere(1.0).material(red))?;
    scene.set_sky(Sky::uniform([1.0; 3]))?;
    let size = [16, 16];
    let mut pixels = [[0.0; 3]; 256];
    let output = Output::new(size).radiance(&mut pixels);
    let stats = Renderer::new(Options::new())?.render(&mut scene, Frame::new(size), output)?;
    let drawer = stats.devices.into_iter().find(|device| device.tiles > 0).map(|device| device.name);
    assert_eq!((pixels[0], pixels[136], &drawer), ([1.0; 3], [0.5, 0.0, 0.0], &std::env::args().nth(1)));
    println!("a crate outside the checkout has drawn on {}", drawer.unwrap_or_default());
    Ok(())
}
