//! Tests of the image formats, UDIM tiles and the names of image files.

use crate::common::*;
use exr::meta::attribute::Chromaticities;
use exr::prelude::{AnyChannel, AnyChannels, FlatSamples, Image, Vec2, WritableImage};
use image::{DynamicImage, ImageFormat, RgbImage};
use std::io::Cursor;
use tandem_kernels::material::Input;
use tandem_kernels::texture::TextureMap;
use tandem_world::math::{Rgb, vec3};
use tandem_world::texture::TextureData;

fn scene(texture: &str) -> String {
    format!(
        r#"Scene(sky: Uniform(color: (1, 1, 1)), materials: {{"it": Diffuse(texture: "{texture}")}}, nodes: [(shape: Quad(), material: "it")])"#
    )
}

fn load_texture(name: &str, files: &[(&str, &[u8])]) -> Result<(TextureData, TextureMap), String> {
    let (mut world, warnings) = load(&[&[("a.ron", scene(name).as_bytes())], files].concat())?;
    if !warnings.is_empty() {
        return Err(warnings.concat());
    }
    let snapshot = world.commit();
    let map = snapshot.materials.last().unwrap().map(Input::Color);
    Ok((snapshot.textures[map.texture as usize].clone(), map))
}

fn decode(bytes: &[u8]) -> TextureData {
    load_texture("image", &[("image", bytes)]).unwrap().0
}

#[track_caller]
fn assert_color(actual: Rgb, expected: [f32; 3]) {
    assert!((actual - Rgb::from(expected)).amax() < 0.02, "{actual}, not {expected:?}");
}

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Red on the left and blue on the right. So are the KTX2 files in `data`, which the Basis Universal encoder made.
fn halves() -> RgbImage {
    RgbImage::from_fn(8, 8, |x, _| if x < 4 { [255, 0, 0] } else { [0, 0, 255] }.into())
}

fn dds(four_cc: &[u8; 4], blocks: &[u8]) -> Vec<u8> {
    let mut words = [0u32; 32];
    words[..5].copy_from_slice(&[u32::from_le_bytes(*b"DDS "), 124, 0x1007, 8, 8]);
    words[19..22].copy_from_slice(&[32, 4, u32::from_le_bytes(*four_cc)]);
    words.iter().flat_map(|word| word.to_le_bytes()).chain(blocks.repeat(2)).collect()
}

fn exr(channels: &[(&str, f32)], primaries: Option<Chromaticities>) -> Vec<u8> {
    let channel = |&(name, value): &(&str, f32)| AnyChannel::new(name, FlatSamples::F32(vec![value; 64]));
    let mut image = Image::from_channels((8, 8), AnyChannels::sort(channels.iter().map(channel).collect()));
    image.attributes.chromaticities = primaries;
    let mut bytes = Cursor::new(Vec::new());
    image.write().non_parallel().to_buffered(&mut bytes).unwrap();
    bytes.into_inner()
}

fn subsampled_exr() -> Vec<u8> {
    let mut options = oxideav_openexr::EncodeOptions::default().with_compression(oxideav_openexr::Compression::Piz);
    options.colour = oxideav_openexr::ColourLayout::LumaChroma;
    oxideav_openexr::encode_rgb8(8, 8, &[255, 51, 102].repeat(64), &options).unwrap()
}

fn grey_float_tiff() -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut bytes).unwrap();
    encoder.write_image::<tiff::encoder::colortype::Gray32Float>(8, 8, &[2.5; 64]).unwrap();
    bytes.into_inner()
}

fn halves_in_each_format() -> [Vec<u8>; 5] {
    [
        encode(halves(), ImageFormat::Tiff),
        encode(halves(), ImageFormat::WebP),
        dds(b"DXT1", &[0, 0xf8, 0, 0, 0, 0, 0, 0, 0x1f, 0, 0, 0, 0, 0, 0, 0]),
        include_bytes!("../data/etc1s.ktx2").into(),
        include_bytes!("../data/uastc.ktx2").into(),
    ]
}

#[test]
fn each_format_gives_the_same_texels() {
    for bytes in halves_in_each_format() {
        let texture = decode(&bytes);
        assert_color(texture.texel(0), [1.0, 0.0, 0.0]);
        assert_color(texture.texel(63), [0.0, 0.0, 1.0]);
    }
    assert_color(decode(&grey_float_tiff()).texel(0), [2.5; 3]);
}

#[test]
fn a_bc5_normal_map_gets_its_third_component() {
    assert_eq!(decode(&dds(b"ATI2", &[128, 128, 0, 0, 0, 0, 0, 0].repeat(4))).texel(0).z, 1.0);
}

#[test]
fn any_flat_exr_is_read() {
    let xyz = Chromaticities {
        red: Vec2(1.0, 0.0),
        green: Vec2(0.0, 1.0),
        blue: Vec2(0.0, 0.0),
        white: Vec2(0.33333, 0.33333),
    };
    let aces_cg = Chromaticities {
        red: Vec2(0.713, 0.293),
        green: Vec2(0.165, 0.83),
        blue: Vec2(0.128, 0.044),
        white: Vec2(0.32168, 0.33767),
    };
    let layers = [
        ("a.Albedo.R", 9.0),
        ("a.Albedo.G", 9.0),
        ("a.Albedo.B", 9.0),
        ("a.Combined.R", 1.0),
        ("a.Combined.G", 2.0),
        ("a.Combined.B", 3.0),
        ("Z", 9.0),
    ];
    for (bytes, expected) in [
        (exr(&[("Y", 2.0)], None), [2.0; 3]),
        (exr(&[("Z", 3.0)], None), [3.0; 3]),
        (exr(&layers, None), [1.0, 2.0, 3.0]),
        (exr(&[("Y", 0.2126), ("RY", 3.7037), ("BY", -1.0)], None), [1.0, 0.0, 0.0]),
        (exr(&[("R", 0.4124), ("G", 0.2126), ("B", 0.0193)], Some(xyz)), [1.0, 0.0, 0.0]),
        (exr(&[("R", 0.6131), ("G", 0.0702), ("B", 0.0206)], Some(aces_cg)), [1.0, 0.0, 0.0]),
        (subsampled_exr(), [1.0, 0.2, 0.4]),
    ] {
        assert_color(decode(&bytes).texel(27), expected);
    }
}

#[test]
fn udim_tiles_are_joined() {
    let tile = |side, color: [u8; 3]| encode(RgbImage::from_pixel(side, side, color.into()), ImageFormat::Png);
    let [red, green] = [tile(2, [255, 0, 0]), tile(4, [0, 255, 0])];
    for (name, first, second) in
        [("t.<UDIM>.png", "t.1001.png", "t.1013.png"), ("t_<uvtile>.png", "t_u1_v1.png", "t_u3_v2.png")]
    {
        let (texture, map) = load_texture(name, &[(first, &red), (second, &green)]).unwrap();
        let at = |uv| texture.texel(map.texel_at(uv, [texture.width, texture.height]));
        assert_eq!([at([0.9, 0.9]), at([2.1, 1.1])], [vec3(1.0, 0.0, 0.0), vec3(0.0, 1.0, 0.0)]);
    }
    assert_message(
        &load_texture("t.<UDIM>.png", &[("t.1001.png", &red), ("t.1002.png", b"?")]).err().unwrap(),
        "t.1001",
        "tile t.1002.png",
    );
}

#[test]
fn a_missing_udim_tile_or_uv_set_gives_a_warning() {
    let png = encode(halves(), ImageFormat::Png);
    let message = load_texture("t.<UDIM>.png", &[("t.1002.png", &png)]).err().unwrap();
    assert_message(&message, "t.1002.png", "needs UDIM tile 1001, which is missing");

    let without_uvs = format!("{SQUARE}f 1 2 3");
    for (shape, uv_set) in [("Quad()", 1), (r#"Mesh(file: "a.obj")"#, 0)] {
        let scene = format!(
            r#"Scene(sky: Daylight(), textures: {{"t": Image(file: "t.png", uv_set: {uv_set})}},
            materials: {{"it": Diffuse(texture: "t")}}, nodes: [(shape: {shape}, material: "it")])"#
        );
        let files = [("a.ron", scene.as_bytes()), ("t.png", &png), ("a.obj", without_uvs.as_bytes())];
        assert_message(&load(&files).unwrap().1.concat(), "a.ron", "a UV set that its mesh lacks");
    }
}

#[test]
fn names_match_in_either_unicode_form() {
    let [composed, decomposed] = ["caf\u{e9}.png", "cafe\u{301}.png"];
    for [named, stored] in [[composed, decomposed], [decomposed, composed]] {
        assert_eq!(load_texture(named, &[(stored, &encode(halves(), ImageFormat::Png))]).unwrap().0.width, 8);
    }
}

#[test]
fn a_small_file_that_claims_to_be_vast_is_refused() {
    let [tiff, _, dds, ktx2, _] = halves_in_each_format();
    let exr = exr(&[("Y", 1.0)], None);
    let after =
        |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).position(|window| window == text).unwrap() + text.len();
    let display_window = after(&exr, b"displayWindow\0box2i\0") + 4;
    let tiff_sides = [b"\0\x01\x04\0\x01\0\0\0", b"\x01\x01\x04\0\x01\0\0\0"].map(|tag| after(&tiff, tag));
    for (mut bytes, sides) in
        [(tiff, tiff_sides), (dds, [12, 16]), (ktx2, [20, 24]), (exr, [display_window + 8, display_window + 12])]
    {
        for offset in sides {
            bytes[offset..offset + 4].copy_from_slice(&60_000u32.to_le_bytes());
        }
        let message = load_texture("image", &[("image", &bytes)]).err().unwrap();
        assert!(message.contains("past the limit") || message.contains("broken or unsupported image"), "{message}");
    }
}

#[test]
fn mutated_images_never_panic() {
    let others = [grey_float_tiff(), exr(&[("R", 1.0), ("G", 2.0), ("B", 3.0)], None), subsampled_exr()];
    for bytes in halves_in_each_format().into_iter().chain(others) {
        assert!(fuzz("a.image", bytes, &[("a.ron", scene("a.image").as_bytes())]) > 300);
    }
}
