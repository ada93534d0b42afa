//! `.tmesh` files.

use crate::common::*;

const HEADER: &str = r#"{"version": 1, "positions": 3, "corners": 3, "triangles": 1, "has_normals": false, "uv_sets": 1, "materials": ["a"]}"#;
/// The corners' positions, the triangle's corners, and its material.
const INDICES: [u32; 7] = [0, 1, 2, 0, 1, 2, 0];

/// A triangle in the XY plane, whose `u` is 0.25 all over.
fn triangle(header: &str, indices: [u32; 7]) -> Vec<u8> {
    let positions: [f32; 9] = [-1.0, -1.0, 0.0, 1.0, -1.0, 0.0, 0.0, 1.0, 0.0];
    let header = format!("tandem mesh\n{header}\n");
    let uvs = [0.25f32; 6];
    [header.as_bytes(), bytemuck::cast_slice(&positions), bytemuck::cast_slice(&indices), bytemuck::cast_slice(&uvs)]
        .concat()
}

#[test]
fn a_mesh_has_its_uvs_and_the_scenes_material_of_that_name() {
    let scene = br#"Scene(camera: (position: (0, 0, 5), look_at: (0, 0, 0), fov: 1), nodes: [(shape: Mesh(file: "a.tmesh"))],
        textures: {"uv": Graph(nodes: {"uv": Uv(0)})}, materials: {"a": Emissive(radiance: (2, 2, 2), texture: "uv")})"#;
    let dir = TestDir::with(&[("a.ron", scene), ("a.tmesh", &triangle(HEADER, INDICES))]);
    assert!((mean(&dir.render("a.ron --size 2x2 --spp 1")) - 0.5).abs() < 1e-5);
}

#[test]
fn a_damaged_mesh_is_an_error() {
    let whole = triangle(HEADER, INDICES);
    let with = |old: &str, new: &str| triangle(&HEADER.replace(old, new), INDICES);
    for (bytes, cause) in [
        (whole[..whole.len() - 1].to_vec(), "shorter than its header"),
        ([&whole[..], &[0]].concat(), "longer than its header"),
        (whole[1..].to_vec(), "not a tandem mesh"),
        (with(r#""positions": 3"#, r#""positions": 4000000000"#), "shorter than its header"),
        (with(r#""version": 1"#, r#""version": 2"#), "version 2"),
        (with("false", "no"), "header is malformed"),
        (triangle(HEADER, [0, 1, 3, 0, 1, 2, 0]), "names position 3"),
        (triangle(HEADER, [0, 1, 2, 0, 9, 2, 0]), "names corner 9"),
        (triangle(HEADER, [0, 1, 2, 0, 1, 2, 1]), "names material 1"),
    ] {
        let (status, stderr) = TestDir::with(&[("a.tmesh", &bytes)]).run("info a.tmesh");
        assert!(status == 1 && stderr.contains("a.tmesh") && stderr.contains(cause), "{stderr}");
    }
}
