//! Irradiance and reflection probes, read back from a bake's files.

use super::cli::bake;
use super::*;
use crate::common::TestDir;
use serde_json::Value;
use std::f32::consts::PI;

/// Red light from +X and green from -Y, on a ball of chrome and a floor that is too small to matter.
const SUNS: &str = r#"Scene(materials: {"chrome": Mirror()}, sky: Uniform(color: (0, 0, 1)),
    lights: [Sun(direction: (-1, 0, 0), irradiance: (2, 0, 0)), Sun(direction: (0, 1, 0), irradiance: (0, 3, 0))],
    nodes: [(shape: Quad(size: (0.01, 0.01))), (shape: Sphere(radius: 0.01), position: (2, 1, 3), material: "chrome")])"#;

fn description(dir: &TestDir) -> Value {
    serde_json::from_slice(&dir.read("b/probes.json")).unwrap()
}

fn numbers(value: &Value) -> Vec<f32> {
    serde_json::from_value(value.clone()).unwrap()
}

fn image(dir: &TestDir, name: &str) -> image::Rgb32FImage {
    image::load_from_memory(&dir.read(&format!("b/{name}"))).unwrap().into_rgb32f()
}

/// The header and the texels of a KTX2 file.
fn texture(dir: &TestDir, name: &str) -> (ktx2::Header, Vec<[f32; 3]>) {
    let reader = ktx2::Reader::new(dir.read(&format!("b/{name}"))).unwrap();
    let texels = reader.levels().next().unwrap().data.as_chunks::<2>().0.as_chunks::<4>().0;
    let decode =
        |[red, green, blue, _]: [[u8; 2]; 4]| [red, green, blue].map(|it| half::f16::from_le_bytes(it).to_f32());
    (reader.header(), texels.iter().copied().map(decode).collect())
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance), "{actual:?} for {expected:?}");
}

#[test]
fn irradiance_probes_match_closed_forms_in_every_format() {
    let dir = test_dir(SUNS);
    bake(&dir, "a.ron --out b --size 16 --spp 64 --probe-spacing 1");
    let grid = &description(&dir)["grid"];
    assert_eq!(numbers(&grid["counts"]), [2.0, 2.0, 3.0]);

    // A directional light's coefficients are its irradiance times the basis in its direction.
    for probe in grid["spherical_harmonics"].as_array().unwrap() {
        let channel = |first: usize| Vec::from_iter(numbers(probe).into_iter().skip(first).step_by(3));
        assert_close(&channel(0), &[0.282, 0.0, 0.0, 0.489, 0.0, 0.0, -0.315, 0.0, 0.546].map(|it| 2.0 * it), 0.4);
        assert_close(&channel(1), &[0.282, -0.489, 0.0, 0.0, 0.0, 0.0, -0.315, 0.0, -0.546].map(|it| 3.0 * it), 0.6);
        assert_close(&channel(2), &[(4.0 * PI).sqrt(), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 0.1);
    }

    let (header, texels) = texture(&dir, "irradiance.ktx2");
    assert_eq!([header.pixel_width, header.pixel_height, header.pixel_depth], [2, 4, 9]);
    let slices = image(&dir, "irradiance.exr");
    assert_close(texels.as_flattened(), slices.as_raw(), 0.01);
    for (index, texel) in texels.iter().enumerate() {
        let (axis, is_negative) = (index / 24, index / 4 % 2 == 1);
        let red = if (axis, is_negative) == (0, false) { 2.0 } else { 0.0 };
        let green = if (axis, is_negative) == (1, true) { 3.0 } else { 0.0 };
        assert_close(texel, &[red, green, PI], 0.15);
    }

    // An engine draws the suns of a mixed bake itself.
    bake(&dir, "a.ron --out b --size 16 --light mixed --probe-spacing 1");
    assert!(image(&dir, "irradiance.exr").pixels().all(|texel| texel[0] + texel[1] < 0.01 && texel[2] > 2.8));
}

#[test]
fn a_probe_inside_a_solid_takes_its_neighbours_light() {
    let dir = test_dir(
        "Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Quad(size: (3, 3))), (shape: Box(), position: (0, 0.5, 0))])",
    );
    bake(&dir, "a.ron --out b --size 32 --probe-spacing 1");
    assert!(image(&dir, "irradiance.exr").pixels().all(|texel| texel[0] > 1.0));
}

#[test]
fn a_metal_object_gets_a_reflection_probe_that_looks_out_from_it() {
    let lamp = |position: &str, material: &str| {
        format!(r#"(shape: Sphere(), position: ({position}), material: "{material}"),"#)
    };
    let dir = test_dir(&format!(
        r#"Scene(materials: {{"chrome": Mirror(), "red": Emissive(radiance: (1, 0, 0)), "green": Emissive(radiance: (0, 1, 0)),
            "blue": Emissive(radiance: (0, 0, 1))}},
        nodes: [{} {} {} (shape: Quad(), position: (0, -9, 0)), (shape: Sphere(radius: 0.5), material: "chrome")])"#,
        lamp("2, 0, 0", "red"),
        lamp("0, 2, 0", "green"),
        lamp("0, 0, 2", "blue"),
    ));
    bake(&dir, "a.ron --out b --size 16 --spp 4 --no-denoise");
    let glb = dir.read("b/baked.glb");
    let root: Value = serde_json::Deserializer::from_slice(&glb[20..]).into_iter().next().unwrap().unwrap();
    let materials = root["materials"].as_array().unwrap();
    let names =
        Vec::from_iter(materials.iter().filter_map(|material| material["extras"]["tandem"]["reflection"].as_str()));
    assert_eq!(names, ["reflection-1.exr"]);
    assert_close(&numbers(&description(&dir)["reflections"][1]["position"]), &[0.0; 3], 1e-3);

    let [red, green, blue, black] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]];
    let panorama = image(&dir, "reflection-1.exr");
    for (x, y, expected) in [(32, 16, red), (9, 0, green), (48, 16, blue), (16, 16, black)] {
        assert_close(&panorama.get_pixel(x, y).0, &expected, 1e-3);
    }
    // The cube map's last face is -Z in its own, left-handed space.
    let (header, texels) = texture(&dir, "reflection-1.ktx2");
    assert_eq!((header.face_count, header.pixel_width), (6, 16));
    for (face, expected) in [(0, red), (1, black), (2, green), (4, black), (5, blue)] {
        assert_close(&texels[face * 256 + 8 * 16 + 8], &expected, 1e-3);
    }

    bake(&dir, "a.ron --out b --size 16 --spp 1 --reflection-probes 0");
    assert!(
        description(&dir)["reflections"] == Value::Array(Vec::new())
            && !dir.0.path().join("b/reflection-0.exr").exists()
    );
}
