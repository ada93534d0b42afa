//! Files for a compositor: 16 bits, half floats, light passes and Cryptomatte.

use crate::common::*;
use exr::prelude::{AttributeValue, FlatSamples};
use std::collections::BTreeMap;
use tandem::{Frame, Layer, Light, Material, Node, Options, Scene, Sky, Still};

/// It has every kind of light, and glass with caustics.
const LIT: &str = r#"Scene(camera: (position: (0, 1.5, 4), look_at: (0, 0.4, 0)), render: (size: (40, 24), device: Cpu),
    sky: Gradient(zenith: (0.1, 0.2, 0.5), horizon: (0.3, 0.3, 0.3), light_group: "sky"),
    materials: {"lamp": Emissive(radiance: (9, 5, 1), light_group: "warm"), "glass": Glass(ior: 1.5),
        "fire": Volume(emission: (0, 2, 0), absorption: (1, 1, 1), light_group: "warm")},
    lights: [Point(position: (-1, 2, 1), intensity: (3, 3, 3), light_group: "key"),
        Sun(direction: (1, -1, 0), irradiance: (0.5, 0, 0))],
    nodes: [(name: "floor", shape: Plane), (name: "box", shape: Box(size: (1, 1, 1)), position: (0, 0.5, -1)),
        (name: "bulb", shape: Sphere(radius: 0.3), material: "lamp", position: (1.2, 0.6, 0),
            animation: (keys: [(time: 0, position: (1.2, 0.6, 0)), (time: 1, position: (0.5, 0.6, 0))])),
        (shape: Sphere(radius: 0.3), material: "fire", position: (0, 0.4, 0.5)),
        (shape: Sphere(radius: 0.4), material: "glass", position: (-1.2, 0.4, 0))])"#;

/// Each object emits 1 in a channel of its own, so that channel of the picture is its coverage.
const PRIMARIES: &str = r#"Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0), aperture: 0.3, focus_distance: 3),
    render: (size: (40, 24), device: Cpu, bounces: 0),
    materials: {"red": Emissive(radiance: (1, 0, 0)), "green": Emissive(radiance: (0, 1, 0), opacity: 0.5),
        "blue": Emissive(radiance: (0, 0, 1))},
    nodes: [(name: "bunny", shape: Sphere(radius: 0.6), material: "red",
            animation: (keys: [(time: 0, position: (-1, 0, 0)), (time: 1, position: (0, 0, 0))])),
        (name: "a \"veil\", 日本", shape: Quad(size: (1, 1)), material: "green", position: (0, 0, 1), rotation: (90, 0, 0)),
        (name: "pair", children: [(shape: Sphere(radius: 0.4), material: "blue", position: (0.7, 0.3, -1)),
            (shape: Sphere(radius: 0.4), material: "blue", position: (1.2, -0.3, 0))]),
        (name: "hidden", shape: Sphere(radius: 0.5), position: (0, 0, 2), in_camera: false)])"#;

#[cfg(any(feature = "cuda", feature = "network"))]
const TOKEN: &str = "a token for the tests";
const COMPONENTS: [&str; 3] = ["emitted", "direct", "indirect"];
const GROUPS: [&str; 4] = ["light_default", "light_key", "light_sky", "light_warm"];
const ALL_PASSES: &str = "--layers emitted,direct,indirect,light-groups,crypto-object,crypto-material";

struct Exr {
    channels: BTreeMap<String, FlatSamples>,
    attributes: BTreeMap<String, String>,
}

impl Exr {
    fn read(dir: &TestDir, name: &str) -> Self {
        let layer = exr::prelude::read_first_flat_layer_from_file(dir.0.path().join(name)).unwrap().layer_data;
        let mut attributes = BTreeMap::new();
        for (name, value) in &layer.attributes.other {
            if let AttributeValue::Text(text) = value {
                attributes.insert(name.to_string(), String::from_utf8(text.bytes().into()).unwrap());
            }
        }
        let channels = layer.channel_data.list.into_iter().map(|it| (it.name.to_string(), it.sample_data)).collect();
        Self { channels, attributes }
    }

    fn channel(&self, name: &str) -> Vec<f32> {
        self.channels[name].values_as_f32().collect()
    }

    /// A layer's three channels, one after another. The picture's name is empty.
    fn rgb(&self, layer: &str) -> Vec<f32> {
        let dot = if layer.is_empty() { "" } else { "." };
        ["R", "G", "B"].iter().flat_map(|channel| self.channel(&format!("{layer}{dot}{channel}"))).collect()
    }

    fn manifest(&self, type_name: &str) -> BTreeMap<String, String> {
        let (key, _) =
            self.attributes.iter().find(|(key, value)| key.ends_with("/name") && *value == type_name).unwrap();
        serde_json::from_str(&self.attributes[&key.replace("/name", "/manifest")]).unwrap()
    }

    /// Extracts a matte as a compositor does.
    fn matte(&self, type_name: &str, name: &str) -> Vec<f32> {
        let id = u32::from_str_radix(&self.manifest(type_name)[name], 16).unwrap();
        let mut matte = vec![0.0; self.channels["R"].len()];
        for layer in 0..3 {
            for pair in [["R", "G"], ["B", "A"]] {
                let [ids, coverages] = pair.map(|channel| self.channel(&format!("{type_name}0{layer}.{channel}")));
                for ((sum, other), coverage) in matte.iter_mut().zip(ids).zip(coverages) {
                    *sum += if other.to_bits() == id { coverage } else { 0.0 };
                }
            }
        }
        matte
    }
}

fn test_dir(scene: &str) -> TestDir {
    let lut = "LUT_3D_SIZE 2\n0 0 0\n1 0.1 0\n0 0.8 0\n1 1 0\n0.2 0 1\n1 0 1\n0 1 1\n1 1 1\n";
    TestDir::with(&[("a.ron", scene.as_bytes()), ("a.cube", lut.as_bytes())])
}

#[track_caller]
fn succeed(dir: &TestDir, arguments: &str) {
    let (status, stderr) = dir.run(arguments);
    assert_eq!(status, 0, "{arguments}: {stderr}");
}

#[track_caller]
fn render_exr(dir: &TestDir, flags: &str) -> Exr {
    succeed(dir, &format!("a.ron {flags} --screenshot out.exr"));
    Exr::read(dir, "out.exr")
}

fn render_display(dir: &TestDir, flags: &str, name: &str) -> image::DynamicImage {
    succeed(dir, &format!("a.ron {flags} --screenshot {name}"));
    image::open(dir.0.path().join(name)).unwrap()
}

/// The largest difference, relative to the value where that is over 1.
fn max_error(first: &[f32], second: &[f32]) -> f32 {
    assert!(first.len() == second.len() && first.iter().chain(second).all(|value| value.is_finite()));
    first.iter().zip(second).map(|(a, b)| (a - b).abs() / a.abs().max(1.0)).fold(0.0, f32::max)
}

fn average(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

#[test]
fn sixteen_bits_round_to_the_eight_bit_picture() {
    let dir = test_dir(LIT);
    for flags in ["", "--tone agx --exposure 1", "--tone aces --lut a.cube", "--transparent --glow 0.2 --auto-exposure"]
    {
        let flags = format!("--spp 4 {flags}");
        let shallow = render_display(&dir, &flags, "8.png");
        let deep = render_display(&dir, &format!("{flags} --bits 16"), "16.png");
        assert!(render_display(&dir, &flags, "8.tif") == shallow, "{flags}");
        assert!(render_display(&dir, &format!("{flags} --bits 16"), "16.tiff") == deep, "{flags}");
        assert_eq!(deep.color().bytes_per_pixel(), 2 * shallow.color().bytes_per_pixel());
        // Half a code is the 8-bit rounding, and the rest is the step of its sRGB table.
        assert!(max_error(&shallow.to_rgba32f(), &deep.to_rgba32f()) < 0.65 / 255.0, "{flags}");
    }
}

#[test]
fn sixteen_bits_resolve_the_darks() {
    let dir = test_dir("Scene(sky: Uniform(color: (1, 0.99, 0.5)), render: (size: (2, 2), device: Cpu))");
    for stops in [-14, -10, -6, -1] {
        let picture = render_display(&dir, &format!("--spp 1 --tone srgb --exposure {stops} --bits 16"), "a.png");
        let expected = [1.0, 0.99, 0.5].map(|value| {
            let linear = value * 2f64.powi(stops);
            let encoded = if linear < 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
            (65535.0 * encoded).round() as u16
        });
        assert_eq!(picture.to_rgb16().get_pixel(0, 0).0, expected, "{stops}");
    }
}

#[test]
fn half_floats_stay_finite_and_leave_data_at_32_bits() {
    let dir = test_dir(&LIT.replace("(9, 5, 1)", "(1e7, 5, 1)"));
    let flags = "--spp 2 --transparent --layers albedo,depth,id,direct,crypto-object";
    let full = render_exr(&dir, flags);
    let half = render_exr(&dir, &format!("{flags} --bits 16"));
    assert_eq!(half.channel("R").into_iter().fold(0.0, f32::max), 65504.0);
    for (name, samples) in &half.channels {
        if name == "Z" || name == "id" || name.starts_with("Crypto") {
            assert!(*samples == full.channels[name], "{name}");
        } else {
            let clamped = Vec::from_iter(full.channel(name).iter().map(|value| value.min(65504.0)));
            assert!(
                matches!(samples, FlatSamples::F16(_)) && max_error(&clamped, &half.channel(name)) < 5e-4,
                "{name}"
            );
        }
    }
}

#[test]
fn passes_add_up_to_the_picture() {
    let dir = test_dir(LIT);
    for flags in [
        "",
        "--denoise=builtin --glow 0.1",
        "--outlier-rejection --transparent",
        "--discs --background 0.5",
        "--shutter 0.5",
        "--noise 0.05 --spp 48",
        "--mode whitted",
    ] {
        let spp = if flags.contains("--spp") { "" } else { "--spp 8" };
        let file = render_exr(&dir, &format!("{flags} {spp} {ALL_PASSES}"));
        for set in [&COMPONENTS[..], &GROUPS] {
            let mut sum = vec![0.0; 3 * 40 * 24];
            for pass in set.iter().map(|name| file.rgb(name)) {
                assert!(pass.iter().all(|&value| value >= 0.0) && average(&pass) > 1e-4, "{flags}: {set:?}");
                for (sum, value) in sum.iter_mut().zip(pass) {
                    *sum += value;
                }
            }
            assert!(max_error(&file.rgb(""), &sum) < 1e-6, "{flags}: {set:?}");
        }
    }
}

#[test]
fn components_are_the_picture_cut_short_and_leave_it_as_it_is() {
    let dir = test_dir(LIT);
    let file = render_exr(&dir, "--spp 16 --layers emitted,direct,indirect");
    let [whole, unlit, lit_once] =
        ["", "--bounces 0", "--bounces 1"].map(|flags| render_exr(&dir, &format!("--spp 16 {flags}")).rgb(""));
    let direct = Vec::from_iter(lit_once.iter().zip(&unlit).map(|(lit, unlit)| lit - unlit));
    assert!(max_error(&file.rgb(""), &whole) < 1e-5);
    assert!(max_error(&file.rgb("emitted"), &unlit) < 1e-5 && max_error(&file.rgb("direct"), &direct) < 1e-5);
}

#[test]
fn a_light_group_is_the_scene_with_only_its_lights_on() {
    let flags = "--spp 16 --bounces 3";
    let file = render_exr(&test_dir(LIT), &format!("{flags} --layers light-groups"));
    let switches: [&[_]; 4] = [
        &[("(0.5, 0, 0)", "(0, 0, 0)")],
        &[("intensity: (3, 3, 3)", "intensity: (0, 0, 0)")],
        &[("(0.1, 0.2, 0.5), horizon: (0.3, 0.3, 0.3)", "(0, 0, 0), horizon: (0, 0, 0)")],
        &[("(9, 5, 1)", "(0, 0, 0)"), ("(0, 2, 0)", "(0, 0, 0)")],
    ];
    for (index, group) in GROUPS.iter().enumerate() {
        let others = switches.iter().enumerate().filter(|&(other, _)| other != index).flat_map(|(_, edits)| *edits);
        let alone = others.fold(LIT.to_string(), |scene, (on, off)| scene.replace(on, off));
        assert!(max_error(&file.rgb(group), &render_exr(&test_dir(&alone), flags).rgb("")) < 1e-4, "{group}");
    }
}

#[test]
fn denoised_passes_keep_their_own_light() {
    let dir = test_dir(LIT);
    let [plain, denoised] =
        ["", "--denoise=builtin"].map(|flags| render_exr(&dir, &format!("--spp 64 {flags} {ALL_PASSES}")));
    for pass in COMPONENTS.iter().chain(&GROUPS) {
        let ratio = average(&denoised.rgb(pass)) / average(&plain.rgb(pass));
        assert!((ratio - 1.0).abs() < 0.15, "{pass}: {ratio}");
    }
    // The sun is pure red.
    assert!(denoised.channel("light_default.G").iter().all(|&green| green < 1e-6));
}

#[test]
fn cryptomatte_follows_the_filter_the_lens_the_shutter_and_cut_outs() {
    let dir = test_dir(PRIMARIES);
    // Beyond 32 samples, a pixel that has seen only one thing gets no more rays. Beyond 256, none does.
    for (flags, tolerance) in [
        ("--spp 24 --filter blackman-harris", 1e-6),
        ("--spp 100 --shutter 1", 1e-6),
        ("--spp 200", 0.011),
        ("--spp 1024 --shutter 1", 0.1),
    ] {
        let file = render_exr(&dir, &format!("{flags} --layers crypto-object,crypto-material"));
        for (channel, object, material) in
            [("R", "bunny", "red"), ("G", "a \"veil\", 日本", "green"), ("B", "pair", "blue")]
        {
            let coverage = file.channel(channel);
            assert!(coverage.iter().filter(|value| (0.05..0.95).contains(*value)).count() > 20);
            assert!(max_error(&coverage, &file.matte("CryptoObject", object)) < tolerance, "{flags}: {object}");
            assert!(max_error(&coverage, &file.matte("CryptoMaterial", material)) < tolerance, "{flags}: {material}");
        }
        let [first, second] = ["G", "A"].map(|channel| file.channel(&format!("CryptoObject00.{channel}")));
        assert!(first.iter().zip(&second).all(|(first, second)| first >= second));
        assert_eq!(file.manifest("CryptoObject")["bunny"], "13851a76");
        assert_eq!(file.attributes["cryptomatte/3ae39a5/hash"], "MurmurHash3_32");
    }
}

#[test]
fn a_models_nodes_and_lights_can_be_told_apart() {
    let model = r#"{"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0, 1]}],
        "nodes": [{"name": "shade", "mesh": 0}, {"name": "bulb", "extensions": {"KHR_lights_punctual": {"light": 0}}}],
        "extensions": {"KHR_lights_punctual": {"lights": [{"type": "point"}]}},
        "materials": [{"name": "paper", "emissiveFactor": [1, 1, 1]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}], "buffers": [{"uri": "lamp.bin", "byteLength": 36}]}"#;
    let corners = Vec::from_iter([0f32, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0].into_iter().flat_map(f32::to_le_bytes));
    let scene = r#"Scene(camera: (position: (0, 0, 4), look_at: (0, 0, 0)), render: (size: (8, 8), device: Cpu),
        materials: {"paper": Adjusted(light_group: "glow")},
        nodes: [(name: "left", shape: Model(file: "lamp.gltf", parts: {"bulb": (light_group: "left")})),
            (name: "right", shape: Model(file: "lamp.gltf")), (shape: Plane)])"#;
    let dir = TestDir::with(&[("a.ron", scene.as_bytes()), ("lamp.gltf", model.as_bytes()), ("lamp.bin", &corners)]);
    let file = render_exr(&dir, "--spp 1 --layers light-groups,crypto-object,crypto-material");
    assert!(file.manifest("CryptoObject").keys().eq(["left/shade", "node 2", "right/shade"]));
    assert!(file.manifest("CryptoMaterial").keys().eq(["default", "paper"]));
    assert!(
        file.channels
            .keys()
            .filter_map(|name| name.strip_prefix("light_")?.strip_suffix(".R"))
            .eq(["default", "glow", "left"])
    );
}

#[test]
fn parts_merge_and_checkpoints_resume_with_every_pass() {
    let dir = test_dir(LIT);
    let flags = format!("a.ron --spp 12 --glow 0.1 --bits 16 {ALL_PASSES}");
    let parts = ["--samples 0..5", "--samples 5..12 --region 13x24+0+0", "--samples 5..12 --region 27x24+13+0"];
    for (number, part) in parts.iter().enumerate() {
        succeed(&dir, &format!("{flags} {part} --screenshot {number}.exr"));
    }
    succeed(&dir, &format!("{flags} --screenshot whole.exr"));
    succeed(&dir, "merge 0.exr 1.exr 2.exr --out merged.exr");
    let [whole, merged, part] = ["whole.exr", "merged.exr", "0.exr"].map(|name| Exr::read(&dir, name));
    assert!(part.channels.values().all(|samples| matches!(samples, FlatSamples::F32(_))));
    assert!(whole.attributes == merged.attributes && whole.channels.keys().eq(merged.channels.keys()));
    assert!(matches!(merged.channels["R"], FlatSamples::F16(_)));
    for pass in COMPONENTS.iter().chain(&GROUPS) {
        assert!(max_error(&whole.rgb(pass), &merged.rgb(pass)) < 1e-3, "{pass}");
    }
    for name in whole.manifest("CryptoObject").keys() {
        assert!(max_error(&whole.matte("CryptoObject", name), &merged.matte("CryptoObject", name)) < 1e-6, "{name}");
    }
    succeed(&dir, "merge 0.exr 1.exr 2.exr --out merged.png");
    assert_eq!(image::open(dir.0.path().join("merged.png")).unwrap().color(), image::ColorType::Rgb16);
    assert!(dir.run("merge 0.exr 1.exr 2.exr --out merged.jpg").1.contains("which the parts ask for"));
    succeed(&dir, "merge 0.exr 1.exr 2.exr --out merged.jpg --bits 8");

    let flags = format!("a.ron --frame-spp 4 --denoise=builtin --caustics=off {ALL_PASSES}");
    succeed(&dir, &format!("{flags} --spp 64 --screenshot resumed.exr --checkpoint state"));
    succeed(&dir, &format!("{flags} --spp 72 --screenshot resumed.exr --checkpoint state --resume"));
    succeed(&dir, &format!("{flags} --spp 72 --screenshot whole.exr"));
    assert!(dir.read("whole.exr") == dir.read("resumed.exr"));
    let (_, message) = dir.run("a.ron --denoise=builtin --caustics=off --screenshot a.exr --checkpoint state --resume");
    assert!(message.contains("cannot be resumed: it has passes"), "{message}");
}

#[test]
fn a_sequences_frames_are_those_of_single_renders() {
    let dir = test_dir(LIT);
    let flags = format!("a.ron --spp 4 --fps 2 {ALL_PASSES}");
    succeed(&dir, &format!("{flags} --frames 0..2 --screenshot all-#.exr"));
    succeed(&dir, &format!("{flags} --frames 1 --screenshot one-#.exr"));
    let [first, second, alone] = ["all-0.exr", "all-1.exr", "one-1.exr"].map(|name| Exr::read(&dir, name));
    assert!(second.channels == alone.channels && first.attributes == second.attributes);
    assert!(first.matte("CryptoObject", "bulb") != second.matte("CryptoObject", "bulb"));
}

#[test]
fn what_cannot_be_made_is_refused() {
    let dir = test_dir(LIT);
    std::fs::write(dir.0.path().join("plain.ron"), PRIMARIES).unwrap();
    std::fs::write(dir.0.path().join("bad.ron"), LIT.replace("\"key\"", "\"key.R\"")).unwrap();
    for (arguments, cause) in [
        ("a.ron --bits 16 --screenshot a.jpg", "a.jpg: this format has 8 bits per channel, not 16"),
        ("a.ron --bits 8 --screenshot a.exr", "a.exr: this format has 32 or 16 bits"),
        ("a.ron --layers direct --screenshot a.tif", "only an .exr file"),
        ("a.ron --layers direct --mode cached --screenshot a.exr", "do not work with the mode `cached`"),
        ("plain.ron --layers light-groups --screenshot a.exr", "the scene has no light groups"),
        ("bad.ron --screenshot a.exr", "bad.ron:5"),
        ("farm plain.ron --layers light-groups --out a.exr --dry-run", "the scene has no light groups"),
        ("farm a.ron --bits 32 --out a.png --dry-run", "8 or 16 bits"),
    ] {
        let (status, message) = dir.run(arguments);
        assert!(status == 1 && message.contains(cause), "{arguments}: {message}");
    }
}

#[test]
fn the_library_names_and_groups_things() -> tandem::Result<()> {
    let mut scene = Scene::new();
    scene.set_camera(tandem::Camera::look_at([0.0, 0.0, 5.0], [0.0; 3]))?;
    scene.set_sky(Sky::uniform([0.0, 0.0, 0.5]).light_group("sky"))?;
    scene.add_light(Light::sun([0.0, 0.0, -1.0], [0.0, 1.0, 0.0]).light_group("sun"))?;
    assert!(scene.add_light(Light::sun([0.0, 0.0, -1.0], [1.0; 3]).light_group("a b")).is_err());
    let ember = scene.add_material(Material::diffuse([0.5; 3]).emission([2.0, 0.0, 0.0]).light_group("ember"))?;
    scene.set_material_name(ember, "ember")?;
    let ball = scene.add_node(Node::sphere(1.0).material(ember))?;
    scene.set_node_name(ball, "ball")?;
    assert!(scene.find_node("ball") == Some(ball) && scene.find_material("ember") == Some(ember));

    let layers = [Layer::Emitted, Layer::LightGroups, Layer::CryptoObject, Layer::CryptoMaterial];
    let options = Options::new().device(tandem::Device::Cpu);
    let picture = Still::new(Frame::new([9, 9]).samples(4)).layers(&layers).render(&mut scene, options)?;
    let centre = 40;
    let lit = picture.light_groups().map(|(name, pixels)| (name, pixels[centre].map(|value| value > 0.0)));
    assert!(lit.eq([("ember", [true, false, false]), ("sky", [false, false, true]), ("sun", [false, true, false])]));
    assert_eq!(picture.light(Layer::Emitted).unwrap()[centre], [2.0, 0.0, 0.0]);
    assert!(picture.light(Layer::Direct).is_none() && picture.matte(Layer::CryptoObject, "ember").is_none());
    let matte = picture.matte(Layer::CryptoObject, "ball").unwrap();
    assert!(matte[centre] == 1.0 && matte[0] == 0.0 && picture.matte(Layer::CryptoMaterial, "ember") == Some(matte));
    Ok(())
}

/// Rounding sends a few paths elsewhere, so devices agree closely on most values rather than exactly on all.
#[cfg(any(feature = "cuda", feature = "network"))]
fn assert_passes_match_the_cpus(device: &str) {
    let dir = test_dir(LIT);
    let flags = format!("--spp 4 --denoise=builtin --shutter 0.2 {ALL_PASSES}");
    let on_cpu = render_exr(&dir, &flags);
    let mut command = dir.command(&format!("a.ron {flags} {device} --screenshot other.exr"));
    let output = command.env_remove("CUDA_VISIBLE_DEVICES").env("TANDEM_TOKEN", TOKEN).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let other = Exr::read(&dir, "other.exr");
    for pass in COMPONENTS.iter().chain(&GROUPS) {
        let ratio = average(&other.rgb(pass)) / average(&on_cpu.rgb(pass));
        assert!((ratio - 1.0).abs() < 0.01, "{pass}: {ratio}");
    }
    assert!(other.matte("CryptoObject", "bulb") == on_cpu.matte("CryptoObject", "bulb"));
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA driver"]
fn a_gpu_renders_the_passes_and_meters_a_16_bit_picture() {
    assert_passes_match_the_cpus("--device cuda");
    let dir = test_dir(LIT);
    let flags = "--spp 8 --auto-exposure --glow 0.1 --bits 16";
    let mut command = dir.command(&format!("a.ron {flags} --device cuda --screenshot gpu.png"));
    assert!(command.env_remove("CUDA_VISIBLE_DEVICES").output().unwrap().status.success());
    let on_gpu = image::open(dir.0.path().join("gpu.png")).unwrap().to_rgb32f();
    assert!((average(&on_gpu) / average(&render_display(&dir, flags, "cpu.png").to_rgb32f()) - 1.0).abs() < 0.01);
}

/// A server validates every snapshot that it gets, so this also checks those of the light groups.
#[cfg(feature = "network")]
#[test]
fn a_server_renders_the_passes() {
    use std::io::{BufRead, BufReader};
    let dir = TestDir::with(&[]);
    let mut command = dir.command("serve --device cpu --threads 1 --listen 127.0.0.1:0");
    let mut server = command.env("TANDEM_TOKEN", TOKEN).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let greeting = log.find(|line| line.as_ref().unwrap().contains("serving")).unwrap().unwrap();
    let address = greeting.rsplit(' ').next().unwrap();
    let result =
        std::panic::catch_unwind(|| assert_passes_match_the_cpus(&format!("--device none --remote {address}")));
    server.kill().unwrap();
    server.wait().unwrap();
    result.unwrap();
}
