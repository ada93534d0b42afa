//! Lightmap baking. The ignored tests need a GPU or the simulated driver.

mod cli;
mod levels;
mod probes;
mod texels;

const CUBE: &str = "v -1 -1 -1\nv -1 -1 1\nv -1 1 -1\nv -1 1 1\nv 1 -1 -1\nv 1 -1 1\nv 1 1 -1\nv 1 1 1
f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n";

/// Five inward-facing 2×2 walls, open towards +Z.
const WALLS: &str = r#"(shape: Quad(size: (2, 2)), position: (0, -1, 0)),
    (shape: Quad(size: (2, 2)), position: (0, 1, 0), rotation: (180, 0, 0)),
    (shape: Quad(size: (2, 2)), position: (0, 0, -1), rotation: (90, 0, 0)),
    (shape: Quad(size: (2, 2)), position: (-1, 0, 0), rotation: (0, 0, -90), material: "red"),
    (shape: Quad(size: (2, 2)), position: (1, 0, 0), rotation: (0, 0, 90), material: "green")"#;
const PAINTS: &str = r#""red": Diffuse(color: (0.63, 0.07, 0.05)), "green": Diffuse(color: (0.14, 0.45, 0.09))"#;

fn cornell_box() -> String {
    format!(
        r#"Scene(camera: (position: (0, 0, 3.4), look_at: (0, 0, 0), fov: 38), render: (size: (48, 48), bounces: 4),
        materials: {{{PAINTS}, "lamp": Emissive(radiance: (17, 12, 4))}},
        nodes: [{WALLS}, (shape: Quad(size: (0.5, 0.5)), position: (0, 0.99, 0), rotation: (180, 0, 0), material: "lamp"),
            (shape: Mesh(file: "cube.obj"), position: (-0.35, -0.4, -0.3), rotation: (0, 18, 0), scale: (0.28, 0.6, 0.28)),
            (shape: Mesh(file: "cube.obj"), position: (0.38, -0.72, 0.35), rotation: (0, -17, 0), scale: (-0.28, 0.28, 0.28))])"#
    )
}

fn test_dir(scene: &str) -> crate::common::TestDir {
    crate::common::TestDir::with(&[("a.ron", scene.as_bytes()), ("cube.obj", CUBE.as_bytes())])
}
