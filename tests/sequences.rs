//! The program, on scenes that move.

mod common;

use common::*;
use serde_json::Value;

/// A glowing bar, a quarter of the picture wide, that crosses the picture's width in a second.
const BAR: &[u8] =
    br#"Scene(camera: (position: (0, 1, 0), look_at: (0, 0, 0), fov: 90), render: (size: (8, 8), spp: 64),
    materials: {"lamp": Emissive(radiance: (1, 1, 1))}, nodes: [(shape: Quad(size: (0.5, 9)), material: "lamp",
    animation: (keys: [(time: 0, position: (-0.75, 0, 0)), (time: 1, position: (1.25, 0, 0))]))])"#;

fn first_row(picture: &[[f32; 3]]) -> Vec<f32> {
    picture[..8].iter().map(|pixel| (pixel[0] * 4.0).round() / 4.0).collect()
}

#[test]
fn frames_are_numbered_and_are_the_same_in_any_range() {
    let studio = Studio::with(&[("a.ron", BAR)]);
    for flags in ["0..3 --screenshot all.pfm", "2 --screenshot one_##.pfm"] {
        assert_eq!(
            studio.run(&format!("a.ron --device cpu --shutter 0.1 --fps 4 --stats s.json --frames {flags}")).0,
            0
        );
    }
    assert_eq!(studio.read("all-0002.pfm"), studio.read("one_02.pfm"));
    assert!(
        studio.read("all-0000.pfm") != studio.read("all-0001.pfm") && !studio.0.path().join("all-0003.pfm").exists()
    );
    assert_eq!(first_row(&studio.render("a.ron --at 1/2")), [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn a_shutter_spreads_what_moves_and_keeps_its_light() {
    let studio = Studio::with(&[("a.ron", BAR)]);
    let blurred = studio.render("a.ron --at 0.25 --shutter 0.25 --spp 1024");
    assert_eq!(first_row(&blurred), [0.0, 0.0, 0.25, 0.75, 0.75, 0.25, 0.0, 0.0]);
    assert!((mean(&blurred) - 0.25).abs() < 0.003);
    assert!(studio.render("--size 20x10 --spp 8 --shutter 1") == studio.render("--size 20x10 --spp 8"));
}

#[test]
fn bad_flags_exit_with_2() {
    let studio = Studio::with(&[]);
    for flags in ["--frames 3..3", "--frames 0..2 --fps 0", "--fps 24", "--shutter 1/0", "--at nan", "--target-fps 30"]
    {
        assert_eq!(studio.run(&format!("--screenshot a.png {flags}")).0, 2, "{flags}");
    }
    assert_eq!([studio.run("--frames 0..2").0, studio.run("bench --frames 0").0], [2, 2]);
}

#[test]
fn the_benchmark_draws_the_same_frames_each_time() {
    let studio = Studio::with(&[("a.ron", BAR)]);
    let run = |flags: &str| {
        studio.command(&format!("bench a.ron --device cpu --size 48x32 --frames 4 {flags}")).output().unwrap().stdout
    };
    let [first, second] = [(); 2].map(|()| serde_json::from_slice::<Value>(&run("--json")).unwrap());
    assert_eq!([0, 1, 2].map(|at| first["paths"][at]["path"].clone()), ["dolly", "pan", "orbit"]);
    let [path, again] = [&first, &second].map(|report| &report["paths"][1]);
    assert!(path["frames"] == 4 && path["devices"][0]["share"] == 1.0 && path["devices"] == again["devices"]);
    let times = ["p50", "p95", "p99", "max"].map(|key| path["frame_ms"][key].as_f64().unwrap());
    assert!(
        times.is_sorted()
            && [&path["stage_ms"]["trace"], &path["rays_per_second"]].iter().all(|it| it.as_f64() > Some(0.0))
    );
    assert!(String::from_utf8(run("--target-fps 100000")).unwrap().starts_with("dolly: 4 frames at 8x6 and 1 spp"));
}
