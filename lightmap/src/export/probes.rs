//! Encodes the probes in the forms that engines take. `docs/lightmaps.md` describes them.

use super::{Format, images, ktx};
use crate::probes::{Panorama, Probes};
use serde_json::{Value, json};
use std::io;
use tandem_kernels::math::{Rgb, Vec3, vec3};

pub const PROBES_FILE: &str = "probes.json";
const GRID_FILES: [&str; 2] = ["irradiance.exr", "irradiance.ktx2"];
/// Marks a [`PROBES_FILE`] as a bake's.
const GENERATOR: &str = "tandem bake";

/// The names of a reflection probe's panorama and cube map.
pub fn reflection_names(probe: u32) -> [String; 2] {
    ["exr", "ktx2"].map(|extension| format!("reflection-{probe}.{extension}"))
}

/// The files of a grid and this many reflection probes.
pub fn names(reflections: u32) -> impl Iterator<Item = String> {
    let fixed = [PROBES_FILE].into_iter().chain(GRID_FILES).map(String::from);
    fixed.chain((0..reflections).flat_map(reflection_names))
}

/// The number of reflection probes in a [`PROBES_FILE`]. `None` unless a bake wrote it.
pub fn count_reflections(bytes: &[u8]) -> Option<u32> {
    let root: Value = serde_json::from_slice(bytes).ok()?;
    (root["generator"] == GENERATOR).then_some(root["reflections"].as_array()?.len() as u32)
}

/// The contents of the files, in the order of [`names`].
pub fn encode(probes: &Probes) -> Vec<io::Result<Vec<u8>>> {
    let (size @ [width, height, depth], cubes) = ambient_cubes(probes);
    let mut files = vec![
        Ok(description(probes).to_string().into()),
        images::encode_radiance([width, height * depth], Format::Exr, |index| cubes[index]),
        ktx::encode(ktx::Shape::Volume(size), &cubes),
    ];
    for panorama in &probes.reflections {
        let face_width = panorama.size[0] / 4;
        files.push(images::encode_radiance(panorama.size, Format::Exr, |index| panorama.pixels[index]));
        files.push(ktx::encode(ktx::Shape::Cube(face_width), &cube_faces(panorama, face_width)));
    }
    files
}

/// The grid as a 3D texture in Bevy's layout: X, Y and Z faces in turn along its depth, with the positive ones in the
/// first half of its rows.
fn ambient_cubes(probes: &Probes) -> ([u32; 3], Vec<Rgb>) {
    let grid = &probes.layout.grid;
    let [width, height, depth] = grid.counts;
    let mut texels = Vec::new();
    for slice in 0..3 * depth {
        for row in 0..2 * height {
            for x in 0..width {
                let probe = &probes.irradiance[grid.index([x, row % height, slice % depth])];
                texels.push(probe.along_axis(slice / depth, row >= height));
            }
        }
    }
    ([width, 2 * height, 3 * depth].map(|side| side as u32), texels)
}

/// Resamples a panorama as a cube map. Cube maps are left-handed, so it is looked up with Z negated, as Bevy does.
fn cube_faces(panorama: &Panorama, width: u32) -> Vec<Rgb> {
    let radiance = |face: u32, x: f32, y: f32| {
        let [s, t] = [x, y].map(|coordinate| 2.0 * coordinate / width as f32 - 1.0);
        let direction = match face {
            0 => vec3(1.0, -t, -s),
            1 => vec3(-1.0, -t, s),
            2 => vec3(s, 1.0, t),
            3 => vec3(s, -1.0, -t),
            4 => vec3(s, -t, 1.0),
            _ => vec3(-s, -t, -1.0),
        };
        panorama.radiance(vec3(direction.x, direction.y, -direction.z).normalize())
    };
    let texel = |index: u32| {
        let [x, y] = [index % width, index / width % width].map(|coordinate| coordinate as f32);
        // Several points, so that a small, bright light keeps its power.
        let points = [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]];
        points.iter().map(|[dx, dy]| radiance(index / (width * width), x + dx, y + dy)).sum::<Rgb>() / 4.0
    };
    (0..6 * width * width).map(texel).collect()
}

/// Numbers with the digits of an `f32`, and not the twice as many that widening it would give.
fn numbers<'a>(values: impl IntoIterator<Item = &'a f32>) -> Vec<f64> {
    values.into_iter().map(|value| value.to_string().parse().unwrap_or_default()).collect()
}

fn description(probes: &Probes) -> Value {
    let grid = &probes.layout.grid;
    let harmonics =
        probes.irradiance.iter().map(|probe| numbers(probe.spherical_harmonics().iter().flat_map(Vec3::iter)));
    let reflections = (0..).zip(&probes.layout.reflections.sites).map(|(index, site)| {
        let [panorama, cube_map] = reflection_names(index);
        json!({"position": numbers(&site.position), "panorama": panorama, "cube_map": cube_map})
    });
    json!({
        "generator": GENERATOR,
        "version": 1,
        "grid": {
            "min": numbers(&grid.min),
            "size": numbers(&grid.size),
            "counts": grid.counts,
            "spherical_harmonics": Vec::from_iter(harmonics),
        },
        "reflections": Vec::from_iter(reflections),
    })
}
