//! The program's origin follows the camera over a landscape.

use crate::common::{Studio, mean};

/// Straight down on flat prisms that glow, 16 pixels to a cell, from 30 million cells along X and Z.
fn view(along: f64, height: f64) -> Vec<[f32; 3]> {
    let (x, fov) = (30_000_000.0 + along, 2.0 * (2.0 / height).atan().to_degrees());
    let scene = format!(
        r#"Scene(camera: (position: ({x}, {height}, 30000000), look_at: ({x}, 0, 30000000), fov: {fov}),
        materials: {{"a": Emissive(radiance: (1, 0, 0)), "b": Emissive(radiance: (0, 1, 0))}},
        nodes: [(shape: Landscape(depth: 26, relief: 0, jitter: 0, materials: [(material: "a"), (material: "b")]))])"#
    );
    Studio::with(&[("a.ron", scene.as_bytes())]).render("a.ron --size 64x64 --spp 16 --bounces 0")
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
