//! The origin follows the camera over a landscape.

use crate::common::{Studio, mean};
use tandem::*;

/// Straight down on flat prisms that glow, 16 pixels to a cell, from 30 million cells along X and Z.
fn scene(along: f64, height: f64) -> String {
    let (x, fov) = (30_000_000.0 + along, 2.0 * (2.0 / height).atan().to_degrees());
    format!(
        r#"Scene(camera: (position: ({x}, {height}, 30000000), look_at: ({x}, 0, 30000000), fov: {fov}),
        materials: {{"a": Emissive(radiance: (1, 0, 0)), "b": Emissive(radiance: (0, 1, 0))}},
        nodes: [(shape: Landscape(depth: 26, relief: 0, jitter: 0, materials: [(material: "a"), (material: "b")]))])"#
    )
}

fn view(along: f64, height: f64) -> Vec<[f32; 3]> {
    Studio::with(&[("a.ron", scene(along, height).as_bytes())]).render("a.ron --size 64x64 --spp 16 --bounces 0")
}

#[test]
fn prisms_stay_put_as_the_camera_nears_and_passes() {
    // The origin steps between these two places.
    let (near, high, beside) = (view(-0.5, 3.0), view(-0.5, 3000.0), view(0.5, 3.0));
    assert!((0.2..0.8).contains(&mean(&near)));
    for at in 0..64 * 64 {
        assert!((near[at][0] - high[at][0]).abs() < 0.1, "pixel {at}, from higher up");
        assert!(at % 64 < 16 || (near[at][0] - beside[at - 16][0]).abs() < 0.3, "pixel {at}, from a cell further on");
    }
}

#[test]
fn the_library_draws_the_same_prisms_and_casts_rays_in_the_worlds_own_measure() {
    let (mut scene, mut picture) = (Scene::parse(&scene(0.5, 3.0), "a.ron").unwrap(), vec![[0.0; 3]; 64 * 64]);
    let frame = Frame::new([64, 64]).real_time(false).samples(16).bounces(0);
    let mut renderer = Renderer::new(Options::new().device(Device::Cpu)).unwrap();
    renderer.render(&mut scene, frame, Output::new([64, 64]).radiance(&mut picture)).unwrap();
    let bottom_up = picture.chunks(64).rev().flatten();
    assert!(bottom_up.zip(view(0.5, 3.0)).all(|(own, programs)| (own[0] - programs[0]).abs() < 0.1));

    let hit = scene.cast_ray(Ray::new([3e7, 3.0, 3e7], [4.1, -3.0, 0.2])).unwrap();
    assert_eq!([hit.position[0], hit.position[2]], [3e7 + 4.0, 3e7]);
    assert!(hit.position[1].abs() < 0.01 && (hit.distance - 5.084).abs() < 0.01, "{hit:?}");
}
