//! Animated scenes on the command line: frame sequences, motion blur and `tandem bench`.

use crate::common::*;
use serde_json::Value;

/// An emissive bar, a quarter of the image wide, that crosses the image in one second.
const BAR: &[u8] =
    br#"Scene(camera: (position: (0, 1, 0), look_at: (0, 0, 0), fov: 90), render: (size: (8, 8), spp: 64),
    materials: {"lamp": Emissive(radiance: (1, 1, 1))}, nodes: [(shape: Quad(size: (0.5, 9)), material: "lamp",
    animation: (keys: [(time: 0, position: (-0.75, 0, 0)), (time: 1, position: (1.25, 0, 0))]))])"#;

fn first_row(image: &[[f32; 3]]) -> Vec<f32> {
    image[..8].iter().map(|pixel| (pixel[0] * 4.0).round() / 4.0).collect()
}

#[test]
fn frames_are_numbered_and_are_the_same_in_any_range() {
    let dir = TestDir::with(&[("a.ron", BAR)]);
    for flags in ["0..3 --screenshot all.pfm", "2 --screenshot one_##.pfm"] {
        assert_eq!(dir.run(&format!("a.ron --device cpu --shutter 0.1 --fps 4 --stats s.json --frames {flags}")).0, 0);
    }
    assert_eq!(dir.read("all-0002.pfm"), dir.read("one_02.pfm"));
    assert!(dir.read("all-0000.pfm") != dir.read("all-0001.pfm") && !dir.0.path().join("all-0003.pfm").exists());
    assert_eq!(first_row(&dir.render("a.ron --at 1/2")), [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn motion_blur_spreads_moving_objects_and_conserves_energy() {
    let dir = TestDir::with(&[("a.ron", BAR)]);
    let blurred = dir.render("a.ron --at 0.25 --shutter 0.25 --spp 1024");
    assert_eq!(first_row(&blurred), [0.0, 0.0, 0.25, 0.75, 0.75, 0.25, 0.0, 0.0]);
    assert!((mean(&blurred) - 0.25).abs() < 0.003);
    assert!(dir.render("--size 20x10 --spp 8 --shutter 1") == dir.render("--size 20x10 --spp 8"));
}

#[test]
fn bad_flags_exit_with_2() {
    let dir = TestDir::with(&[]);
    for flags in ["--frames 3..3", "--frames 0..2 --fps 0", "--fps 24", "--shutter 1/0", "--at nan", "--target-fps 30"]
    {
        assert_eq!(dir.run(&format!("--screenshot a.png {flags}")).0, 2, "{flags}");
    }
    assert_eq!([dir.run("--frames 0..2").0, dir.run("bench --frames 0").0], [2, 2]);
}

#[test]
fn the_benchmark_is_deterministic() {
    let dir = TestDir::with(&[("a.ron", BAR)]);
    let run = |flags: &str| {
        dir.command(&format!("bench a.ron --device cpu --size 48x32 --frames 4 {flags}")).output().unwrap().stdout
    };
    let [first, second] = [(); 2].map(|()| serde_json::from_slice::<Value>(&run("--json")).unwrap());
    assert_eq!([0, 1, 2].map(|index| first["paths"][index]["path"].clone()), ["dolly", "pan", "orbit"]);
    let [path, again] = [&first, &second].map(|report| &report["paths"][1]);
    assert!(path["frames"] == 4 && path["devices"][0]["share"] == 1.0 && path["devices"] == again["devices"]);
    let times = ["p50", "p95", "p99", "max"].map(|key| path["frame_ms"][key].as_f64().unwrap());
    assert!(
        times.is_sorted()
            && [&path["stage_ms"]["trace"], &path["rays_per_second"]].iter().all(|it| it.as_f64() > Some(0.0))
    );
    assert!(String::from_utf8(run("--target-fps 100000")).unwrap().starts_with("dolly: 4 frames at 8x6 and 1 spp"));
}

#[test]
fn motion_blur_with_few_samples_has_no_separate_copies() {
    let thin_bar = String::from_utf8_lossy(BAR).replace("(0.5, 9)", "(0.06, 9)");
    let dir = TestDir::with(&[("a.ron", thin_bar.as_bytes())]);
    for flags in ["", "--denoise=builtin"] {
        let image = dir.render(&format!("a.ron --size 64x64 --shutter 0.75 --spp 4 {flags}"));
        // Pairs of columns within the bar's path. It covers each for 0.06 / 1.5 of the time.
        for x in (12..52).step_by(2) {
            let columns = Vec::from_iter(image.chunks(64).flat_map(|row| [row[x], row[x + 1]]));
            assert!((0.02..0.06).contains(&mean(&columns)), "{flags}: {x}: {}", mean(&columns));
        }
    }
}
