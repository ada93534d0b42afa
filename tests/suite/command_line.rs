//! The command line, as a script would use it.

use crate::common::*;
use serde_json::{Value, json};

const SMALL: &str = "--size 50x35 --spp 9";
const TRIANGLE: &[u8] = b"v 0 0 0\nv 2 0 0\nv 0 0.1 0\nf 1 2 3\nf 1 1 2";

fn stats(dir: &TestDir) -> Value {
    serde_json::from_slice(&dir.read("stats.json")).unwrap()
}

#[test]
fn the_same_seed_gives_the_same_bytes_at_any_thread_count() {
    let dir = TestDir::with(&[]);
    let render = |flags: &str| dir.render(&format!("{SMALL} {flags}"));
    let expected = render("--threads 1");
    assert!([2, 3, 17].into_iter().all(|threads| render(&format!("--threads {threads}")) == expected));
    assert!(render("--seed 1") != expected && render("--seed 4294967296") != expected);
}

#[test]
fn the_portable_path_agrees_up_to_rounding() {
    let dir = TestDir::with(&[]);
    let fast = dir.render(SMALL);
    let portable = dir.render(&format!("{SMALL} --portable"));
    let differing = fast.iter().zip(&portable).filter(|(a, b)| (a[0] - b[0]).abs() > 1e-3 * a[0]).count();
    assert!(differing < fast.len() / 50, "{differing} pixels differ");
}

#[test]
fn all_output_formats_agree_in_content_and_orientation() {
    let dir = TestDir::with(&[]);
    let linear = dir.render(SMALL);
    let open = |name: &str| {
        assert_eq!(dir.run(&format!("{SMALL} --screenshot {name}")).0, 0);
        image::open(dir.0.path().join(name)).unwrap()
    };
    assert_eq!(open("a.exr").flipv().into_rgb32f().into_raw(), linear.as_flattened());
    let png = open("a.PNG").into_rgb8();
    assert_eq!(png, open("a.tga").into_rgb8());
    assert!((tandem_tiles::srgb_to_linear(f32::from(png[(0, 34)][0]) / 255.0) / linear[0][0] - 1.0).abs() < 0.05);
    let jpeg_error: u32 =
        png.iter().zip(open("a.jpg").into_rgb8().iter()).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
    assert!(jpeg_error < 5 * png.len() as u32);
}

#[test]
fn statistics_count_samples_rays_and_tiles() {
    let dir = TestDir::with(&[]);
    dir.render("--size 50x35 --spp 6 --frame-spp 2 --bounces 0 --stats stats.json");
    let stats = stats(&dir);
    assert_eq!((&stats["spp"], &stats["rays"]), (&json!(6), &json!(50 * 35 * 6)));
    assert_eq!(stats["devices"], json!([{"name": "cpu", "tiles": 4 * 3 * 3, "rays": 50 * 35 * 6}]));
    assert!(["load_seconds", "build_seconds", "render_seconds"].iter().all(|key| stats[key].as_f64().unwrap() > 0.0));
}

#[test]
fn a_time_limit_ends_a_render_but_not_before_its_first_sample() {
    let dir = TestDir::with(&[]);
    assert!(mean(&dir.render("--size 50x35 --time 1e-9 --stats stats.json")) > 0.1);
    assert_eq!(stats(&dir)["spp"], 1);
}

#[test]
fn info_gives_triangles_and_bounds() {
    let output = TestDir::with(&[("a.obj", TRIANGLE)]).command("info a.obj --json").output().unwrap();
    let info: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&info["triangles"], &info["degenerate_triangles"]), (&json!(1), &json!(1)));
    assert_eq!(info["bounds"], json!([[0.0, 0.0, 0.0], [2.0, 0.1, 0.0]]));
}

#[test]
fn bad_flags_exit_with_2() {
    let dir = TestDir::with(&[]);
    for flags in [
        "--size 0x5",
        "--size 5",
        "--size 70000x1",
        "--spp 0",
        "--time nan",
        "--threads 0",
        "--device gpu",
        "--screenshot a.xyz",
        "--nope",
    ] {
        let (status, stderr) = dir.run(flags);
        assert!(status == 2 && stderr.contains(flags.split(' ').next().unwrap()), "{flags}: {stderr}");
    }
}

#[test]
fn failures_exit_with_1_in_one_line_and_leave_old_files_alone() {
    let dir = TestDir::with(&[("bad.ron", b"Scene(\n  nods: [],\n)"), ("old.png", b"old")]);
    for (arguments, cause) in [
        ("bad.ron --screenshot old.png", "bad.ron:2: "),
        ("gone.obj --screenshot old.png", "gone.obj: no such file"),
        ("old.png --screenshot new.png", "expected a .ron scene"),
        ("--spp 1000000 --screenshot no/a.png", "no/a.png: cannot be written"),
        ("--spp 1000000 --screenshot old.png --stats .", "it is a folder"),
        ("--screenshot new.png --stats ./new.png", "the same file"),
        ("--device cuda --screenshot old.png", "cannot use CUDA: "),
        ("--device vulkan --screenshot old.png", "cannot use Vulkan: "),
        ("--device hybrid --screenshot old.png", "cannot use a GPU: "),
        #[cfg(target_os = "linux")]
        ("--device cpu", "--screenshot"),
    ] {
        let (status, stderr) = dir.run(arguments);
        assert!(status == 1 && stderr.lines().count() == 1 && stderr.contains(cause), "{arguments}: {stderr}");
    }
    assert_eq!((dir.read("old.png"), std::fs::read_dir(&dir.0).unwrap().count()), (b"old".into(), 2));
}

#[test]
fn auto_says_in_one_line_why_it_uses_the_cpu() {
    let (status, stderr) = TestDir::with(&[]).run("--size 8x8 --spp 1 --screenshot a.png");
    assert!(status == 0 && stderr.lines().filter(|line| line.ends_with("; using the CPU")).count() == 1, "{stderr}");
}

#[test]
fn text_encoding_and_line_endings_do_not_change_the_image() {
    let files = [
        (
            "a.ron",
            "// Café\nScene(\n sky: Uniform(color: (1, 1, 1)),\n nodes: [(shape: Mesh(file: \"pièce.obj\"))],\n)\n",
        ),
        ("pièce.obj", "# Café\nmtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl rouge foncé\nf 1 2 3\n"),
        ("a.mtl", "newmtl rouge foncé\nKd 0.5 0 0\n"),
    ];
    let render = |encode: fn(&str) -> Vec<u8>| {
        let encoded = files.map(|(_, text)| encode(text));
        TestDir::with(&[0, 1, 2].map(|index| (files[index].0, &encoded[index][..]))).render(&format!("a.ron {SMALL}"))
    };
    let expected = render(|text| text.into());
    assert!(expected.contains(&[0.5, 0.0, 0.0]));
    let encodings: [fn(&str) -> Vec<u8>; 7] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.replace(' ', " \t ").replace('\n', "  \n\n\t").into(),
        |text| text.chars().map(|character| character as u8).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    assert_eq!(encodings.map(|encode| render(encode) == expected), [true; 7]);
}

#[test]
fn the_sample_scenes_render() {
    for entry in std::fs::read_dir("scenes").unwrap().flatten().filter(|entry| entry.path().is_file()) {
        let dir = TestDir::with(&[]);
        let output = dir
            .command("--device cpu --size 32x18 --spp 2 --screenshot a.png")
            .arg(entry.path().canonicalize().unwrap())
            .output()
            .unwrap();
        assert!(output.stderr.starts_with(b"saved"), "{output:?}");
        assert!(image::load_from_memory(&dir.read("a.png")).unwrap().into_luma8().iter().any(|&grey| grey > 100));
    }
}

#[test]
fn strict_makes_warnings_errors_and_info_lists_names() {
    let model = b"mtllib gone.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl paint\nf 1 2 3";
    let dir = TestDir::with(&[("a.obj", model)]);
    for command in ["info a.obj", "import a.obj", "a.obj --size 8x8 --spp 1 --screenshot a.png"] {
        let (status, message) = dir.run(&format!("{command} --strict"));
        assert!(status == 1 && message.contains("error: a.obj:1: cannot find"), "{command}: {message}");
        assert_eq!(dir.0.path().read_dir().unwrap().count(), 1);
    }
    let info: serde_json::Value =
        serde_json::from_slice(&dir.command("info a.obj --json").output().unwrap().stdout).unwrap();
    assert_eq!(info["materials"], serde_json::json!(["paint"]));
}
