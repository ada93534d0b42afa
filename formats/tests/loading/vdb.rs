//! Tests of OpenVDB files and their sequences.

use crate::common::*;
use tandem_world::World;

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn words(numbers: &[i32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// A file with one grid, whose root has `tiles` at these corners and one active voxel at the origin.
fn file(value: f32, tiles: &[[i32; 3]]) -> Vec<u8> {
    const ACTIVE_MASK: i32 = 2;
    let mask = |bits: usize, has_first: bool| [vec![u8::from(has_first)], vec![0; bits / 8 - 1]].concat();
    let node = |bits| [mask(bits, true), mask(bits, false), vec![0]].concat();
    let bound = |name: &str| [counted(name.as_bytes()), counted(b"vec3i"), counted(&[0; 12])].concat();
    let tile = |corner: &[i32; 3]| [words(corner), value.to_le_bytes().into(), vec![1]].concat();
    let grid = [
        words(&[ACTIVE_MASK, 2]),
        bound("file_bbox_min"),
        bound("file_bbox_max"),
        counted(b"UniformScaleMap"),
        1f64.to_le_bytes().repeat(15),
        words(&[1, 0, tiles.len() as i32, 1]),
        tiles.iter().flat_map(tile).collect(),
        words(&[0; 3]),
        node(32 * 32 * 32),
        node(16 * 16 * 16),
        mask(512, true).repeat(2),
        vec![0],
        value.to_le_bytes().into(),
    ]
    .concat();
    let start = [
        words(&[0x5644_4220, 0, 224, 10, 0]),
        vec![1; 37],
        words(&[0, 1]),
        counted(b"density"),
        counted(b"Tree_float_5_4_3"),
        counted(b""),
    ]
    .concat();
    let first = start.len() as u64 + 24;
    [start, [first, 0, first + grid.len() as u64].map(u64::to_le_bytes).concat(), grid].concat()
}

fn scene(texture: &str) -> String {
    format!(
        r#"Scene(sky: Uniform(color: (1, 1, 1)), textures: {{"grid": {texture}}},
        materials: {{"smoke": Volume(absorption: (1, 1, 1), density_texture: "grid")}},
        nodes: [(shape: Sphere(), material: "smoke")])"#
    )
}

fn open(texture: &str, bytes: &[u8]) -> Result<World, String> {
    load(&[("a.ron", scene(texture).as_bytes()), ("a.vdb", bytes)]).map(|(world, _)| world)
}

const PLAIN: &str = r#"Grid(file: "a.vdb")"#;

#[test]
fn broken_and_vast_grids_are_refused() {
    let valid = file(0.5, &[]);
    assert_eq!(open(PLAIN, &valid).unwrap().commit().volumes[0].density.max, 0.5);
    for (texture, bytes, cause) in [
        (PLAIN, &valid[..valid.len() - 1], "ends too soon"),
        (PLAIN, b"v 0 0 0", "not an OpenVDB file"),
        (PLAIN, &file(f32::NAN, &[]), "a voxel is NaN"),
        (PLAIN, &file(1.0, &[[4096, 0, 0]]), "past the limit"),
        (r#"Grid(file: "a.vdb", name: "flame")"#, &valid, "it has `density`"),
    ] {
        assert_message(&open(texture, bytes).err().unwrap(), "a.vdb: ", cause);
    }
}

#[test]
fn mutated_grids_cause_no_panic() {
    let valid = file(0.5, &[]);
    let mut rng = fastrand::Rng::with_seed(19);
    let mut loaded = 0;
    for round in 0..200 {
        let mut bytes = valid.clone();
        // Most of the file is masks, so half of the rounds aim at its headers.
        let range = if round % 2 == 0 { 360 } else { bytes.len() };
        bytes[rng.usize(..range)] = rng.u8(..);
        loaded += open(PLAIN, &bytes).map(|mut world| world.commit()).iter().count();
    }
    assert!((20..200).contains(&loaded), "{loaded}");
}

#[test]
fn a_sequence_follows_the_time_and_reports_a_broken_frame() {
    let folder = tempfile::tempdir().unwrap();
    for (number, value) in [(8, 0.25), (9, 0.5), (10, f32::NAN)] {
        std::fs::write(folder.path().join(format!("a_{number:02}.vdb")), file(value, &[])).unwrap();
    }
    let path = folder.path().join("a.ron");
    std::fs::write(&path, scene(r#"Grid(file: "a_##.vdb", fps: 2)"#)).unwrap();
    let mut world = tandem_formats::load(&path, &Default::default(), &mut Vec::new()).unwrap();
    assert_eq!(world.duration(), 1.0);
    for (time, expected) in [(0.4, 0.25), (0.5, 0.5), (-1.0, 0.25)] {
        world.set_time(time);
        assert_eq!((world.commit().volumes[0].density.max, world.check_grid_frames()), (expected, Ok(())));
    }
    world.set_time(5.0);
    assert!(world.check_grid_frames().unwrap_err().contains("a_10.vdb"));
}
