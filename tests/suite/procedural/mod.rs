//! Analytic and procedural shapes. The ignored tests need a GPU or the simulated driver.

mod equivalence;
mod errors;
mod features;
mod zoom;

use std::fs;
use tandem::*;

const SIZE: [u32; 2] = [40, 30];
const STAGE: &str = r#"camera: (position: (1.6, 2, 3), look_at: (0, 0, 0), fov: 36), sky: Uniform(color: (0.4, 0.5, 0.6)),
    lights: [Sun(direction: (-0.7, -1, 0.2), irradiance: (2, 2, 2))]"#;
const MATERIALS: &str = r#"materials: {"red": Diffuse(color: (0.8, 0.1, 0.1)), "blue": Diffuse(color: (0.1, 0.1, 0.8)),
    "glass": Glass(absorption: (1, 0.2, 0.2)), "pane": ThinGlass(), "lamp": Emissive(radiance: (3, 3, 3))}"#;

fn load_with(text: &str, files: &[(&str, &[u8])]) -> Result<Scene> {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in files.iter().map(|(name, bytes)| (folder.path().join(name), bytes)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    Scene::parse(&format!("Scene({MATERIALS},\n{text})"), folder.path().join("a.ron"))
}

#[track_caller]
fn load(text: &str) -> Scene {
    load_with(text, &[]).unwrap()
}

fn png(width: u32, height: u32, pixel: impl Fn(u32, u32) -> [u8; 3]) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::from_fn(width, height, |x, y| pixel(x, y).into())
        .write_to(&mut bytes, image::ImageFormat::Png)
        .unwrap();
    bytes.into_inner()
}

fn render(scene: &mut Scene, samples: u32, device: Device) -> Vec<[f32; 3]> {
    let mut renderer = Renderer::new(Options::new().device(device)).unwrap();
    let mut image = vec![[0.0; 3]; 40 * 30];
    let frame = Frame::new(SIZE).real_time(false).samples(samples).bounces(4);
    renderer.render(scene, frame, Output::new(SIZE).radiance(&mut image)).unwrap();
    image
}

/// The max relative error over all channels of blocks of 10×10 pixels.
fn max_block_error(first: &[[f32; 3]], second: &[[f32; 3]]) -> f32 {
    let sum = |image: &[[f32; 3]], index: usize| {
        (0..100)
            .map(|pixel| image[(index / 12 * 10 + pixel / 10) * 40 + index / 3 % 4 * 10 + pixel % 10][index % 3])
            .sum::<f32>()
    };
    (0..36).map(|index| (sum(first, index) - sum(second, index)).abs() / (sum(second, index) + 1.0)).fold(0.0, f32::max)
}

/// Checks that random rays in and around the cube `[-1, 1]^3` hit both scenes alike, except for a few grazing rays. No
/// ray starts below `min_height`.
#[track_caller]
fn assert_same_hits(name: &str, first: &mut Scene, second: &mut Scene, [min_height, tolerance]: [f32; 2]) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut hits = 0;
    let mut differing = 0;
    for index in 0..4000 {
        let mut point = |extent: f32| [0; 3].map(|_| extent * (2.0 * rng.f32() - 1.0));
        let mut origin = point(if index % 2 == 0 { 1.0 } else { 6.0 });
        let target = point(0.7);
        origin[1] = origin[1].max(min_height);
        // Make one component of some directions exactly zero.
        let direction =
            std::array::from_fn(|axis| if index % 16 == 2 * axis + 1 { 0.0 } else { target[axis] - origin[axis] });
        let is_match = match [first.cast_ray(Ray::new(origin, direction)), second.cast_ray(Ray::new(origin, direction))]
        {
            [Some(a), Some(b)] => {
                hits += 1;
                let cosine: f32 = a.normal.iter().zip(b.normal).map(|(a, b)| a * b).sum();
                (a.distance - b.distance).abs() * cosine < tolerance && cosine > 0.98 && a.is_front == b.is_front
            }
            [a, b] => a.is_none() && b.is_none(),
        };
        differing += u32::from(!is_match);
    }
    assert!(hits > 300 && differing <= 20, "{name}: {differing} differ, and {hits} are met");
}
