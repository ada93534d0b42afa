//! Tests of the OBJ and MTL importer, including the quirks of real exporters.

use crate::common::*;
use std::io::Cursor;
use std::sync::Arc;
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material};
use tandem_kernels::math::{Vec3, splat, vec3};
use tandem_tiles::Snapshot;

fn model(text: &str) -> (Arc<Snapshot>, Vec<String>) {
    let (mut world, warnings) = load(&[("a.obj", text.as_bytes())]).unwrap();
    (world.commit(), warnings)
}

/// Each triangle's edge cross product: its normal times twice its area.
fn area_vectors(snapshot: &Snapshot) -> Vec<Vec3> {
    let mesh = &snapshot.meshes[0];
    let area = |[a, b, c]: [Vec3; 3]| (b - a).cross(&(c - a));
    mesh.triangles
        .iter()
        .map(|triangle| area(triangle.vertices.map(|index| mesh.vertices[index as usize].position)))
        .collect()
}

fn material_of(snapshot: &Snapshot, triangle: usize) -> Material {
    snapshot.materials[snapshot.meshes[0].triangles[triangle].material as usize]
}

fn with_library(name: &str, library: &str, others: &[(&str, &[u8])]) -> Result<(Arc<Snapshot>, Vec<String>), String> {
    let text = format!("mtllib My Library.mtl\n{SQUARE}vt 0 0\nvt 1 0\nvt 1 1\nusemtl {name}\nf 1/1 2/2 3/3\n");
    let files = [&[("a.obj", text.as_bytes()), ("my library.MTL", library.as_bytes())], others].concat();
    load(&files).map(|(mut world, warnings)| (world.commit(), warnings))
}

fn png(pixel: image::DynamicImage) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    pixel.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[test]
fn equivalent_syntax_gives_the_same_mesh() {
    let expected = model(&format!("{SQUARE}f 1 2 3 4")).0;
    for text in [
        format!("{SQUARE}f -4 -3 -2 -1"),
        format!("f 1 2 3 4\n{SQUARE}"),
        format!("{SQUARE}f 1 2 \\\n  3 \\ \n4 # C:\\models\\"),
        format!("# C:\\models\\\n{SQUARE}g\no a b\ns off\nlod 3\nvp 1\nF\t1/ 2// 3 4"),
        format!("{SQUARE}vt 0.5 0.5\nvn 1 0 0\nf 1/1 2//1 3 4/1/1"),
        "v 0 0 0 1\nv +1. .0 0e0\nv 1E+0 1 0\nv 0 10e-1 0\nf 1 2 3 4\u{1a}".into(),
    ] {
        let (found, warnings) = model(&text);
        assert_eq!(warnings, [""; 0], "{text}");
        assert_eq!(
            (&found.meshes[0].vertices, &found.meshes[0].triangles),
            (&expected.meshes[0].vertices, &expected.meshes[0].triangles),
            "{text}"
        );
    }
}

#[test]
fn a_face_without_its_position_is_an_error() {
    for (text, line, message) in [
        ("f 1 2 5", 5, "corner `5` names no vertex: the file has 4"),
        ("f 1 2 0", 5, "corner `0`"),
        ("f 1 2 -5", 5, "corner `-5`"),
        ("f 1 2 x/1", 5, "corner `x/1`"),
        ("v 1 nan 0\n\nf 1 2 5", 5, "the face on line 7"),
        ("v 1 1e99 0\nf 1 2 5", 5, "`1 1e99 0`"),
        ("vv 1 1 0\nf 1 2 3", 5, "`vv`; is it a misspelt"),
        ("f1 2 3", 5, "`f1`"),
        ("v 0 0 0 v 5 5 5\nf 1 2 3", 5, "line break"),
        ("v 1 1\nf 1 2 5", 5, "not three finite numbers"),
        ("v 0,5 1 0\nf 1 2 5", 5, "`0,5 1 0`"),
        (&format!("f{}", " 1 2 3".repeat(6000)), 5, "past the limit of 16384 corners"),
        ("\0\x01 binary", 5, "not text"),
    ] {
        assert_message(
            &load(&[("a.obj", format!("{SQUARE}{text}").as_bytes())]).err().expect(text),
            &format!("a.obj:{line}: "),
            message,
        );
    }
    assert_message(&load(&[("a.obj", format!("{SQUARE}l 1 2").as_bytes())]).err().unwrap(), "a.obj: ", "no faces");
    assert_eq!(model(&format!("{SQUARE}l 1 2\nf 1 2 3")).1, ["a.obj:5: a line, which is not drawn"]);
}

#[test]
fn recoverable_errors_give_one_warning_and_a_default() {
    for (text, line, message) in [
        ("v 1 nan 0\nv x\nf 1 2 3", 5, "no face uses (and 1 more"),
        ("vn -1.#IND00 0 0\nf 1//1 2//1 3//1", 5, "a normal that is zero or not finite"),
        ("vn 0 0 0\nf 1//1 2//1 3//1", 5, "a normal that is zero"),
        ("vt inf 0\nf 1/1 2/1 3/1", 5, "a UV that is not finite"),
        ("f 1//7 2//7 3//7", 5, "a normal that does not exist"),
        ("f 1/0 2/0 3/0", 5, "a UV that does not exist"),
        ("f 1 2 3\nf 1 1 2", 6, "no area"),
        ("f 1 2\nf 1 2 3", 5, "fewer than three corners"),
        ("cstype bezier\nf 1 2 3", 5, "free-form"),
        ("vertex 1 2 3\nf 1 2 3", 5, "unknown statement, skipped: `vertex`"),
        ("mtllib gone.mtl\nusemtl a\nf 1 2 3", 5, "cannot find the material library `gone.mtl`"),
        ("usemtl a\nf 1 2 3", 5, "no MTL defines the material `a`"),
    ] {
        let (snapshot, warnings) = model(&format!("{SQUARE}{text}"));
        assert_eq!((warnings.len(), area_vectors(&snapshot)), (1, vec![Vec3::z()]), "{warnings:?}");
        assert_message(&warnings[0], &format!("a.obj:{line}: "), message);
        assert!(snapshot.meshes[0].vertices.iter().all(|vertex| vertex.normal == splat(0.0) && vertex.uv == [0.0; 2]));
    }
}

#[test]
fn random_concave_polygons_keep_their_area_and_winding() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..100 {
        let count = rng.usize(4..60);
        let axis = rng.usize(..3);
        let winding = if rng.bool() { 1.0 } else { -1.0 };
        let corner = |index: usize| {
            let (sin, cos) = (winding * std::f32::consts::TAU * index as f32 / count as f32).sin_cos();
            Vec3::from_fn(|i, _| [0.0, cos, sin][(i + 3 - axis) % 3]) * (0.1 + rng.f32())
        };
        let corners: Vec<_> = (0..count).map(corner).collect();
        let expected: f32 = (0..count).map(|i| corners[i].cross(&corners[(i + 1) % count])[axis]).sum();
        let vertices: String = corners.iter().map(|v| format!("v {} {} {}\n", v.x, v.y, v.z)).collect();
        let area_vectors =
            area_vectors(&model(&format!("{vertices}f{}", (1..=count).map(|i| format!(" {i}")).collect::<String>())).0);
        assert!(area_vectors.len() == count - 2 && area_vectors.iter().all(|area| area[axis] * winding > 0.0));
        assert!((area_vectors.iter().sum::<Vec3>()[axis] / expected - 1.0).abs() < 1e-4);
    }
}

#[test]
fn normals_are_smooth_only_within_a_group() {
    let normal_at_the_fold = |first: &str, second: &str| {
        model(&format!("{SQUARE}v 0 0 -1\nv 0 1 -1\ns {first}\nf 1 2 3 4\ns {second}\nf 1 4 6 5")).0.meshes[0].vertices
            [0]
        .normal
    };
    assert!((normal_at_the_fold("on", "on") - vec3(-1.0, 0.0, 1.0).normalize()).norm() < 1e-6);
    assert_eq!(normal_at_the_fold("1", "2"), Vec3::z());
    assert_eq!(normal_at_the_fold("off", "0"), splat(0.0));
}

#[test]
fn vertex_colours_show_where_there_is_no_material() {
    for white in [1, 255] {
        let (snapshot, _) = model(&format!("v 0 0 0 {white} 0 0\nv 1 0 0\nv 0 1 0 0 0 {white}\nf 1 2 3"));
        assert_eq!(*snapshot.meshes[0].colors, [Vec3::x(), splat(0.8), Vec3::z()]);
        assert!(material_of(&snapshot, 0).has_flag(Material::VERTEX_COLORS));
    }
}

#[test]
fn mtl_entries() {
    let diffuse = |grey| Bsdf::Diffuse(Diffuse { color: splat(grey) });
    let library = "newmtl Material #25\nKd 0.25\nKm 1\nrefl -type sphere x.png\nnewmtl Material #26 # glows\nKD .5 .5 .5\nKe 1 2 3\n\
        newmtl emm3\nKd 0.5 0.5 0.5\nKe 0 0 0\nnewmtl veil\nd 0.25\nnewmtl solid\nd 0\nnewmtl unused\nKd nonsense\n\
        newmtl mirror\nKd 0 0 0\nKs 1 1 1\nillum 5\nnewmtl glass\nNi 1.4\nillum 7";
    let material = |name| material_of(&with_library(name, library, &[]).unwrap().0, 0);
    assert_eq!(material("Material  #25"), Material::new(diffuse(0.25)));
    assert_eq!(material("Material #26"), Material { emission: vec3(1.0, 2.0, 3.0), ..Material::new(diffuse(0.5)) });
    assert_eq!(material("emm3"), Material { emission: splat(5.0), ..Material::new(Bsdf::Black) });
    assert_eq!((material("veil").opacity, material("solid").opacity), (0.25, 1.0));
    assert!(matches!((material("mirror").bsdf, material("glass").bsdf), (Bsdf::Mirror(_), Bsdf::Glass(_))));
    assert_message(&with_library("unused", library, &[]).err().unwrap(), "my library.MTL:16: ", "`nonsense`");
}

#[test]
fn suspicious_mtl_statements_give_a_warning() {
    for (statement, message) in
        [("Kdd 1 0 0", "`Kdd`"), ("Ke", "no value"), ("Kd xyz 1 1 1", "not RGB"), ("Kd 255 128 0", "from 0 to 1")]
    {
        let (_, warnings) = with_library("a", &format!("newmtl a\n{statement}"), &[]).unwrap();
        assert_message(&warnings.concat(), "my library.MTL:2: ", message);
    }
}

#[test]
fn textures_are_found_wherever_the_exporter_had_them() {
    let red = png(image::RgbImage::from_pixel(1, 1, [200, 0, 0].into()).into());
    for name in [
        r"textures\old wall.png",
        r"C:\Users\me\Project\Textures\Old Wall.PNG",
        "/home/me/old wall.png",
        "\"old wall.png\" # ok",
    ] {
        let library = format!("newmtl a\nKd 0 0 0\nmap_Kd -bm 2 -s 2 3 -clamp off -o 0.5 {name}");
        let (snapshot, warnings) = with_library("a", &library, &[("textures/old wall.png", &red)]).unwrap();
        let map = material_of(&snapshot, 0).map(Input::Color);
        assert_eq!((warnings, map.scale, map.offset), (vec![], [2.0, 3.0], [0.5, 0.0]));
        assert_eq!(*snapshot.textures[map.texture as usize].words, [0xff00_00c8]);
        assert_eq!(material_of(&snapshot, 0).bsdf, Bsdf::Diffuse(Diffuse { color: splat(1.0) }));
    }
}

#[test]
fn opacity_is_the_alpha_channel_or_else_the_grey_level() {
    let with_alpha = png(image::RgbaImage::from_pixel(1, 1, [9, 9, 9, 70].into()).into());
    let without = png(image::RgbImage::from_pixel(1, 1, [70; 3].into()).into());
    let mut zeroed_alpha = vec![0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 32, 8];
    zeroed_alpha.extend([70, 70, 70, 0]);
    for mask in [with_alpha, without, zeroed_alpha] {
        let (snapshot, _) = with_library("a", "newmtl a\nmap_d mask.tga", &[("mask.tga", &mask)]).unwrap();
        assert_eq!(*snapshot.textures[material_of(&snapshot, 0).opacity_map.texture as usize].words, [70]);
    }
}

#[test]
fn mutated_models_never_panic() {
    let text = format!(
        "mtllib a.mtl\n{SQUARE}v 0.2 0.2 0 1 0 0\nvt 0 1\nvn 0 0 1\nusemtl a\ns 1\nf 1/1/1 2/1/1 3/1/1\nf -1 -2 -3 -4 -5\n"
    );
    let library = "newmtl a\nKd 0.5 0.5 0.5\nKe 1 1 1\nd 0.5\nillum 7\nNi 1.5\nmap_Kd -s 1 1 1 -o 0 0 a.png\n";
    assert!((50..550).contains(&fuzz("a.obj", &text, &[("a.mtl", library.as_bytes())])));
    assert!((50..550).contains(&fuzz("a.mtl", library, &[("a.obj", text.as_bytes())])));
}
