//! Tests of what scans and surveys bring: map coordinates, point clouds, and colours and textures in PLY and STL.

use crate::common::*;
use nalgebra::Vector3;
use tandem_world::World;
use tandem_world::description::Input;
use tandem_world::math::vec3;

const FAR: [&str; 3] = ["500000.01 100 5400000.1", "500000.11 100 5400000.1", "500000.01 100.1 5400000.2"];

fn ply(header: &str, body: &str) -> String {
    let vertices = "element vertex 3\nproperty double x\nproperty double y\nproperty double z\n";
    format!("ply\nformat ascii 1.0\n{}\nend_header\n{body}\n", header.replace("VERTICES", vertices))
}

fn open(name: &str, text: impl AsRef<[u8]>) -> World {
    let (world, warnings) = load(&[(name, text.as_ref())]).unwrap();
    assert_eq!(warnings, [""; 0]);
    world
}

#[test]
fn vertices_keep_their_map_coordinates() {
    let lines = |keyword: &str| FAR.map(|position| format!("{keyword}{position}\n")).concat();
    for (name, text) in [
        ("a.obj", lines("v ") + "f 1 2 3"),
        ("no return.obj", lines("v ") + "v 0 0 0\nf 1 2 3"),
        ("a.ply", ply("VERTICES element face 1\nproperty list uchar int vertex_indices", &(lines("") + "3 0 1 2"))),
        ("a.stl", format!("solid a\nfacet normal 0 0 0\nouter loop\n{}endloop\nendfacet\nendsolid", lines("vertex "))),
    ] {
        let mut world = open(name, text);
        world.rebase_for_view(world.view([1, 1]));
        let snapshot = world.commit();
        let corner = (snapshot.instances[0].transform.position + snapshot.meshes[0].vertices[2].position).cast()
            + world.origin();
        assert!((corner - Vector3::new(500_000.01, 100.1, 5_400_000.2)).amax() < 1e-6, "{name}: {corner}");
    }
}

#[test]
fn point_clouds_are_drawn_but_have_no_faces() {
    let points = ["0 0 0", "1 0 0", "0 1 0"];
    for (name, text) in [
        ("a.obj", points.map(|point| format!("v {point} 1 0 0\n")).concat()),
        (
            "a.ply",
            ply(
                "VERTICES property uchar red\nproperty uchar green\nproperty uchar blue",
                &points.map(|point| format!("{point} 255 0 0\n")).concat(),
            ),
        ),
    ] {
        let world = open(name, text);
        let summary = world.summary();
        assert_eq!((summary.points, summary.triangles, summary.stored_triangles), (3, 0, 12));
        assert!(world.meshes[0].data().colors.iter().all(|&color| color == vec3(1.0, 0.0, 0.0)));
    }
    assert_message(&load(&[("a.obj", b"v 0 0 0\nvt 0 0\n")]).err().unwrap(), "a.obj", "no faces");
}

const FACES_FIRST: &str = "Made by hand\ncomment once format binary_little_endian\ncomment TextureFile a.png\ncomment TextureFile b.png\n\
element face 2\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\nproperty int texnumber\n\
property uchar red\nproperty uchar green\nproperty uchar blue\nVERTICES";
const TWO_FACES: &str = "3 0 1 2 6 0 0 1 0 0 1 0 255 0 0\n3 2 1 0 6 0.5 0.5 1 0 0 1 1 0 255 0\n0 0 0\n1 0 0\n0 1 0";

#[test]
fn ply_faces_have_their_own_uvs_textures_and_colours() {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(1, 1).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let text = ply(FACES_FIRST, TWO_FACES);
    let (world, warnings) = load(&[("a.ply", text.as_bytes()), ("b.png", png.get_ref())]).unwrap();
    assert_message(&warnings.concat(), "a.ply:5:", "cannot find the texture `a.png`");
    let mesh = world.meshes[0].data();
    let [first, second] = [0, 1].map(|face| mesh.triangles[face]);
    assert_eq!(mesh.colors[first.vertices[0] as usize], vec3(1.0, 0.0, 0.0));
    assert_eq!(mesh.vertices[second.vertices[0] as usize].uv, [0.5; 2]);
    assert_eq!([first, second].map(|face| world.materials[face.material].has_texture(Input::Color)), [false, true]);
    assert!((5..600).contains(&fuzz("a.ply", text, &[])));
}

#[test]
fn stl_facets_have_colours_in_either_convention() {
    let stl = |header: &[u8], color: u16| {
        let numbers = [0, 0, 1, 0, 0, 0, 2, 0, 0, 2, 3, 0].into_iter().flat_map(|it| (it as f32).to_le_bytes());
        let mut bytes = header.to_vec();
        bytes.resize(80, b' ');
        bytes.extend(1u32.to_le_bytes().into_iter().chain(numbers).chain(color.to_le_bytes()));
        open("a.stl", bytes).meshes[0].data().colors.first().copied()
    };
    assert_eq!(stl(b"", 0), None);
    assert_eq!(stl(b"", 0x801f), Some(vec3(0.0, 0.0, 1.0)));
    assert_eq!(stl(b"COLOR=\0\xff\0\xff", 0x001f), Some(vec3(1.0, 0.0, 0.0)));
    assert_eq!(stl(b"COLOR=\0\xff\0\xff", 0x8000), Some(vec3(0.0, 1.0, 0.0)));
}

#[test]
fn an_obj_may_have_decimal_commas_in_its_colours_and_end_with_a_nul() {
    let world = open("a.obj", "v 0 0 0 1,0 0,0 0,0\nv 1 0 0 1 0 0\nv 0 1 0 1 0 0\nf 1 2 3\r\n\0\r\n");
    assert_eq!(world.meshes[0].data().colors[0], vec3(1.0, 0.0, 0.0));
}

#[test]
fn a_scene_can_subdivide_a_quad_by_either_scheme() {
    for scheme in ["", "catmull_clark: true"] {
        let scene = format!(r#"Scene(nodes: [(shape: Mesh(file: "a.obj", subdivide: 1, {scheme}))])"#);
        let (world, _) =
            load(&[("a.ron", scene.as_bytes()), ("a.obj", format!("{SQUARE}f 1 2 3 4").as_bytes())]).unwrap();
        let mesh = world.meshes[0].data();
        assert_eq!(mesh.triangles.len(), 8);
        // Loop's scheme sees the quad's diagonal, so the centre has six triangles around it.
        let is_centre = |&vertex: &u32| mesh.vertices[vertex as usize].position == vec3(0.5, 0.5, 0.0);
        let at_centre = mesh.triangles.iter().filter(|triangle| triangle.vertices.iter().any(is_centre)).count();
        assert_eq!(at_centre, if scheme.is_empty() { 6 } else { 8 });
    }
}

#[test]
fn ply_colours_are_scaled_by_their_real_range() {
    for (kind, names, red) in [
        ("float", ["red", "green", "blue"], "255 0 0"),
        ("float", ["red", "green", "blue"], "1,0 0 0"),
        ("ushort", ["red", "green", "blue"], "255 0 0"),
        ("ushort", ["red", "green", "blue"], "65535 0 0"),
        ("float", ["f_dc_0", "f_dc_1", "f_dc_2"], "1.8 -1.8 -1.8"),
    ] {
        let properties = names.map(|name| format!("property {kind} {name}\n")).concat();
        let body = ["0 0 0", "1 0 0", "0 1 0"].map(|point| format!("{point} {red}\n")).concat();
        let mut world = open("a.ply", ply(&format!("VERTICES {properties}made by a scanner"), &body));
        assert!((world.commit().meshes[0].colors[0] - vec3(1.0, 0.0, 0.0)).amax() < 1e-4, "{kind} {red}");
    }
}

#[test]
fn outliers_and_unused_vertices_are_not_framed() {
    let cloud = String::from_iter((0..400).map(|index| format!("v {} {} 1\n", index % 20, index / 20))) + "v 3000 0 0";
    let header = "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n\
        element face 1\nproperty list uchar int vertex_indices";
    for (name, text) in [("a.obj", cloud), ("a.ply", ply(header, "0 0 0\n19 0 0\n0 19 0\n3000 0 0\n3 0 1 2"))] {
        assert!((19.0..22.0).contains(&open(name, text).framing_bounds().max[0]), "{name}");
    }
}

#[test]
fn points_beside_faces_give_a_warning() {
    let (_, warnings) = load(&[("a.obj", format!("{SQUARE}p 4\nf 1 2 3").as_bytes())]).unwrap();
    assert_message(&warnings[0], "a.obj:5: ", "points");
}
