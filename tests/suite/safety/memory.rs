//! The memory budget.

use super::*;

const TETRAHEDRON: &[u8] = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n";

/// A glTF with 20,000 instances of a triangle, whose accessors have no data.
const INSTANCES: &[u8] = br#"{"asset": {"version": "2.0"},
    "accessors": [{"componentType": 5126, "count": 3, "type": "VEC3"}, {"componentType": 5126, "count": 20000, "type": "VEC3"}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
    "nodes": [{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}}]}"#;

/// Just the header of a 16,000×16,000 TGA.
const HUGE_IMAGE: &[u8] = &[0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x3e, 0x80, 0x3e, 24, 0];

fn scene_of(nodes: &str) -> TestDir {
    let materials = r#"{"lamp": Emissive(radiance: (1, 1, 1)), "glass": Glass()}"#;
    let scene = format!("Scene(sky: Uniform(color: (1, 1, 1)), materials: {materials}, nodes: [\n{nodes}])");
    TestDir::with(&[("a.ron", scene.as_bytes()), ("a.obj", TETRAHEDRON), ("a.gltf", INSTANCES), ("a.tga", HUGE_IMAGE)])
}

fn long_text(material: &str) -> String {
    format!(r#"(name: "it", shape: Text(text: "{}", bevel: 0.01) {material})"#, r"The quick brown fox.\n".repeat(100))
}

#[test]
fn oversized_scenes_are_rejected_with_line_and_size() {
    for (node, what) in [
        (r#"(shape: Model(file: "a.gltf"))"#, "the 20001 nodes of this model"),
        ("(shape: Quad(cells: (2048, 2048)))", "this quad of 8388608 triangles"),
        ("(shape: Quad(cells: (256, 256)), deform: [Twist(angle: 9)])", "this deformation"),
        (r#"(shape: Quad(cells: (256, 256)), material: "lamp")"#, "emissive triangles"),
        ("(shape: Sphere(), burst: (time: 1, pieces: 100000))", "this burst of 100000 pieces"),
        ("(shape: HeightField(noise: (cells: 2048)))", "this height field"),
        (r#"(shape: HeightField(file: "a.tga"))"#, "this height field"),
        (r#"(shape: Mosaic(file: "a.tga"))"#, "this picture"),
        (r#"(shape: Mesh(file: "a.obj", subdivide: 12))"#, "this subdivision"),
        ("(shape: Quad(), scatter: [(shape: Sphere(), count: 90000)])", "these 90000 copies"),
        (&long_text(r#", material: "glass""#), "this text"),
    ] {
        let (status, stderr) = scene_of(&format!("{node},\n").repeat(40)).run("info a.ron --memory 200");
        let line = stderr.strip_prefix("error: a.ron:").and_then(|rest| rest.split(':').next()?.parse().ok());
        assert!(status == 1 && matches!(line, Some(2..=41)), "{node}: {stderr}");
        assert!(stderr.contains(what) && stderr.contains("of memory, past the 200 MiB"), "{node}: {stderr}");
    }
}

#[test]
fn textures_films_and_atlases_count_against_the_budget() {
    let dir = scene_of("(shape: Quad())");
    fs::write(dir.0.path().join("sky.ron"), r#"Scene(sky: Image(file: "a.tga"))"#).unwrap();
    fs::write(
        dir.0.path().join("fine.ron"),
        "Scene(nodes: [(scatter: [(shape: Sphere(), count: 99)], shape: Sphere())])",
    )
    .unwrap();
    for (command, what) in [
        ("info sky.ron", "a.tga: with this image"),
        ("a.ron --size 16000x16000 --screenshot a.exr", "with a picture of 16000x16000"),
        ("bench a.ron --size 16000x16000", "with a frame of 16000x16000"),
        ("bake a.ron --size 8192 --out baked", "with 1 atlas of 8192x8192"),
        ("bake fine.ron --size 16 --out baked", "of 16x16 for "),
    ] {
        assert_refused(&dir, &format!("{command} --memory 200"), what);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_budget_respects_the_address_space_limit() {
    let dir = scene_of(&r#"(shape: Model(file: "a.gltf")),"#.repeat(200));
    let limited = std::process::Command::new("sh")
        .args(["-c", r#"ulimit -v 1000000 && exec "$0" info a.ron"#, env!("CARGO_BIN_EXE_tandem")])
        .current_dir(&dir.0)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&limited.stderr);
    assert!(limited.status.code() == Some(1) && stderr.contains("MiB that this process can use"), "{stderr}");
}

#[test]
fn a_long_text_stores_each_glyph_once_and_has_the_shape_of_its_mesh() {
    let dir = scene_of(&long_text(""));
    let info: serde_json::Value =
        serde_json::from_slice(&dir.command("info a.ron --json").output().unwrap().stdout).unwrap();
    assert!(100 * info["stored_triangles"].as_u64().unwrap() <= info["triangles"].as_u64().unwrap(), "{info}");

    let mut scene = tandem::Scene::load(dir.0.path().join("a.ron")).unwrap();
    let depths = |scene: &mut tandem::Scene| {
        let ray =
            |step: u32| tandem::Ray::new([0.004 * step as f32 - 4.0, -0.003 * step as f32, 1.0], [0.0, 0.0, -1.0]);
        Vec::from_iter((0..2000).map(|step| scene.cast_ray(ray(step)).map_or(0.0, |hit| hit.position[2])))
    };
    let instanced = depths(&mut scene);
    // Glass text cannot be instanced, so this edit converts it to a single mesh.
    scene.set_node_material(scene.find_node("it").unwrap(), scene.find_material("glass")).unwrap();
    let differing = instanced.iter().zip(depths(&mut scene)).filter(|(a, b)| (*a - b).abs() > 2e-3).count();
    assert!(instanced.iter().filter(|&&depth| depth > 0.0).count() > 100 && differing < 5, "{differing}");
}
