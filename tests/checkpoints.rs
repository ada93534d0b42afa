//! `--checkpoint`, `--resume` and `tandem import`.

mod common;

use common::*;

const SCENE: &[u8] = br#"Scene(camera: (position: (0, 1, 3), look_at: (0, 0, 0)), render: (size: (16, 8)), sky: Uniform(color: (1, 1, 1)),
    nodes: [(shape: Plane), (shape: Sphere(radius: 0.5))])"#;

fn studio() -> Studio {
    Studio::with(&[("a.ron", SCENE), ("b.ron", b"Scene(sky: Uniform(color: (1, 1, 1)), render: (size: (16, 8)))")])
}

#[test]
fn a_picture_that_is_resumed_has_the_bytes_of_an_unbroken_one() {
    for flags in ["", "--denoise=builtin", "--outlier-rejection --glow 0.1", "--noise 0.04", "--discs --auto-exposure"]
    {
        let (studio, flags) = (studio(), format!("a.ron --size 40x40 --frame-spp 4 {flags}"));
        studio.render(&format!("{flags} --spp 40 --checkpoint state"));
        let whole = studio.render(&format!("{flags} --spp 96"));
        for _ in 0..2 {
            assert!(studio.render(&format!("{flags} --spp 96 --checkpoint state --resume")) == whole, "{flags}");
        }
    }
}

#[test]
fn a_checkpoint_of_version_1_still_opens() {
    let studio = Studio::with(&[("a.ron", SCENE), ("state", include_bytes!("data/version-1.checkpoint"))]);
    let resumed = studio.render("a.ron --spp 65 --checkpoint state --resume --stats stats.json");
    let stats: serde_json::Value = serde_json::from_slice(&studio.read("stats.json")).unwrap();
    assert!(
        stats["rays"].as_u64().unwrap() < 1000
            && (mean(&resumed) / mean(&studio.render("a.ron --spp 65")) - 1.0).abs() < 0.01
    );
}

#[test]
fn what_does_not_fit_is_refused_and_left_alone() {
    let studio = studio();
    studio.render("a.ron --spp 2 --checkpoint state");
    let bytes = studio.read("state");
    let newer = String::from_utf8_lossy(&bytes).replace("\"version\":1", "\"version\":2");
    let flipped = Vec::from_iter(bytes.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == 2000)));
    for (name, bytes) in [("short", &bytes[..1000]), ("flipped", &flipped), ("newer", newer.as_bytes())] {
        std::fs::write(studio.0.path().join(name), bytes).unwrap();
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
        let (status, message) = studio.run(&format!("{flags} --screenshot a.png"));
        assert!(status == 1 && message.contains(cause), "{flags}: {message}");
    }
    assert!(studio.read("state") == bytes && !studio.0.path().join("a.png").exists());
}

#[test]
fn an_imported_scene_shows_what_the_model_does_alone() {
    let studio = Studio::with(&[("my.obj", b"v 0 0 0\nv 1000 0 0\nv 0 200 3000\nf 1 2 3")]);
    assert_eq!(studio.run("import my.obj").0, 0);
    let [alone, imported] = ["my.obj", "my.ron"].map(|file| studio.render(&format!("{file} --size 32x18 --spp 4")));
    assert!(alone.iter().zip(&imported).all(|(a, b)| (a[0] - b[0]).abs() < 1e-3));
    assert!(studio.run("import my.obj").1.contains("my.ron: is there already"));

    std::fs::create_dir(studio.0.path().join("sub")).unwrap();
    assert_eq!(studio.run("import my.obj --units mm --z-up --out sub/a.ron").0, 0);
    let info: serde_json::Value =
        serde_json::from_slice(&studio.command("info sub/a.ron --json").output().unwrap().stdout).unwrap();
    assert_eq!([&info["bounds"][1][0], &info["bounds"][1][1], &info["bounds"][0][2]], [1.0, 3.0, -0.2]);
}
