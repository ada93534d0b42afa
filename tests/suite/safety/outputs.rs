//! No output file may overwrite an input file.

use super::*;

const SCENE: &str = r#"Scene(
    render: (size: (8, 8), spp: 2, device: Cpu, relief: false),
    film: (lut: "grade.cube"),
    sky: Image(file: "sky.exr"),
    textures: {"unused": Image(file: "unused.png")},
    materials: {"paint": Diffuse(texture: "color.png", normal_texture: "normal.png")},
    nodes: [
        (shape: Mesh(file: "chair.obj"), deform: [Morph(keys: [(time: 0, file: "pose.obj")])]),
        (shape: Mesh(file: "table.obj"), material: "paint", position: (2, 0, 0)),
        (shape: Mesh(file: "scan.ply"), position: (4, 0, 0)),
        (shape: Mesh(file: "print.stl"), position: (6, 0, 0)),
        (shape: Model(file: "lamp.gltf"), position: (8, 0, 0)),
        (shape: Model(file: "rig.fbx"), position: (0, 2, 0)),
        (shape: HeightField(file: "heights.png"), position: (2, 2, 0)),
        (shape: Text(text: "l", font: "font.ttf"), position: (4, 2, 0)),
        (shape: Mosaic(file: "mosaic.png", columns: 1, photos: "photos"), position: (6, 2, 0)),
    ],
    lights: [Spot(position: (0, 5, 0), direction: (0, -1, 0), intensity: (1, 1, 1), profile: "profile.png")],
)"#;

const GLTF: &str = r#"{"asset": {"version": "2.0"}, "buffers": [{"byteLength": 36, "uri": "lamp.bin"}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
    "images": [{"uri": "lamp.png"}, {"uri": "occlusion.png"}], "textures": [{"source": 0}, {"source": 1}],
    "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "occlusionTexture": {"index": 1}}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}], "nodes": [{"mesh": 0}]}"#;

const PLY: &str = "ply\nformat ascii 1.0\ncomment TextureFile scan.png\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z
element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n";

const STL: &str = "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid a\n";

/// The scene references all of these, but does not load those from `normal.png` on.
const IMAGES: [&str; 13] = [
    "color.png",
    "chair.png",
    "lamp.png",
    "heights.png",
    "mosaic.png",
    "photos/a.png",
    "profile.png",
    "normal.png",
    "unused.png",
    "ambient.png",
    "table.png",
    "occlusion.png",
    "scan.png",
];

/// A directory with a scene that uses every kind of input file, and the paths of those files.
fn scene_with_every_input() -> (TestDir, Vec<PathBuf>) {
    let obj = |name: &str| format!("mtllib {name}.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl {name}\nf 1 2 3\n");
    let positions = [0f32, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0].map(f32::to_le_bytes);
    let dir = TestDir::with(&[
        ("s.ron", SCENE.as_bytes()),
        ("grade.cube", format!("LUT_3D_SIZE 2\n{}", "1 1 1\n".repeat(8)).as_bytes()),
        ("chair.obj", obj("chair").as_bytes()),
        ("pose.obj", obj("pose").as_bytes()),
        ("table.obj", obj("table").as_bytes()),
        ("chair.mtl", b"newmtl chair\nmap_Kd CHAIR.PNG\nmap_Ka ambient.png\nmap_Ka color.png\n"),
        ("table.mtl", b"newmtl table\nmap_Kd table.png\n"),
        ("scan.ply", PLY.as_bytes()),
        ("print.stl", STL.as_bytes()),
        ("lamp.gltf", GLTF.as_bytes()),
        ("lamp.bin", positions.as_flattened()),
        ("rig.fbx", include_bytes!("../../../formats/tests/data/triangle.fbx")),
        ("font.ttf", epaint_default_fonts::UBUNTU_LIGHT),
    ]);
    let folder = dir.0.path();
    fs::create_dir(folder.join("photos")).unwrap();
    for (shade, name) in (0..).zip(IMAGES) {
        image::RgbImage::from_pixel(2, 2, [200, 100, shade].into()).save(folder.join(name)).unwrap();
    }
    image::Rgb32FImage::from_pixel(2, 1, [1.0; 3].into()).save(folder.join("sky.exr")).unwrap();
    let inputs = files_in(folder).into_keys().collect();
    (dir, inputs)
}

/// Each command that writes a file, and the file that it would write.
const WRITERS: &[(&str, &str)] = &[
    ("s.ron --screenshot out.png", "out.png"),
    ("s.ron --screenshot out#.exr --frames 0..4000000000", "out3999999999.exr"),
    ("s.ron --screenshot out.exr --samples 0..1", "out.exr"),
    ("s.ron --screenshot new.png --stats out.json", "out.json"),
    ("s.ron --screenshot new.png --checkpoint state --resume", "state"),
    ("bench s.ron --path pan --frames 3 --save out.png", "out-0002.png"),
    ("merge part.exr --out out.png", "out.png"),
    ("farm s.ron --dry-run --out out.png", "out.png"),
    ("farm s.ron --dry-run --frames 0..9 --out out%d.png", "out8.png"),
    ("bake s.ron --size 64 --out .", "lightmap-0.exr"),
    ("bake s.ron --size 64 --out .", "baked.ron"),
    ("bake s.ron --size 64 --out new --stats out.json", "out.json"),
    ("bake s.ron --size 64 --out new --checkpoint state --resume", "state"),
];

type MakeLink = fn(&Path, &Path) -> std::io::Result<()>;

const LINKS: &[MakeLink] = &[
    |original, link| fs::hard_link(original, link),
    #[cfg(unix)]
    |original, link| std::os::unix::fs::symlink(original, link),
];

#[test]
fn every_writer_refuses_every_kind_of_input_under_any_link() {
    let (dir, inputs) = scene_with_every_input();
    succeed(&dir, "s.ron --samples 0..2 --screenshot part.exr");
    for (row, &(command, output)) in WRITERS.iter().enumerate() {
        let link = dir.0.path().join(output);
        for (column, input) in inputs.iter().enumerate() {
            // Alternate, so that every writer and every input is tested with each kind of link.
            LINKS[(row + column) % LINKS.len()](input, &link).unwrap();
            assert_refused(&dir, command, "input files");
            fs::remove_file(&link).unwrap();
        }
    }
    for input in &inputs {
        let name = input.strip_prefix(dir.0.path()).unwrap().display();
        assert_refused(&dir, &format!("import chair.obj --out {name}"), "is there already");
    }
}

#[test]
fn the_library_refuses_every_kind_of_input() {
    let (dir, mut inputs) = scene_with_every_input();
    let folder = dir.0.path();
    let mut scene = tandem::Scene::load(folder.join("s.ron")).unwrap();
    for (original, copy) in [("color.png", "loaded.png"), ("print.stl", "loaded.stl")] {
        fs::copy(folder.join(original), inputs.push_mut(folder.join(copy))).unwrap();
    }
    scene.load_texture(folder.join("loaded.png")).unwrap();
    scene.load_mesh(folder.join("loaded.stl")).unwrap();

    let options = tandem::Options::new().device(tandem::Device::Cpu);
    let mut baked = tandem::Bake::new().size(64).samples(1).run(&mut scene, options, |_| true).unwrap();
    for input in inputs {
        fs::hard_link(&input, folder.join("baked.glb")).unwrap();
        let error = baked.save(folder).unwrap_err().to_string();
        assert!(error.contains("input files"), "{}: {error}", input.display());
        fs::remove_file(folder.join("baked.glb")).unwrap();
    }
    baked.save(folder).unwrap();
}

#[test]
fn inputs_are_refused_under_their_own_names_and_so_are_those_of_flags() {
    let (dir, _) = scene_with_every_input();
    for command in [
        "chair.obj --screenshot chair.png",
        "lamp.gltf --screenshot ./photos/../occlusion.png",
        "s.ron --screenshot sky.exr",
        "s.ron --screenshot new.png --stats s.ron",
        "--lut grade.cube --screenshot new.png --stats grade.cube",
        #[cfg(target_os = "linux")]
        "s.ron --screenshot /proc/self/cwd/color.png",
    ] {
        assert_refused(&dir, command, "is one of the input files");
    }
}

#[test]
fn stats_overwrite_only_a_stats_file() {
    let dir = TestDir::with(&[("notes.json", b"{\"spp\": 3}"), ("a.obj", b"v 0 0 0"), ("empty", b"")]);
    let command = "--device cpu --size 8x8 --spp 1 --screenshot a.png --stats";
    for name in ["notes.json", "a.obj"] {
        assert_refused(&dir, &format!("{command} {name}"), "does not hold statistics");
    }
    assert_refused(&dir, "--screenshot a#.png --frames 0..99 --stats a42.png", "name the same file");
    for _ in 0..2 {
        succeed(&dir, &format!("{command} empty"));
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&dir.read("empty")).unwrap()["complete"], true);
    }
}

#[test]
fn a_merge_refuses_an_input_that_has_since_been_edited_or_moved() {
    let (dir, _) = scene_with_every_input();
    succeed(&dir, "s.ron --samples 0..2 --screenshot part.exr");
    fs::write(dir.0.path().join("color.png"), "retouched").unwrap();
    fs::rename(dir.0.path().join("chair.png"), dir.0.path().join("moved.png")).unwrap();
    for name in ["color.png", "moved.png"] {
        assert_refused(&dir, &format!("merge part.exr --out {name}"), "input files");
    }
}

#[test]
fn a_merge_knows_the_scenes_sample_count() {
    let dir = TestDir::with(&[("a.ron", b"Scene(render: (size: (8, 8), spp: 8, device: Cpu))")]);
    succeed(&dir, "a.ron --samples 0..5 --screenshot a.exr");
    assert_refused(&dir, "merge a.exr --out a.png", "no part has --samples 5..8");
    assert_refused(&dir, "a.ron --samples 5..9 --screenshot b.exr", "--spp");
    succeed(&dir, "a.ron --samples 5..8 --screenshot b.exr");
    assert!(succeed(&dir, "merge a.exr b.exr --out a.png").contains("8 spp"));
}

#[test]
fn a_noise_target_that_is_missed_is_reported() {
    let dir = TestDir::with(&[]);
    let render = |flags: &str| succeed(&dir, &format!("--device cpu --size 32x16 --screenshot a.png {flags}"));
    assert!(render("--noise 0.0001 --spp 40").contains("stopped short of --noise 0.0001 in 100% of the picture"));
    assert!(render("--noise 0.0001 --time 1e-9").contains("raise --time"));
    assert!(!render("--noise 0.5").contains("stopped short"));
}
