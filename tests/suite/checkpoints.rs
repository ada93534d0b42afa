//! `--checkpoint`, `--resume` and `tandem import`.

use crate::common::*;

const SCENE: &[u8] = br#"Scene(camera: (position: (0, 1, 3), look_at: (0, 0, 0)), render: (size: (16, 8)), sky: Uniform(color: (1, 1, 1)),
    nodes: [(shape: Plane), (shape: Sphere(radius: 0.5))])"#;

fn test_dir() -> TestDir {
    TestDir::with(&[("a.ron", SCENE), ("b.ron", b"Scene(sky: Uniform(color: (1, 1, 1)), render: (size: (16, 8)))")])
}

#[test]
fn resumed_render_is_bit_identical() {
    for flags in ["", "--denoise=builtin", "--outlier-rejection --glow 0.1", "--noise 0.04", "--discs --auto-exposure"]
    {
        let dir = test_dir();
        let flags = format!("a.ron --size 40x40 --frame-spp 4 {flags}");
        dir.render(&format!("{flags} --spp 40 --checkpoint state"));
        let uninterrupted = dir.render(&format!("{flags} --spp 96"));
        for _ in 0..2 {
            assert!(dir.render(&format!("{flags} --spp 96 --checkpoint state --resume")) == uninterrupted, "{flags}");
        }
    }
}

#[test]
fn version_1_checkpoint_still_opens() {
    let dir = TestDir::with(&[("a.ron", SCENE), ("state", include_bytes!("../data/version-1.checkpoint"))]);
    let resumed = dir.render("a.ron --spp 65 --checkpoint state --resume --stats stats.json");
    let stats: serde_json::Value = serde_json::from_slice(&dir.read("stats.json")).unwrap();
    assert!(
        stats["rays"].as_u64().unwrap() < 1000
            && (mean(&resumed) / mean(&dir.render("a.ron --spp 65")) - 1.0).abs() < 0.01
    );
}

#[test]
fn mismatched_or_damaged_checkpoints_are_rejected_and_kept() {
    let dir = test_dir();
    dir.render("a.ron --spp 2 --checkpoint state");
    let bytes = dir.read("state");
    let newer = String::from_utf8_lossy(&bytes).replace("\"version\":1", "\"version\":2");
    let flipped = Vec::from_iter(bytes.iter().enumerate().map(|(offset, byte)| byte ^ u8::from(offset == 2000)));
    for (name, bytes) in [("short", &bytes[..1000]), ("flipped", &flipped), ("newer", newer.as_bytes())] {
        std::fs::write(dir.0.path().join(name), bytes).unwrap();
    }
    for (flags, cause) in [
        ("b.ron --resume --checkpoint state", "it is of another scene"),
        ("a.ron --resume --checkpoint state --size 8x8", "it has --size [16,8], not [8,8]"),
        ("a.ron --resume --checkpoint state --seed 1", "--seed"),
        ("a.ron --checkpoint state", "add --resume"),
        ("a.ron --resume --checkpoint b.ron", "b.ron: is not a checkpoint"),
        ("a.ron --resume --checkpoint short", "it is damaged"),
        ("a.ron --resume --checkpoint flipped", "it is damaged"),
        ("a.ron --resume --checkpoint newer", "it is of version 2"),
    ] {
        let (status, message) = dir.run(&format!("{flags} --screenshot a.png"));
        assert!(status == 1 && message.contains(cause), "{flags}: {message}");
    }
    assert!(dir.read("state") == bytes && !dir.0.path().join("a.png").exists());
}

#[test]
fn imported_scene_matches_the_standalone_model() {
    let dir = TestDir::with(&[("my.obj", b"v 0 0 0\nv 1000 0 0\nv 0 200 3000\nf 1 2 3")]);
    assert_eq!(dir.run("import my.obj").0, 0);
    let [alone, imported] = ["my.obj", "my.ron"].map(|file| dir.render(&format!("{file} --size 32x18 --spp 4")));
    assert!(alone.iter().zip(&imported).all(|(a, b)| (a[0] - b[0]).abs() < 1e-3));
    assert!(dir.run("import my.obj").1.contains("my.ron: is there already"));

    std::fs::create_dir(dir.0.path().join("sub")).unwrap();
    assert_eq!(dir.run("import my.obj --units mm --z-up --out sub/a.ron").0, 0);
    let info: serde_json::Value =
        serde_json::from_slice(&dir.command("info sub/a.ron --json").output().unwrap().stdout).unwrap();
    assert_eq!([&info["bounds"][1][0], &info["bounds"][1][1], &info["bounds"][0][2]], [1.0, 3.0, -0.2]);
}
