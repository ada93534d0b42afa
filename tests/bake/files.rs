//! `tandem bake`, and its folder as `tandem DIR` shows it.

use super::common::{Studio, mean};
use super::*;
use serde_json::Value;

/// Gives the messages and the statistics.
#[track_caller]
fn bake(studio: &Studio, flags: &str) -> (String, Value) {
    let (status, messages) = studio.run(&format!("bake {flags} --device cpu --stats stats.json"));
    assert_eq!(status, 0, "{messages}");
    (messages, serde_json::from_slice(&studio.read("stats.json")).unwrap())
}

/// The greatest difference between the 4 by 4 blocks of the scene and of a bake, in any colour.
fn worst_block(studio: &Studio, folder: &str) -> f32 {
    let blocks = |picture: Vec<[f32; 3]>| {
        let mut blocks = [[0.0; 3]; 16];
        for (at, pixel) in picture.iter().enumerate() {
            blocks[at / 48 / 12 * 4 + at % 48 / 12].iter_mut().zip(pixel).for_each(|(sum, channel)| *sum += channel);
        }
        blocks.concat()
    };
    let [traced, baked] =
        ["a.ron", folder].map(|scene| blocks(studio.render(&format!("{scene} --spp 256 --no-guiding"))));
    traced.iter().zip(baked).map(|(traced, baked)| (baked / traced - 1.0).abs()).fold(0.0, f32::max)
}

#[test]
fn the_cornell_box_looks_as_it_is_traced() {
    let studio = studio(&cornell_box());
    for (flags, atlases, tolerance) in [
        ("--size 256", 1..=1, 0.03),
        ("--size 96 --density 40 --format hdr --directional", 4..=9, 0.03),
        ("--size 256 --preview", 1..=1, 0.1),
    ] {
        let (messages, stats) = bake(&studio, &format!("a.ron --out made/here {flags}"));
        assert!(!messages.contains("warning") && atlases.contains(&stats["atlases"].as_u64().unwrap()), "{messages}");
        let worst = worst_block(&studio, "made/here");
        assert!(worst < tolerance, "{worst} with {flags}");
    }
}

#[test]
fn a_height_field_is_one_chart_and_looks_as_it_is_traced() {
    let studio = studio(
        "Scene(camera: (position: (0, 2, 1), look_at: (0, 0, 0), fov: 20), render: (size: (48, 48), bounces: 2),
        sky: Uniform(color: (0.3, 0.3, 0.3)), lights: [Sun(direction: (-1, -1.5, 0.3), irradiance: (2, 2, 2))],
        nodes: [(shape: HeightField(size: (1.5, 0.2, 1), noise: (cells: 48, octaves: 2)))])",
    );
    assert_eq!(bake(&studio, "a.ron --out baked --size 128 --spp 16").1["charts"], 1);
    assert!(worst_block(&studio, "baked") < 0.03);
}

#[test]
fn exact_shapes_stay_solid_whatever_their_opacity() {
    let studio = studio(
        r#"Scene(camera: (position: (0, 5, 2), look_at: (0, 0, 0), fov: 30), render: (size: (48, 48), bounces: 2),
        sky: Uniform(color: (1, 1, 1)), materials: {"veil": Principled(color: (0.8, 0.2, 0.2), ior: 1, opacity: 0.3)},
        nodes: [(shape: Quad(size: (5, 5))), (shape: Box(), material: "veil", position: (-0.7, 0.6, 0)),
            (shape: Sphere(radius: 0.5), material: "veil", position: (0.7, 0.6, 0))])"#,
    );
    assert!(bake(&studio, "a.ron --out baked --size 128").0.contains("this shape stays solid"));
    let opaque = String::from_utf8(studio.read("a.ron")).unwrap().replace(", opacity: 0.3", "");
    std::fs::write(studio.0.path().join("a.ron"), opaque).unwrap();
    let worst = worst_block(&studio, "baked");
    assert!(worst < 0.05, "{worst}");
}

#[test]
fn walls_that_face_away_are_named_or_turned_round() {
    let studio = studio(
        &cornell_box().replace("(0, 0, -90)", "(0, 0, 90), name: \"left\"").replace("(90, 0, 0)", "(-90, 0, 0)"),
    );
    let (messages, _) = bake(&studio, "a.ron --out b --size 32 --spp 1");
    assert!(messages.contains("the camera sees the back of `node 2`, `left`, and only"), "{messages}");
    assert!(!bake(&studio, "a.ron --out b --size 256 --face-camera").0.contains("warning"));
    assert!(worst_block(&studio, "b") < 0.03);
}

#[test]
fn a_closed_room_in_sunlight_stays_black() {
    let sheets = format!("{WALLS}, (shape: Quad(size: (2, 2)), position: (0, 0, 1), rotation: (-90, 0, 0))");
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
    for (ground, room) in [("", &sheets), (ground, &sheets), (ground, &slabs(0.1)), (ground, &slabs(0.01))] {
        let studio = studio(&format!(
            "Scene(camera: (position: (0, 0.5, 0), look_at: (0, -1, 0.01), fov: 150), render: (size: (96, 96), bounces: 2),
            sky: Uniform(color: (9, 9, 9)), lights: [Sun(direction: (0.3, -1, 0.5), irradiance: (1000, 1000, 1000))],
            materials: {{{PAINTS}}}, nodes: [{ground} (rotation: (0, 22, 0), children: [{room}])])"
        ));
        for flags in ["--size 96 --spp 8", "--size 64 --preview"] {
            bake(&studio, &format!("a.ron --out b {flags}"));
            let brightest = studio.render("b --spp 4").as_flattened().iter().copied().fold(0.0, f32::max);
            assert_eq!(brightest, 0.0, "{flags}: {ground} {room}");
        }
    }
}

#[test]
fn a_normal_map_shows_by_the_directions() {
    let studio = studio(
        r#"Scene(camera: (position: (0, 2, 0.01), look_at: (0, 0, 0)), render: (size: (8, 8)),
        materials: {"tilted": Diffuse(color: (1, 1, 1), normal_texture: "tilt.png")},
        nodes: [(shape: Quad(size: (4, 4)), material: "tilted", rotation: (0, 30, 0))], lights: [Sun(direction: (-1, -1, 0), irradiance: (3, 3, 3))])"#,
    );
    image::RgbImage::from_pixel(2, 2, [170, 140, 245].into()).save(studio.0.path().join("tilt.png")).unwrap();
    let [flat, directional] = ["", "--directional"].map(|flag| {
        bake(&studio, &format!("a.ron --out b --size 32 {flag}"));
        mean(&studio.render("b --spp 4")) / mean(&studio.render("a.ron --spp 4"))
    });
    assert!(flat < 0.9 && (directional - 1.0).abs() < 0.02, "{flat}, {directional}");
}

#[test]
fn second_uvs_are_kept_where_they_make_an_atlas_and_packed_anew_where_not() {
    let studio = studio(&cornell_box());
    let (_, first) = bake(&studio, "a.ron --out b --size 64 --spp 32");
    let (messages, again) = bake(&studio, "b/baked.glb --out c --size 128 --spp 1 --keep-uvs");
    let gap = first["filled"].as_f64().unwrap() - again["filled"].as_f64().unwrap();
    assert!(!messages.contains("warning") && first["charts"] == again["charts"] && gap.abs() < 1e-5, "{messages}");
    assert!(bake(&studio, "b/baked.glb --out c --size 32 --spp 1 --keep-uvs --format hdr").0.contains("may bleed"));
    assert!(!studio.0.path().join("c/lightmap-0.exr").exists());
    let model = r#"(shape: Model(file: "b/baked.glb"))"#;
    let twice = format!("Scene(nodes: [{model}, (position: (3, 0, 0), children: [{model}])])");
    std::fs::write(studio.0.path().join("twice.ron"), twice).unwrap();
    let (messages, both) = bake(&studio, "twice.ron --out c --size 64 --spp 1 --keep-uvs");
    assert!(messages.contains("they overlap") && both["charts"] == 2 * first["charts"].as_u64().unwrap(), "{messages}");
    assert!(bake(&studio, "a.ron --out c --size 32 --spp 1 --keep-uvs").0.contains("no mesh has a second set"));
}

#[test]
fn a_bake_that_is_resumed_has_the_bytes_of_an_unbroken_one() {
    let (studio, flags) = (studio(&cornell_box()), "a.ron --size 32 --directional");
    bake(&studio, &format!("{flags} --out whole --spp 40"));
    bake(&studio, &format!("{flags} --out b --spp 9 --checkpoint b/state"));
    let (messages, _) = bake(&studio, &format!("{flags} --out b --spp 40 --checkpoint b/state --resume --threads 1"));
    assert!(messages.contains("going on from 9 samples"), "{messages}");
    for name in ["lightmap-0.exr", "direction-0.png", "baked.glb"] {
        assert!(studio.read(&format!("b/{name}")) == studio.read(&format!("whole/{name}")), "{name}");
    }
    for (flags, cause) in [
        ("bake a.ron --size 32 --out b", "it differs in --directional"),
        ("a.ron --screenshot out.png", "cannot be resumed"),
    ] {
        let (status, messages) = studio.run(&format!("{flags} --checkpoint b/state --resume"));
        assert!(status == 1 && messages.contains(cause), "{messages}");
    }
}

#[test]
fn a_checkpoint_of_version_1_still_opens() {
    let scene = b"Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Quad(size: (2, 1)))])";
    let studio = Studio::with(&[("a.ron", scene), ("state", include_bytes!("../data/version-1-bake.checkpoint"))]);
    let (messages, stats) = bake(&studio, "a.ron --out b --size 16 --spp 9 --checkpoint state --resume");
    assert!(messages.contains("going on from 8 samples") && stats["rays"] == 256, "{messages}");
    assert!(studio.render("b --size 8x8 --spp 1").iter().any(|pixel| (pixel[0] - 0.8).abs() < 1e-3));
}

#[test]
fn what_cannot_be_baked_gets_its_cause_and_changes_no_file() {
    let studio = studio(&cornell_box());
    bake(&studio, "a.ron --out b --size 32 --time 0.05");
    let before = studio.read("b/baked.glb");
    let mirror = r#"Scene(materials: {"it": Mirror()}, nodes: [(shape: Sphere(), material: "it")])"#;
    for (name, text) in [("mirror.ron", mirror), ("flat.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n")] {
        std::fs::write(studio.0.path().join(name), text).unwrap();
    }
    for (flags, status, cause) in [
        ("a.ron --out b --density 1e4", 1, "a.ron: at a density of 10000 the scene needs at least 2"),
        ("mirror.ron --out b", 1, "no matte surface"),
        ("flat.obj --out b", 1, "flat.obj"),
        ("b/baked.ron --out b", 1, "one of the input files"),
        ("a.ron --out cube.obj/b", 1, "cannot be written"),
        ("a.ron --out b --stats b/baked.glb", 1, "--stats needs a file of its own"),
        ("a.ron --out b --reach 1", 1, "only for --light occlusion"),
        ("a.ron --out b --size 64x32", 2, "the side of a square"),
    ] {
        let (found, messages) = studio.run(&format!("bake {flags}"));
        assert!(found == status && messages.contains(cause), "{flags}: {messages}");
    }
    assert!(studio.read("b/baked.glb") == before);
}
