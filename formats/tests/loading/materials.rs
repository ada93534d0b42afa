//! Tests of loading materials, textures, skies and LUTs, and of their error messages.

use crate::common::*;
use std::io::Cursor;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::math::vec3;
use tandem_kernels::texture::Format;

fn png(image: impl Into<image::DynamicImage>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn solid_png(side: u32, color: [u8; 3]) -> Vec<u8> {
    png(image::RgbImage::from_pixel(side, side, color.into()))
}

fn from_mtl(statements: &str) -> Material {
    let model = format!("mtllib a.mtl\n{SQUARE}vt 0 0\nvt 1 0\nvt 1 1\nusemtl a\nf 1/1 2/2 3/3");
    let library = format!("newmtl a\n{statements}");
    let grey = solid_png(2, [90; 3]);
    let blue = solid_png(2, [128, 128, 255]);
    let files = [("a.obj", model.as_bytes()), ("a.mtl", library.as_bytes()), ("grey.png", &grey), ("blue.png", &blue)];
    let (mut world, warnings) = load(&files).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    *world.commit().materials.last().unwrap()
}

#[test]
fn phong_and_pbr_statements_become_principled() {
    let surface = |statements: &str| {
        let Bsdf::Principled(it) = from_mtl(statements).bsdf else { panic!("{statements}") };
        [it.color.x, it.metallic, it.ggx.alpha(), it.f0].map(|value| (100.0 * value).round() / 100.0)
    };
    assert_eq!(surface("Kd 0.1 0.1 0.1\nKs 0.5 0.5 0.5\nNs 198\nillum 2"), [0.1, 0.0, 0.1, 0.04]);
    assert_eq!(surface("Kd 0 0 0\nKs 0.9 0.7 0.2\nNs 48"), [0.9, 1.0, 0.2, 0.04]);
    assert_eq!(surface("Kd 0.3 0.3 0.3\nPr 0.5\nPm 0.7\nNi 2"), [0.3, 0.7, 0.25, 0.11]);
    assert!(["Ks 0 0 0\nNs 9", "Ks 1 1 1\nillum 1"].iter().all(|it| matches!(from_mtl(it).bsdf, Bsdf::Diffuse(_))));
    assert_eq!([2, 7].map(|model| from_mtl(&format!("Pr 0\nTf 1 1 1\nillum {model}")).transmission), [0.0, 1.0]);

    let packed = from_mtl("map_Pr -imfchan g grey.png\nmap_Pm -imfchan b grey.png\nmap_Ke grey.png");
    let [roughness, metallic] = [Input::Roughness, Input::Metallic].map(|input| packed.map(input));
    assert_eq!(
        (roughness.texture, roughness.channel, metallic.channel, packed.emission.x),
        (metallic.texture, 1, 2, 1.0)
    );
}

#[test]
fn a_layer_alone_makes_an_mtl_material_principled() {
    let layered = |statements: &str| match from_mtl(statements).bsdf {
        Bsdf::Layered(layered) => layered,
        _ => panic!("{statements}"),
    };
    assert_eq!(layered("Kd 1 0 0\nPc 0.5").coat.weight, 0.5);
    assert_eq!(layered("Ps 0 0 1").sheen.color.as_slice(), [0.0, 0.0, 1.0]);
    assert!(matches!(from_mtl("Pc 0\nPs 0\naniso 0").bsdf, Bsdf::Diffuse(_)));
}

#[test]
fn bump_and_normal_maps_are_distinguished_by_color() {
    let [heights, normals] = ["bump -bm 2 grey.png", "map_Bump -bm 2 blue.png"].map(from_mtl);
    assert_eq!((heights.mapped, heights.bump_height), (Input::Bump.bit(), 0.02));
    assert_eq!((normals.mapped, normals.normal_strength), (Input::Normal.bit(), 2.0));
}

#[test]
fn textures_keep_their_bit_depth_load_once_and_fit_the_budget() {
    let sixteen_bit = png(image::ImageBuffer::from_pixel(2, 1, image::Rgb([65_535u16, 32_768, 1])));
    let grey = png(image::ImageBuffer::from_pixel(2, 1, image::Luma([257u16])));
    let large = solid_png(1024, [9; 3]);
    let scene = br#"Scene(render: (texture_memory: 1), sky: Uniform(color: (1, 1, 1)), textures: {"twice": Image(file: "./deep.png", scale: (2, 2))},
        materials: {"a": Diffuse(texture: "deep.png", bump_texture: "grey.png"), "b": Diffuse(texture: "twice"), "c": Diffuse(texture: "large.png")})"#;
    let (mut world, warnings) =
        load(&[("a.ron", scene), ("deep.png", &sixteen_bit), ("grey.png", &grey), ("large.png", &large)]).unwrap();
    let textures = world.commit().textures.clone();
    assert!(textures.iter().map(|it| (it.format, it.width)).eq([
        (Format::Srgb16, 2),
        (Format::Grey16, 2),
        (Format::Srgb8, 256)
    ]));
    assert!((textures[0].texel(1) - vec3(1.0, 0.214_05, 1.18e-6)).amax() < 1e-5);
    assert_message(&warnings.concat(), "large.png: ", "scaled down to fit 1 MiB");
}

#[test]
fn errors_report_their_line() {
    let square = solid_png(2, [9; 3]);
    let wide = png(image::RgbImage::new(3, 2));
    let cube = |last: &str| format!(r#"sky: Cube(files: ["a.png", "a.png", "a.png", "a.png", "a.png", {last}])"#);
    for (field, message) in [
        (&*cube(r#""negz.png""#), "cannot find the cube's face `negz.png`"),
        (&cube(""), "6 faces (+X, -X, +Y, -Y, +Z, -Z), not 5"),
        (&cube(r#""wide.png""#), "face 6 is 3x2"),
        (
            r#"nodes: [(shape: Mesh(file: "a.obj", subdivide: 13))]"#,
            "2 triangles subdivided 13 times are 134217728, past the limit",
        ),
        (r#"film: (lut: "b.cube")"#, "cannot find the LUT `b.cube`"),
        (r#"materials: {"a": Metal(name: Gold, k: (1, 1, 1))}"#, "either a `name`"),
        (r#"materials: {"a": Metal(name: Tin)}"#, "`Tin`"),
        (r#"textures: {"a": Wood()}, materials: {"a": Mirror(normal_texture: "a")}"#, "a pattern has no normals"),
        (r#"textures: {"a": Wood(), "a": Marble()}"#, "already a texture named `a`"),
        ("lights: [Spot(position: (0, 0, 0), intensity: (1, 1, 1))]", "a `direction`, a `look_at` or `beams`"),
    ] {
        let scene = format!("Scene(\n{field})");
        let model = format!("{SQUARE}f 1 2 3 4");
        let files = [("a.ron", scene.as_bytes()), ("a.obj", model.as_bytes()), ("a.png", &square), ("wide.png", &wide)];
        assert_message(&load(&files).err().unwrap(), "a.ron:2: ", message);
    }
}

const SCENE_WITH_LUT: &[u8] = br#"Scene(film: (lut: "a.cube"))"#;

#[test]
fn lut_may_be_1d_or_have_a_domain() {
    let middle = |text: &str| {
        let lut = load(&[("a.ron", SCENE_WITH_LUT), ("a.cube", text.as_bytes())]).unwrap().0.settings.lut.unwrap();
        lut.colors[lut.colors.len() / 2]
    };
    assert_eq!(
        middle("TITLE \"a # b\"\r\n# made by hand\r\nLUT_1D_SIZE 3\r\n0 0 0\r\n0.1 0.2 0.3\r\n1 1 1"),
        vec3(0.1, 0.2, 0.3)
    );
    let identity: String = (0..8).map(|index| format!("{} {} {}\n", index & 1, index >> 1 & 1, index >> 2)).collect();
    assert_eq!(middle(&format!("LUT_3D_SIZE 2\nDOMAIN_MAX 1 2 4\n{identity}")), vec3(0.5, 0.25, 0.125));
}

#[test]
fn a_malformed_lut_is_refused_at_its_line() {
    for (text, location, message) in [
        ("", "a.cube:1: ", "no LUT_3D_SIZE"),
        ("\n0 0 0", "a.cube:2: ", "no LUT_3D_SIZE"),
        ("LUT_3D_SIZE 9999", "a.cube:1: ", "from 2 to 256"),
        ("LUT_3D_SIZE 2\n0 0 0\n1 0 0\n", "a.cube:3: ", "after 2 of 8 colours"),
        ("LUT_3D_SIZE 2\n0 0", "a.cube:2: ", "expected 3 finite numbers"),
        ("LUT_3D_SIZE 2\nnan 0 0", "a.cube:2: ", "expected 3 finite numbers"),
        ("LUT_1D_SIZE 2\n0 0 0\n1 1 1\n1 1 1", "a.cube:4: ", "only 2 colours"),
        ("LUT_3D_SIEZ 2", "a.cube:1: ", "`LUT_3D_SIEZ`"),
        ("LUT_1D_SIZE 2\nDOMAIN_MAX 0 1 1\n0 0 0\n1 1 1", "a.cube: ", "not above"),
    ] {
        assert_message(
            &load(&[("a.ron", SCENE_WITH_LUT), ("a.cube", text.as_bytes())]).err().unwrap(),
            location,
            message,
        );
    }
}

#[test]
fn mutated_materials_and_luts_never_panic() {
    let scene = r#"Scene(film: (exposure: 1, glow: 0.1, tone: Agx), render: (noise: 0.1, mode: Occlusion(reach: 2)),
        textures: {"a": Marble(scale: 2, octaves: 3), "b": Image(file: "a.png", scale: (1, 2), relief: 3)},
        materials: {"a": Principled(texture: "a", bump_texture: "b", ior: 1.2, transmission: 0.5, priority: 2, emission_texture: "b")},
        nodes: [(shape: Sphere(), material: "a")], lights: [Sun(direction: (0, 1, 0), irradiance: (1, 1, 1), size: 3),
        Spot(position: (0, 0, 0), intensity: (1, 1, 1), range: 3, profile: "a.png", beams: [(direction: (0, 1, 0), outer: 9)])])"#;
    assert!((10..550).contains(&fuzz("a.ron", scene, &[("a.png", &solid_png(2, [9; 3]))])));
    let lut = format!("LUT_3D_SIZE 2\n{}", "0.25 0.5 0.75\n".repeat(8));
    assert!((10..550).contains(&fuzz("a.cube", &lut, &[("a.ron", SCENE_WITH_LUT)])));
}
