//! `--set`, `--vary`, `--studio` and `--turntable`.

use crate::common::{TestDir, mean};

const MODEL: &[u8] = b"mtllib a.mtl\nv 2 1 0\nv 6 1 0\nv 6 2 0\nv 2 2 0.5\nusemtl Material.001\nf 1 2 3 4\n";
const MTL: &[u8] = b"newmtl Material.001\nKd 0.5 0.1 0.1\n";
const SCENE: &str = r#"Scene(
    camera: (position: (4, 1.5, 9), look_at: (4, 1.5, 0), focal_length: 50),
    render: (size: (16, 12), spp: 2),
    sky: Uniform(color: (1, 1, 1)),
    nodes: [(name: "group", children: [(name: "card", shape: Mesh(file: "a.obj"))])],
)"#;

fn folder_with(scene: &str) -> TestDir {
    TestDir::with(&[("a.obj", MODEL), ("a.mtl", MTL), ("a.ron", SCENE.as_bytes()), ("b.ron", scene.as_bytes())])
}

#[test]
fn a_flag_gives_the_picture_of_the_edited_file() {
    for (flag, old, new) in [
        ("camera.fov=70", "focal_length: 50", "fov: 70"),
        ("camera.position.0=5", "(4, 1.5, 9)", "(5, 1.5, 9)"),
        ("sky.color=#ff8000", "(1, 1, 1)", "(1, 0.2158605, 0)"),
        ("nodes.card.position=0,0.5,0", "name: \"card\"", "position: (0, 0.5, 0)"),
        ("nodes.0.children.a.visible=false", "name: \"card\"", "visible: false"),
        (
            "materials.Material.001.color=#00f",
            "sky:",
            r##"materials: {"Material.001": Adjusted(color: "#0000ff")}, sky:"##,
        ),
        (
            "lights.0=Sun(direction:(0,0,-1),irradiance:(3,3,3))",
            "sky:",
            "lights: [Sun(direction: (0, 0, -1), irradiance: (3, 3, 3))], sky:",
        ),
    ] {
        let dir = folder_with(&SCENE.replace(old, new));
        let [with_flag, edited, original] =
            [&format!("a.ron --set {flag}"), "b.ron", "a.ron"].map(|flags| dir.render(flags));
        let is_close = with_flag.as_flattened().iter().zip(edited.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-5);
        assert!(is_close && with_flag != original, "{flag}");
    }
}

#[test]
fn an_error_names_the_flag_or_the_line_of_the_users_file() {
    let dir = folder_with(&SCENE.replace("a.obj", "gone.obj"));
    for (flags, expected) in [
        ("a.ron --set camera.fov=200", "a.ron: camera.fov=200: expected a field of view"),
        ("a.ron --set camera.fvo=20", "a.ron: camera.fvo=20: "),
        ("a.ron --set nodes.cart.visible=false", "did you mean"),
        ("a.ron --set nodes.7.visible=false", "there is no item 7"),
        ("a.obj --set materials.Materail.001.color=#f00", "did you mean"),
        ("a.ron --set sky.color=#ff80", "expected a hex colour"),
        ("a.ron --set camera.fov=1),sky:(", "expected one value"),
        ("a.obj --set film.exposure=bright", "a.obj: film.exposure=bright: "),
        ("b.ron --set nodes.1=(shape:Plane) --set materials.x=Diffuse()", "cannot find the mesh"),
        ("b.ron --set materials.x=Diffuse()", "b.ron:5: cannot find the mesh"),
        ("a.ron --camera side --set camera.fov=20", "set that in `bookmarks`"),
        ("a.ron --vary camera.fov=20;(20)", "--vary"),
    ] {
        let (status, message) = dir.run(&format!("{flags} --screenshot out.png"));
        assert!(status == 1 && message.contains(expected), "{flags}: {message}");
    }
    assert_eq!(dir.run("a.ron --set camera.fov --screenshot out.png").0, 2);
    assert!(dir.run("a.ron --screenshot out.gif").1.contains("nothing in the scene moves"));
}

#[test]
fn twenty_variations_read_the_model_and_build_its_bvh_once() {
    let dir = folder_with("");
    let colors = Vec::from_iter((0..20).map(|number| format!("#{:02x}4080", 12 * number)));
    let flags = "a.obj --studio --size 16x12 --spp 2";
    let vary = format!("--vary materials.Material.001.color={}", colors.join(";"));
    let (status, message) = dir.run(&format!("{flags} {vary} --device cpu --stats s.json --screenshot {{}}.pfm"));
    assert_eq!(status, 0, "{message}");
    let stats: serde_json::Value = serde_json::from_slice(&dir.read("s.json")).unwrap();
    assert_eq!([&stats["files_read"], &stats["bvh_builds"]], [1, 1]);
    for color in [&colors[0], &colors[19]] {
        let alone = dir.render(&format!("{flags} --set materials.Material.001.color={color}"));
        assert!(dir.read_pfm(&format!("{}.pfm", &color[1..])) == alone);
    }
}

#[test]
fn a_studio_has_no_horizon_and_a_shadow_under_the_subject() {
    let dir =
        TestDir::with(&[("a.ron", b"Scene(nodes: [(shape: Box(size: (0.02, 0.02, 0.02)), position: (5, 3, 0))])")]);
    let camera = "--set camera=(position:(5,3,0.1),look_at:(5,3,0),fov:10,shift:(4,0)) --size 4x64 --spp 16";
    for set_up in ["soft", "white", "three-point", "dark", "top", "soft --set materials.studio.color=#c04020"] {
        let picture = dir.render(&format!("a.ron {camera} --studio={set_up}"));
        let [ground, background] = [mean(&picture[4 * 31..4 * 32]), mean(&picture[4 * 32..])];
        assert!((ground / background - 1.0).abs() < 0.03, "{set_up}: {ground} {background}");
    }
    let mut scene = tandem::Loader::new().studio(tandem::Studio::Soft).load(dir.0.path().join("a.ron")).unwrap();
    let still = tandem::Still::new(tandem::Frame::new([64, 36]).samples(16).transparent(true));
    let picture = still.render(&mut scene, tandem::Options::new().device(tandem::Device::Cpu)).unwrap();
    let alpha = picture.alpha().unwrap();
    assert!(alpha[0] < 0.02 && alpha.iter().filter(|alpha| (0.2..0.8).contains(*alpha)).count() > 60);
}

#[test]
fn a_turntable_keeps_its_subject_in_the_frame_and_comes_round() {
    let dir = folder_with("");
    let flags = "a.obj --turntable 2 --fps 4 --size 24x24 --spp 4 --bounces 0 --background 1 --device cpu";
    assert_eq!(dir.run(&format!("{flags} --screenshot #.pfm")).0, 0);
    assert!(dir.0.path().join("7.pfm").exists() && !dir.0.path().join("8.pfm").exists());
    let frames = Vec::from_iter((0..8).map(|number| dir.read_pfm(&format!("{number}.pfm"))));
    for frame in &frames {
        let is_on_border =
            |index: &usize| [index % 24, index / 24].iter().any(|coordinate| [0, 23].contains(coordinate));
        assert!((0..24 * 24).filter(is_on_border).all(|index| frame[index][0] > 0.99) && mean(frame) < 0.999);
    }
    assert_eq!(dir.run(&format!("{flags} --frames 8 --screenshot #.pfm")).0, 0);
    assert!(
        (mean(&dir.read_pfm("8.pfm")) - mean(&frames[0])).abs() < 0.005
            && (mean(&frames[2]) - mean(&frames[0])).abs() > 0.01
    );
}

#[test]
fn an_adjustment_drops_or_replaces_one_map_and_a_copy_keeps_the_maps() {
    let png = |color: [u8; 3]| {
        let mut bytes = std::io::Cursor::new(Vec::new());
        image::RgbImage::from_pixel(2, 2, color.into()).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
        bytes.into_inner()
    };
    let quad = b"mtllib a.mtl\nv -9 -9 0\nv 9 -9 0\nv 0 9 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl leather\nf 1/1 2/2 3/3\n";
    let mtl = b"newmtl leather\nKd 0.5 0.5 0.5\nmap_Kd red.png\nKe 0.25 0.25 0.25\nmap_Ke green.png\n";
    let scene = b"Scene(camera: (position: (0, 0, 1), look_at: (0, 0, 0)), sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Mesh(file: \"a.obj\"))])";
    let [red, green, blue] = [[255, 0, 0], [0, 255, 0], [0, 0, 255]].map(png);
    let dir = TestDir::with(&[
        ("a.obj", quad),
        ("a.mtl", mtl),
        ("a.ron", scene),
        ("red.png", &red),
        ("green.png", &green),
        ("blue.png", &blue),
    ]);
    for (flags, expected) in [
        ("materials.leather.color=1,1,1", [1.0, 0.25, 0.0]),
        ("materials.leather.color=1,1,1 --set materials.leather.texture=None", [1.0, 1.25, 1.0]),
        ("materials.leather.texture=blue.png", [0.0, 0.25, 1.0]),
        ("materials.own.from=leather --set materials.own.color=1,1,1 --set nodes.0.material=own", [1.0, 0.25, 0.0]),
    ] {
        let pixel = dir.render(&format!("a.ron --size 1x1 --spp 64 --set {flags}"))[0];
        assert!(
            pixel.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.03),
            "{flags}: {pixel:?}"
        );
    }
}

#[test]
fn a_second_studio_replaces_the_first_and_the_floor_but_nothing_else() {
    let scene = |nodes: &str| {
        format!(
            r#"Scene(camera: (position: (0, 2, 7), look_at: (0, 0, 0)), render: (size: (24, 16), spp: 2),
            materials: {{"green": Diffuse(color: (0, 1, 0))}}, nodes: [{nodes}])"#
        )
    };
    let render = |nodes: &str| TestDir::with(&[("a.ron", scene(nodes).as_bytes())]).render("a.ron --studio");
    let expected = mean(&render("(shape: Sphere())"));
    for nodes in [
        r#"(name: "studio", shape: Sphere())"#,
        r#"(shape: Sphere()), (shape: Plane, material: "green")"#,
        r#"(name: "studio", shape: Plane, children: [(shape: Sphere())])"#,
        r#"(shape: Sphere()), (children: [(name: "studio", shape: Plane,
            lights: [Point(name: "key", position: (0, 3, 3), intensity: (99, 99, 99))])])"#,
    ] {
        assert!((mean(&render(nodes)) / expected - 1.0).abs() < 1e-4, "{nodes}");
    }
    let dir = folder_with(r#"Scene(materials: {"studio": Mirror()}, nodes: [(shape: Sphere(), material: "studio")])"#);
    assert!(dir.run("b.ron --studio --screenshot a.png").1.contains("rename that first"));
}

#[test]
fn a_turntable_takes_in_new_nodes_and_fits_a_bookmark() {
    let view = "(position: (0, 0, 9), look_at: (0, 0, 0), fov: 40)";
    let bar = "(shape: Box(size: (6, 1, 1)))";
    let render = |cameras: &str, nodes: &str, flags: &str| {
        let scene = format!("Scene({cameras}, sky: Uniform(color: (1, 1, 1)), nodes: [{nodes}])");
        let dir = folder_with(&scene);
        let flags = format!("b.ron --turntable 2 --size 16x16 --spp 4 --bounces 0 --device cpu {flags}");
        assert_eq!(dir.run(&format!("{flags} --frames 6 --screenshot #.pfm")).0, 0);
        dir.read_pfm("6.pfm")
    };
    let camera = format!("camera: {view}");
    let expected = render(&camera, bar, "");
    let earlier = r#"(name: "turntable", animation: (keys: [(time: 0, rotation: (0, 0, 0))]))"#;
    assert!(render(&camera, &format!("{earlier}, {bar}"), "") == expected);
    assert!(render(&camera, &format!(r#"(name: "turntable"), {bar}"#), "") == expected);
    assert!(render(&format!(r#"bookmarks: {{"front": {view}}}"#), bar, "--camera front") == expected);
}
