//! Distributed rendering: `--samples`, `--region`, `tandem merge`, and the scripts that `tandem farm` generates.

use crate::common::*;

const SCENE: &[u8] =
    br#"Scene(camera: (position: (0, 1, 3), look_at: (0, 0, 0)), render: (size: (40, 24), device: Cpu),
    sky: Uniform(color: (1, 1, 1)), materials: {"lamp": Emissive(radiance: (9, 5, 1))},
    nodes: [(shape: Plane), (shape: Sphere(radius: 0.5), material: "lamp",
        animation: (keys: [(time: 0, position: (0, 0, 0)), (time: 1, position: (1, 0, 0))]))])"#;
const PARTS: [&str; 4] = [
    "--samples 0..5",
    "--samples 5..12 --region 13x24+0+0",
    "--samples 5..12 --region 27x7+13+0",
    "--region 27x17+13+7 --samples 5..=11",
];

fn test_dir() -> TestDir {
    let lut = "LUT_3D_SIZE 2\n1 1 1\n0 1 1\n1 0 1\n0 0 1\n1 1 0\n0 1 0\n1 0 0\n0 0 0\n";
    TestDir::with(&[
        ("a.ron", SCENE),
        ("b.ron", b"Scene(sky: Uniform(color: (1, 1, 1)), render: (size: (40, 24)))"),
        ("a.cube", lut.as_bytes()),
    ])
}

#[track_caller]
fn succeed(dir: &TestDir, arguments: &str) {
    let (status, stderr) = dir.run(arguments);
    assert_eq!(status, 0, "{arguments}: {stderr}");
}

/// All values of all channels of an image. 8-bit values are scaled to `[0, 1]`.
fn channel_values(dir: &TestDir, name: &str) -> Vec<f32> {
    let path = dir.0.path().join(name);
    if name.ends_with(".png") {
        return image::open(path).unwrap().into_rgba32f().into_raw();
    }
    let layer = exr::prelude::read_first_flat_layer_from_file(path).unwrap().layer_data;
    layer.channel_data.list.iter().flat_map(|channel| channel.sample_data.values_as_f32()).collect()
}

#[test]
fn merged_parts_match_a_direct_render() {
    for (flags, extension, tolerance) in [
        ("", "exr", 1e-5),
        ("--layers albedo,normal,depth,id --transparent --glow 0.1", "exr", 1e-5),
        ("--at 0.3 --shutter 0.5 --filter blackman-harris", "exr", 1e-5),
        ("--auto-exposure --exposure -1 --tone agx --lut a.cube --dither --transparent", "png", 0.004),
        // A merge estimates variance between parts, while a direct render does so between its blocks of samples.
        ("--denoise=builtin", "png", 0.1),
    ] {
        let dir = test_dir();
        let flags = format!("a.ron --spp 12 {flags}");
        succeed(&dir, &format!("{flags} --screenshot whole.{extension}"));
        for (number, part) in PARTS.iter().enumerate() {
            succeed(&dir, &format!("{flags} {part} --screenshot {number}.exr"));
        }
        succeed(&dir, &format!("merge 2.exr 0.exr 3.exr 1.exr --out merged.{extension}"));
        let [whole, merged] = ["whole", "merged"].map(|name| channel_values(&dir, &format!("{name}.{extension}")));
        let is_close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() <= tolerance * (1.0 + a.abs());
        assert!(whole.len() == merged.len() && whole.iter().zip(&merged).all(is_close), "{flags}");
    }
}

#[test]
fn version_1_part_still_opens() {
    let dir = TestDir::with(&[("a.ron", SCENE), ("old.exr", include_bytes!("../data/version-1.part"))]);
    succeed(&dir, "merge old.exr --out merged.exr");
    let merged = channel_values(&dir, "merged.exr");
    let red = merged[merged.len() * 2 / 3..].iter().sum::<f32>() / (merged.len() / 3) as f32;
    assert!((f64::from(red) / mean(&dir.render("a.ron --size 16x8")) - 1.0).abs() < 0.02);
}

#[test]
fn gaps_overlaps_and_mismatched_parts_are_rejected() {
    let dir = test_dir();
    for (number, part) in PARTS.iter().enumerate() {
        succeed(&dir, &format!("a.ron --spp 12 {part} --screenshot {number}.exr"));
    }
    for (name, flags) in [
        ("over", "a.ron --spp 12 --samples 4..12"),
        ("other", "b.ron --spp 12 --samples 5..12"),
        ("seed", "a.ron --spp 12 --samples 5..12 --seed 1"),
        ("later", "a.ron --spp 12 --samples 5..12 --at 1"),
        ("more", "a.ron --spp 13 --samples 5..13"),
        ("film", "a.ron --spp 12 --samples 5..12 --glow 0.1"),
        ("rest", "a.ron --spp 12 --samples 5..12"),
        ("plain", "a.ron --spp 1"),
    ] {
        succeed(&dir, &format!("{flags} --screenshot {name}.exr"));
    }
    let rest = dir.read("rest.exr");
    std::fs::write(dir.0.path().join("short.exr"), &rest[..rest.len() - 99]).unwrap();
    for (parts, cause) in [
        ("0.exr", "no part has --samples 5..12 --region 40x24+0+0"),
        ("0.exr 1.exr 3.exr", "no part has --samples 5..12 --region 27x7+13+0"),
        ("rest.exr", "no part has --samples 0..5"),
        ("0.exr over.exr", "0.exr and over.exr overlap: both have --samples 4..5"),
        ("0.exr 0.exr rest.exr", "overlap"),
        ("0.exr other.exr", "it is of another scene"),
        ("0.exr seed.exr", "--seed 1, not 0"),
        ("0.exr later.exr", "--at"),
        ("0.exr more.exr", "more.exr: is not of a picture of 12 samples"),
        ("0.exr film.exr", "its film differs in `glow`"),
        ("0.exr plain.exr", "plain.exr: is not a part"),
        ("0.exr a.ron", "a.ron: is not an EXR file"),
        ("0.exr short.exr", "short.exr: it is damaged"),
        ("0.exr gone.exr", "gone.exr: no such file"),
    ] {
        let (status, message) = dir.run(&format!("merge {parts} --out merged.png"));
        assert!(
            status == 1 && message.contains(cause) && !dir.0.path().join("merged.png").exists(),
            "{parts}: {message}"
        );
    }
    for (flags, status, cause) in [
        ("--samples 0..4 --screenshot a.png", 1, "write an .exr"),
        ("--samples 4..4 --screenshot a.exr", 2, "without 64"),
        ("--samples 0..9 --spp 8 --screenshot a.exr", 1, "past the picture's 8"),
        ("--region 8x8+33+0 --screenshot a.exr", 1, "past the picture's 40x24"),
        ("--region 0,0,8,8 --screenshot a.exr", 2, "640x360+0+360"),
    ] {
        let (actual, message) = dir.run(&format!("a.ron {flags}"));
        assert!(actual == status && message.contains(cause), "{flags}: {message}");
    }
}

#[test]
fn mutated_parts_never_panic() {
    let dir = test_dir();
    let mut rng = fastrand::Rng::with_seed(1);
    succeed(&dir, "a.ron --size 8x8 --samples 0..2 --denoise=builtin --layers depth --screenshot a.exr");
    let original = dir.read("a.exr");
    for _ in 0..100 {
        let mut bytes = original.clone();
        bytes[rng.usize(..2500.min(original.len()))] = [0, b'0', b'9', 0xff, rng.u8(..)][rng.usize(..5)];
        std::fs::write(dir.0.path().join("b.exr"), bytes).unwrap();
        let (status, message) = dir.run("merge b.exr --out a.png");
        assert!(status <= 1, "{message}");
    }
}

#[cfg(unix)]
#[test]
fn farm_scripts_quote_file_names() {
    use std::process::Command;
    let dir = test_dir();
    let name = "-a 'b' \"c\" $(touch hacked) `touch hacked` $HOME;\n*";
    let folder = dir.0.path();
    std::fs::rename(folder.join("a.ron"), folder.join(format!("{name}.ron"))).unwrap();
    let farm = || {
        dir.command("farm --parts 2 --gpus 2 --device cpu --spp 3 --dry-run --exposure -1 --dither")
            .arg(format!("--out={name}.png"))
            .arg(format!("./{name}.ron"))
            .output()
            .unwrap()
    };
    let printed = String::from_utf8(farm().stdout).unwrap();
    assert!(printed.contains("#SBATCH --array=0-1\n") && printed.contains("#SBATCH --gres=gpu:2\n"), "{printed}");
    let plan = printed.split("--job-name=tandem-").nth(1).unwrap().split('-').nth(1).unwrap();
    std::fs::create_dir_all(folder.join(format!("{name}.png.farm")).join(plan)).unwrap();
    let scripts = Vec::from_iter(printed.split("#!/bin/sh").skip(1));
    for (script, task) in [(0, "1"), (0, "0"), (1, "0")] {
        let mut shell = Command::new("sh");
        assert!(
            shell
                .args(["-c", scripts[script]])
                .env("SLURM_ARRAY_TASK_ID", task)
                .env("SLURM_CPUS_ON_NODE", "1")
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    assert!(folder.join(format!("{name}.png")).exists() && !folder.join("hacked").exists());
    assert!(String::from_utf8(farm().stderr).unwrap().contains("nothing is left to do"));
}
