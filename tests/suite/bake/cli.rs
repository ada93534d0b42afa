//! `tandem bake`, and rendering its output folder with `tandem DIR`.

use super::*;
use crate::common::{TestDir, mean};
use serde_json::Value;

/// Runs a bake that must succeed, and returns its standard error and statistics.
#[track_caller]
pub fn bake(dir: &TestDir, flags: &str) -> (String, Value) {
    let (status, stderr) = dir.run(&format!("bake {flags} --device cpu --stats stats.json"));
    assert_eq!(status, 0, "{stderr}");
    (stderr, serde_json::from_slice(&dir.read("stats.json")).unwrap())
}

/// The max relative error between the bake and the path-traced scene, over all channels of a 4×4 grid of blocks.
pub fn max_block_error(dir: &TestDir, folder: &str) -> f32 {
    let blocks = |image: Vec<[f32; 3]>| {
        let mut blocks = [[0.0; 3]; 16];
        for (index, pixel) in image.iter().enumerate() {
            let block = &mut blocks[index / 48 / 12 * 4 + index % 48 / 12];
            for (sum, channel) in block.iter_mut().zip(pixel) {
                *sum += channel;
            }
        }
        blocks.concat()
    };
    let [traced, baked] = ["a.ron", folder].map(|scene| blocks(dir.render(&format!("{scene} --spp 256 --no-guiding"))));
    traced.iter().zip(baked).map(|(traced, baked)| (baked / traced - 1.0).abs()).fold(0.0, f32::max)
}

#[test]
fn baked_cornell_box_matches_path_tracing() {
    let dir = test_dir(&cornell_box());
    for (flags, atlases, tolerance) in [
        ("--size 256", 1..=1, 0.03),
        ("--size 96 --density 40 --format hdr --directional", 4..=9, 0.03),
        ("--size 256 --preview", 1..=1, 0.1),
    ] {
        let (stderr, stats) = bake(&dir, &format!("a.ron --out made/here {flags}"));
        assert!(!stderr.contains("warning") && atlases.contains(&stats["atlases"].as_u64().unwrap()), "{stderr}");
        let error = max_block_error(&dir, "made/here");
        assert!(error < tolerance, "{error} with {flags}");
    }
}

#[test]
fn baked_height_field_is_one_chart_and_matches_path_tracing() {
    let dir = test_dir(
        "Scene(camera: (position: (0, 2, 1), look_at: (0, 0, 0), fov: 20), render: (size: (48, 48), bounces: 2),
        sky: Uniform(color: (0.3, 0.3, 0.3)), lights: [Sun(direction: (-1, -1.5, 0.3), irradiance: (2, 2, 2))],
        nodes: [(shape: HeightField(size: (1.5, 0.2, 1), noise: (cells: 48, octaves: 2)))])",
    );
    assert_eq!(bake(&dir, "a.ron --out baked --size 128 --spp 16").1["charts"], 1);
    assert!(max_block_error(&dir, "baked") < 0.03);
}

#[test]
fn analytic_shapes_keep_their_opacity() {
    let dir = test_dir(
        r#"Scene(camera: (position: (0, 5, 2), look_at: (0, 0, 0), fov: 30), render: (size: (48, 48), bounces: 2),
        sky: Uniform(color: (1, 1, 1)), materials: {"veil": Principled(color: (0.8, 0.2, 0.2), ior: 1, opacity: 0.3)},
        nodes: [(shape: Quad(size: (5, 5))), (shape: Box(), material: "veil", position: (-0.7, 0.6, 0)),
            (shape: Sphere(radius: 0.5), material: "veil", position: (0.7, 0.6, 0))])"#,
    );
    bake(&dir, "a.ron --out baked --size 128");
    let error = max_block_error(&dir, "baked");
    assert!(error < 0.05, "{error}");
}

#[test]
fn textures_that_gltf_lacks_are_exported_as_their_mean() {
    let dir = test_dir(
        r#"Scene(textures: {"half": Checker(colors: ((0, 0, 0), (1, 1, 1)))}, sky: Uniform(color: (1, 1, 1)),
        materials: {"a": Principled(ior: 3, ior_texture: "half", iridescence: 1, iridescence_ior: 2,
            iridescence_ior_texture: "half", iridescence_thickness_texture: "half", dispersion_texture: "half")},
        nodes: [(shape: Quad(), material: "a")])"#,
    );
    assert!(bake(&dir, "a.ron --out b --size 32 --spp 1").0.contains("exported as their mean"));
    // The JSON chunk comes after 20 bytes of headers.
    let glb = dir.read("b/baked.glb");
    let root: Value = serde_json::Deserializer::from_slice(&glb[20..]).into_iter().next().unwrap().unwrap();
    let extensions = &root["materials"][0]["extensions"];
    assert_eq!(extensions["KHR_materials_ior"]["ior"], 2.0);
    assert_eq!(extensions["KHR_materials_iridescence"]["iridescenceIor"], 1.5);
    assert_eq!(extensions["KHR_materials_iridescence"]["iridescenceThicknessMaximum"], 250.0);
    assert_eq!(extensions["KHR_materials_dispersion"], serde_json::json!({"dispersion": 0.5}));
}

#[test]
fn back_facing_walls_are_reported_or_flipped() {
    let dir = test_dir(
        &cornell_box().replace("(0, 0, -90)", "(0, 0, 90), name: \"left\"").replace("(90, 0, 0)", "(-90, 0, 0)"),
    );
    for flag in ["", "--face-camera"] {
        assert!(!bake(&dir, &format!("a.ron --out b --size 256 {flag}")).0.contains("warning"));
        assert!(max_block_error(&dir, "b") < 0.03);
    }

    // In the open, a wall may well be seen from its other side too.
    let dir = test_dir(
        r#"Scene(camera: (position: (0, 0, 1), look_at: (0, 0, 0)), render: (size: (48, 48)),
        lights: [Sun(direction: (0, 0, -1), irradiance: (1, 1, 1))],
        nodes: [(name: "wall", shape: Quad(size: (2, 2)), rotation: (-90, 0, 0))])"#,
    );
    let (stderr, _) = bake(&dir, "a.ron --out b --size 32 --spp 1");
    assert!(stderr.contains("the camera sees the back of `wall`, and only"), "{stderr}");
    assert!(!bake(&dir, "a.ron --out b --size 32 --face-camera").0.contains("warning"));
    assert!(max_block_error(&dir, "b") < 0.03);
}

#[test]
fn no_light_leaks_into_a_closed_room() {
    let thin_walls = format!("{WALLS}, (shape: Quad(size: (2, 2)), position: (0, 0, 1), rotation: (-90, 0, 0))");
    let slab = |(position, scale): (&str, &String)| {
        format!(r#"(shape: Mesh(file: "cube.obj"), position: ({position}), scale: ({scale})),"#)
    };
    let slabs = |half: f32| {
        let [side, end, roof] = [format!("{half}, 1, 1.1"), format!("1.1, 1, {half}"), format!("1.1, {half}, 1.1")];
        [("1, 0, 0", &side), ("-1, 0, 0", &side), ("0, 0, 1", &end), ("0, 0, -1", &end), ("0, 1, 0", &roof)]
            .map(slab)
            .concat()
    };
    let ground = "(shape: Plane, position: (0, -0.9, 0)),";
    for (ground, room) in [("", &thin_walls), (ground, &thin_walls), (ground, &slabs(0.1)), (ground, &slabs(0.01))] {
        let dir = test_dir(&format!(
            "Scene(camera: (position: (0, 0.5, 0), look_at: (0, -1, 0.01), fov: 150), render: (size: (96, 96), bounces: 2),
            sky: Uniform(color: (9, 9, 9)), lights: [Sun(direction: (0.3, -1, 0.5), irradiance: (1000, 1000, 1000))],
            materials: {{{PAINTS}}}, nodes: [{ground} (rotation: (0, 22, 0), children: [{room}])])"
        ));
        for flags in ["--size 96 --spp 8", "--size 64 --preview"] {
            bake(&dir, &format!("a.ron --out b {flags}"));
            let brightest = dir.render("b --spp 4").as_flattened().iter().copied().fold(0.0, f32::max);
            assert_eq!(brightest, 0.0, "{flags}: {ground} {room}");
        }
    }
}

#[test]
fn directional_lightmaps_reproduce_normal_maps() {
    let dir = test_dir(
        r#"Scene(camera: (position: (0, 2, 0.01), look_at: (0, 0, 0)), render: (size: (8, 8)),
        materials: {"tilted": Diffuse(color: (1, 1, 1), normal_texture: "tilt.png")},
        nodes: [(shape: Quad(size: (4, 4)), material: "tilted", rotation: (0, 30, 0))], lights: [Sun(direction: (-1, -1, 0), irradiance: (3, 3, 3))])"#,
    );
    image::RgbImage::from_pixel(2, 2, [170, 140, 245].into()).save(dir.0.path().join("tilt.png")).unwrap();
    let [flat, directional] = ["", "--directional"].map(|flag| {
        bake(&dir, &format!("a.ron --out b --size 32 {flag}"));
        mean(&dir.render("b --spp 4")) / mean(&dir.render("a.ron --spp 4"))
    });
    assert!(flat < 0.9 && (directional - 1.0).abs() < 0.02, "{flat}, {directional}");
}

#[test]
fn keep_uvs_reuses_a_valid_atlas_and_repacks_otherwise() {
    let dir = test_dir(&cornell_box());
    let (_, first) = bake(&dir, "a.ron --out b --size 64 --spp 32");
    let (stderr, again) = bake(&dir, "b/baked.glb --out c --size 128 --spp 1 --keep-uvs");
    let difference = first["filled"].as_f64().unwrap() - again["filled"].as_f64().unwrap();
    assert!(!stderr.contains("warning") && first["charts"] == again["charts"] && difference.abs() < 1e-5, "{stderr}");
    assert!(bake(&dir, "b/baked.glb --out c --size 32 --spp 1 --keep-uvs --format hdr").0.contains("may bleed"));
    assert!(!dir.0.path().join("c/lightmap-0.exr").exists());
    let model = r#"(shape: Model(file: "b/baked.glb"))"#;
    let twice = format!("Scene(nodes: [{model}, (position: (3, 0, 0), children: [{model}])])");
    std::fs::write(dir.0.path().join("twice.ron"), twice).unwrap();
    let (stderr, both) = bake(&dir, "twice.ron --out c --size 64 --spp 1 --keep-uvs");
    assert!(stderr.contains("they overlap") && both["charts"] == 2 * first["charts"].as_u64().unwrap(), "{stderr}");
    assert!(bake(&dir, "a.ron --out c --size 32 --spp 1 --keep-uvs").0.contains("no mesh has a second set"));
}

#[test]
fn resumed_bake_is_bit_identical() {
    let dir = test_dir(&cornell_box());
    let flags = "a.ron --size 32 --directional";
    bake(&dir, &format!("{flags} --out whole --spp 40"));
    bake(&dir, &format!("{flags} --out b --spp 9 --checkpoint b/state"));
    let (stderr, _) = bake(&dir, &format!("{flags} --out b --spp 40 --checkpoint b/state --resume --threads 1"));
    assert!(stderr.contains("going on from 9 samples"), "{stderr}");
    for name in ["lightmap-0.exr", "direction-0.png", "baked.glb"] {
        assert!(dir.read(&format!("b/{name}")) == dir.read(&format!("whole/{name}")), "{name}");
    }
    for (flags, cause) in [
        ("bake a.ron --size 32 --out b", "it differs in --directional"),
        ("a.ron --screenshot out.png", "cannot be resumed"),
    ] {
        let (status, stderr) = dir.run(&format!("{flags} --checkpoint b/state --resume"));
        assert!(status == 1 && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn version_1_checkpoint_still_opens() {
    let scene = b"Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Quad(size: (2, 1)))])";
    let dir = TestDir::with(&[("a.ron", scene), ("state", include_bytes!("../../data/version-1-bake.checkpoint"))]);
    let (stderr, stats) = bake(&dir, "a.ron --out b --size 16 --spp 9 --checkpoint state --resume");
    assert!(stderr.contains("going on from 8 samples") && stats["rays"] == 256, "{stderr}");
    assert!(dir.render("b --size 8x8 --spp 1").iter().any(|pixel| (pixel[0] - 0.8).abs() < 1e-3));
}

#[test]
fn failed_bake_reports_its_cause_and_changes_no_file() {
    let dir = test_dir(&cornell_box());
    bake(&dir, "a.ron --out b --size 32 --time 0.05");
    let before = dir.read("b/baked.glb");
    let mirror = r#"Scene(materials: {"it": Mirror()}, nodes: [(shape: Sphere(), material: "it")])"#;
    for (name, text) in [("mirror.ron", mirror), ("flat.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n")] {
        std::fs::write(dir.0.path().join(name), text).unwrap();
    }
    for (flags, status, cause) in [
        ("a.ron --out b --density 1e4", 1, "a.ron: at a density of 10000 the scene needs at least 2"),
        ("mirror.ron --out b", 1, "no diffuse surface"),
        ("flat.obj --out b", 1, "flat.obj"),
        ("b/baked.ron --out b", 1, "one of the input files"),
        ("a.ron --out cube.obj/b", 1, "cannot be written"),
        ("a.ron --out b --stats b/baked.glb", 1, "--stats needs a file of its own"),
        ("a.ron --out b --reach 1", 1, "only for --light occlusion"),
        ("a.ron --out b --size 32 --probe-spacing 1e-6", 1, "widen the spacing"),
        ("a.ron --out b --denoise=builtin --no-denoise", 2, "cannot be used with"),
        ("a.ron --out b --size 64x32", 2, "the side of a square"),
    ] {
        let (actual, stderr) = dir.run(&format!("bake {flags}"));
        assert!(actual == status && stderr.contains(cause), "{flags}: {stderr}");
    }
    assert!(dir.read("b/baked.glb") == before);
}
