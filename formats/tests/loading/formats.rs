//! Tests of the PLY, STL and FBX importers.

use crate::common::*;
use tandem_kernels::material::Bsdf;

const PLY: &str = "ply\nformat ascii 1.0\ncomment a square\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n\
property uchar red\nproperty uchar green\nproperty uchar blue\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n\
0 0 0 255 0 0\n2 0 0 255 0 0\n2 3 0 0 0 255\n0 3 0 0 0 255\n4 0 1 2 3\n";
const STL: &str = "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 2 0 0\nvertex 2 3 0\nendloop\nendfacet\nendsolid a\n";
const FBX: &str = include_str!("../data/triangle.fbx");

fn binary_ply(is_big_endian: bool) -> Vec<u8> {
    let header = PLY.split_inclusive("end_header\n").next().unwrap();
    let mut bytes =
        header.replace("ascii", if is_big_endian { "binary_big_endian" } else { "binary_little_endian" }).into_bytes();
    let word = |bits: u32| if is_big_endian { bits.to_be_bytes() } else { bits.to_le_bytes() };
    for (x, y, color) in [(0, 0, [255, 0, 0]), (2, 0, [255, 0, 0]), (2, 3, [0, 0, 255]), (0, 3, [0, 0, 255])] {
        bytes.extend([x, y, 0].into_iter().flat_map(|it| word((it as f32).to_bits())).chain(color));
    }
    bytes.extend([4].into_iter().chain((0..4).flat_map(word)));
    bytes
}

/// A binary STL whose header starts with `solid`, like an ASCII one.
fn binary_stl() -> Vec<u8> {
    let numbers = [0, 0, 1, 0, 0, 0, 2, 0, 0, 2, 3, 0].into_iter().flat_map(|it| (it as f32).to_le_bytes());
    format!("{:80}", "solid").bytes().chain(1u32.to_le_bytes()).chain(numbers).chain([0, 0]).collect()
}

#[test]
fn text_and_binary_give_the_same_mesh() {
    let windows = format!("\u{feff}{}", PLY.replace('\n', "\r\n"));
    let [big, little] = [true, false].map(binary_ply);
    for (name, bytes, triangles) in [
        ("a.ply", PLY.as_bytes(), 2),
        ("a.ply", windows.as_bytes(), 2),
        ("a.ply", &big, 2),
        ("a.PLY", &little, 2),
        ("a.stl", STL.as_bytes(), 1),
        ("a.stl", &binary_stl(), 1),
    ] {
        let (mut world, warnings) = load(&[(name, bytes)]).unwrap();
        assert_eq!(
            (world.summary().triangles, world.summary().bounds.max, warnings.len()),
            (triangles, [2.0, 3.0, 0.0], 0)
        );
        let colors = world.commit().meshes[0].colors.iter().map(|color| color.z).collect::<Vec<_>>();
        assert_eq!(colors, [0.0, 0.0, 1.0, 1.0][..if triangles == 2 { 4 } else { 0 }]);
    }
}

#[test]
fn unusual_files_load_with_a_warning() {
    for (name, bytes, warning) in [
        ("a.stl", STL.replace("endsolid a", "").into_bytes(), "no `endsolid`"),
        ("a.stl", [binary_stl(), vec![0; 100]].concat(), "room for 2 more"),
    ] {
        let (world, warnings) = load(&[(name, &bytes)]).unwrap();
        assert_eq!(world.summary().triangles, 1);
        assert_message(&warnings.concat(), name, warning);
    }
}

#[test]
fn an_fbx_comes_in_metres_with_y_up_and_plays() {
    let (mut world, _) = load(&[("a.fbx", FBX.as_bytes())]).unwrap();
    world.set_time(0.5);
    let bounds = world.summary().bounds;
    assert!(
        [bounds.min[1] - 1.0, bounds.max[1] - 4.0, bounds.max[0] - 1.0].iter().all(|gap| gap.abs() < 1e-4),
        "{bounds:?}"
    );
    assert!(world.node_named("sail").is_some());
    assert!(
        world
            .commit()
            .materials
            .iter()
            .any(|it| matches!(it.bsdf, Bsdf::Diffuse(it) if it.color.x == 0.5 && it.color.y == 0.0))
    );
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (name, bytes, location, message) in [
        (
            "a.ply",
            PLY.replace("2 3 0 0", "2 x 0 0").into_bytes(),
            "a.ply:16:",
            "vertex 3 of 4: expected a number, found `x`",
        ),
        ("a.ply", PLY.replace("1 2 3", "1 2 9").into(), "a.ply:18:", "names vertex 9"),
        ("a.ply", PLY.replace("float y", "quad y").into(), "a.ply:6:", "unknown type"),
        ("a.ply", PLY.replace("vertex 4", "vertex 99999999999").into(), "a.ply:18:", "ends too soon"),
        ("a.ply", PLY.replace("face 1", "face 0").replace("vertex 4", "vertex 0").into(), "a.ply:", "no faces"),
        ("a.ply", PLY.replace("element vertex", "elemnt vertex").into(), "a.ply:4:", "unexpected"),
        ("a.ply", binary_ply(false)[..260].into(), "a.ply: ", "ends too soon"),
        ("a.stl", STL.replace("2 0 0", "2 0").into(), "a.stl:5:", "three numbers"),
        ("a.stl", STL.replace("2 0 0", "nan 0 0").into(), "a.stl:7:", "not finite"),
        ("a.stl", binary_stl()[..100].into(), "a.stl: ", "cut short"),
        ("a.fbx", STL.into(), "a.fbx: ", ""),
    ] {
        assert_message(&load(&[(name, &bytes)]).err().unwrap(), location, message);
    }
    let scene = format!("Scene(nodes: [\n(shape: Model(file: {:?}))])", "a.obj");
    assert_message(
        &load(&[("a.ron", scene.as_bytes()), ("a.obj", SQUARE.as_bytes())]).err().unwrap(),
        "a.ron:2:",
        "the others are a `Mesh`",
    );
}

#[test]
fn mutated_files_never_panic() {
    for (name, bytes) in [
        ("a.ply", PLY.into()),
        ("a.ply", binary_ply(true)),
        ("a.stl", STL.into()),
        ("a.stl", binary_stl()),
        ("a.fbx", FBX.into()),
        ("a.fbx", include_bytes!("../data/skinned.fbx").into()),
    ] {
        assert!((5..600).contains(&fuzz(name, bytes, &[])), "{name}");
    }
}
