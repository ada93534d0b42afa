//! Post-processing, denoising and the fast render modes.

mod cli;
mod denoising;
mod interactive;

/// The mean squared error of the red channel.
fn squared_error(image: &[[f32; 3]], reference: &[[f32; 3]]) -> f64 {
    image.iter().zip(reference).map(|(a, b)| f64::from(a[0] - b[0]).powi(2)).sum::<f64>() / reference.len() as f64
}

/// A sphere in the corner of a room, under an area light that is out of view.
const CORNER: &str = r#"Scene(camera: (position: (2, 1.5, 3), look_at: (0, 0.4, 0), fov: 30), render: (size: (64, 48), bounces: 4, guiding: false),
    textures: {"checks": Checker(scale: 2, colors: ((0.8, 0.8, 0.8), (0.4, 0.4, 0.4)))},
    materials: {"floor": Diffuse(texture: "checks"), "lamp": Emissive(radiance: (2, 2, 2)), "ball": Diffuse()},
    nodes: [(shape: Plane, material: "floor"), (shape: Plane, position: (0, 0, -1), rotation: (90, 0, 0)),
        (shape: Plane, position: (-1, 0, 0), rotation: (0, 0, -90)),
        (name: "ball", shape: Sphere(radius: 0.4), material: "ball", position: (0, 0.4, 0)),
        (name: "lamp", shape: Quad(size: (2, 2)), material: "lamp", position: (0.5, 2.5, 0.5), rotation: (180, 0, 0))])"#;
