//! Floating origin: over a terrain, the origin follows the camera to preserve precision.

use crate::common::{TestDir, mean};
use tandem::*;

/// Looks straight down on flat emissive prisms, at 16 pixels per cell, 30 million cells along X and Z.
fn scene(offset: f64, height: f64) -> String {
    let x = 30_000_000.0 + offset;
    let fov = 2.0 * (2.0 / height).atan().to_degrees();
    format!(
        r#"Scene(camera: (position: ({x}, {height}, 30000000), look_at: ({x}, 0, 30000000), fov: {fov}),
        materials: {{"a": Emissive(radiance: (1, 0, 0)), "b": Emissive(radiance: (0, 1, 0))}},
        nodes: [(shape: Landscape(depth: 26, relief: 0, jitter: 0, materials: [(material: "a"), (material: "b")]))])"#
    )
}

fn view(offset: f64, height: f64) -> Vec<[f32; 3]> {
    TestDir::with(&[("a.ron", scene(offset, height).as_bytes())]).render("a.ron --size 64x64 --spp 16 --bounces 0")
}

#[test]
fn terrain_is_stable_as_the_origin_moves() {
    // The origin is rebased between offsets -0.5 and 0.5.
    let near = view(-0.5, 3.0);
    let high = view(-0.5, 3000.0);
    let shifted = view(0.5, 3.0);
    assert!((0.2..0.8).contains(&mean(&near)));
    for index in 0..64 * 64 {
        assert!((near[index][0] - high[index][0]).abs() < 0.1, "pixel {index}, from higher up");
        assert!(
            index % 64 < 16 || (near[index][0] - shifted[index - 16][0]).abs() < 0.3,
            "pixel {index}, from a cell further on"
        );
    }
}

#[test]
fn library_matches_the_cli_and_casts_rays_in_world_space() {
    let mut scene = Scene::parse(&scene(0.5, 3.0), "a.ron").unwrap();
    let mut image = vec![[0.0; 3]; 64 * 64];
    let frame = Frame::new([64, 64]).real_time(false).samples(16).bounces(0);
    let mut renderer = Renderer::new(Options::new().device(Device::Cpu)).unwrap();
    renderer.render(&mut scene, frame, Output::new([64, 64]).radiance(&mut image)).unwrap();
    let bottom_up = image.chunks(64).rev().flatten();
    assert!(bottom_up.zip(view(0.5, 3.0)).all(|(library, cli)| (library[0] - cli[0]).abs() < 0.1));

    let hit = scene.cast_ray(Ray::new([3e7, 3.0, 3e7], [4.1, -3.0, 0.2])).unwrap();
    assert_eq!([hit.position[0], hit.position[2]], [3e7 + 4.0, 3e7]);
    assert!(hit.position[1].abs() < 0.01 && (hit.distance - 5.084).abs() < 0.01, "{hit:?}");
}
