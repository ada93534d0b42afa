//! A minimal render: `cargo run --release --example hello` writes `hello.png`.

use tandem::{Camera, Frame, Light, Material, Node, Options, Output, Renderer, Scene, Sky, Transform};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut scene = Scene::new();
    let gold = scene.add_material(Material::metal([0.14, 0.37, 1.44], [3.98, 2.39, 1.6]).roughness(0.35))?;
    scene.add_node(Node::sphere(1.0).material(gold).transform(Transform::at([0.0, 1.0, 0.0])))?;
    scene.add_node(Node::plane())?;
    scene.set_sky(Sky::gradient([0.2, 0.25, 0.4], [0.9; 3], [0.2; 3]))?;
    scene.add_light(Light::sun([1.0, -1.0, -0.5], [2.0, 1.7, 1.3]))?;
    scene.set_camera(Camera::look_at([0.0, 2.0, 5.0], [0.0, 0.9, 0.0]))?;

    let size = [480, 270];
    let mut pixels = vec![0; 4 * 480 * 270];
    let mut renderer = Renderer::new(Options::new())?;
    renderer.render(&mut scene, Frame::new(size).samples(8), Output::new(size).rgba(&mut pixels))?;
    Ok(image::save_buffer("hello.png", &pixels, size[0], size[1], image::ColorType::Rgba8)?)
}
