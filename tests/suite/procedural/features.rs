//! Text, scattering, mosaics, particles, shape UVs and stochastic rules.

use super::*;

fn cast_down(scene: &mut Scene, x: f32, z: f32) -> Option<Hit> {
    scene.cast_ray(Ray::new([x, 9.0, z], [0.0, -1.0, 0.0]))
}

#[test]
fn text_is_closed_and_kerned() {
    for bevel in [0.0, 0.01] {
        let mut scene = Scene::new();
        let mesh = scene.add_text(Text::new("B8&e\nffi%Åg").depth(0.3).bevel(bevel)).unwrap();
        scene.add_node(Node::mesh(mesh)).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut crossed = 0;
        for _ in 0..3000 {
            let direction = [0; 3].map(|_| rng.f32() - 0.5);
            let target = [2.4 * rng.f32() - 1.2, 2.0 * rng.f32() - 1.3, 0.0];
            let mut origin = [0, 1, 2].map(|axis| target[axis] - 50.0 * direction[axis]);
            let mut depth = 0;
            while let Some(hit) = scene.cast_ray(Ray::new(origin, direction)) {
                depth += if hit.is_front { 1 } else { -1 };
                crossed += 1;
                origin = [0, 1, 2].map(|axis| hit.position[axis] - 1e-6 * hit.normal[axis]);
                assert!(depth >= 0, "a back is met from outside");
            }
            assert_eq!(depth, 0, "a ray that has gone in has not come out");
        }
        assert!(crossed > 2000);
    }
    let width = |text| {
        let mut scene = Scene::new();
        let mesh = scene.add_text(Text::new(text)).unwrap();
        let xs = Vec::from_iter(scene.positions(mesh).unwrap().iter().map(|position| position[0]));
        xs.iter().fold(0f32, |max, &x| max.max(x)) - xs.iter().fold(0f32, |min, &x| min.min(x))
    };
    assert!(width("AVAV") < width("AAVV") - 0.04);
}

#[test]
fn scattering_is_uniform_and_respects_the_slope_limit() {
    let dots = "(shape: Sphere(radius: 0.01), count: 2000, lift: 0.01";
    let mut scene =
        load(&format!(r#"nodes: [(name: "it", shape: Box(size: (2, 1, 4)), scatter: [{dots}, steepest: 10)])]"#));
    let node = scene.find_node("it").unwrap();
    let mut counts = [0; 4];
    for (x, z) in
        (0..400 * 400).map(|index| ((index % 400) as f32 / 200.0 - 0.9975, (index / 400) as f32 / 100.0 - 1.995))
    {
        let hit = cast_down(&mut scene, x, z).unwrap();
        assert!(hit.node == node && (hit.position[1] > 0.505) == hit.particle.is_some());
        counts[usize::from(x > 0.0) + 2 * usize::from(z > 0.0)] += i32::from(hit.particle.is_some());
    }
    let expected = 500.0 * std::f32::consts::PI * 1e-4 / (0.005 * 0.01);
    assert!(counts.iter().all(|&count| (count as f32 / expected - 1.0).abs() < 0.1), "{counts:?} for {expected}");
    assert!(scene.children(node).unwrap().is_empty());
}

/// A camera that looks straight down on the square `[-1, 1]^2`, which fills the middle 30 columns.
const FROM_ABOVE: &str =
    "camera: (position: (0, 100, 0), look_at: (0, 0, 0), up: (0, 0, -1), fov: 1.146), sky: Uniform(color: (1, 1, 1))";

#[test]
fn a_mosaic_reproduces_its_image_with_colours_or_photos() {
    let image =
        png(8, 8, |x, y| [[230, 20, 20], [20, 230, 20], [20, 20, 230], [230, 230, 230]][(x / 4 + y / 4 * 2) as usize]);
    let photos = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255; 3], [0; 3]].map(|color| png(9, 5, |_, _| color));
    let mut files = Vec::from_iter(
        ["p/a.png", "p/b.png", "p/c.PNG", "p/d.png", "p/e.png"].into_iter().zip(photos.iter().map(|it| &it[..])),
    );
    files.extend([("a.png", &image[..]), ("p/broken.jpg", b"no"), ("p/notes.txt", b"")]);
    for (photos, high, warnings) in [("", 0.79, 0), (r#"photos: "p""#, 1.0, 1)] {
        let text = format!(r#"{FROM_ABOVE}, nodes: [(shape: Mosaic(file: "a.png", width: 2, columns: 2, {photos}))]"#);
        let mut scene = load_with(&text, &files).unwrap();
        assert_eq!(scene.take_warnings().len(), warnings);
        let rendered = render(&mut scene, 4, Device::Cpu);
        for (index, expected) in
            [(7 * 40 + 12, [1, 0, 0]), (7 * 40 + 27, [0, 1, 0]), (22 * 40 + 12, [0, 0, 1]), (22 * 40 + 27, [1; 3])]
        {
            assert!(
                rendered[index].iter().zip(expected).all(|(actual, it)| (actual - high * it as f32).abs() < 0.03),
                "{:?}",
                rendered[index]
            );
        }
    }
}

#[test]
fn flat_faces_have_the_uvs_of_a_quad() {
    let image = png(4, 4, |x, y| [60 * x as u8, 60 * y as u8, 200]);
    let sample_pixels = |shape: &str| {
        let material = r#"materials: {"it": Emissive(radiance: (1, 1, 1), texture: "a.png")}"#;
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.png"), &image).unwrap();
        let text = format!(r#"Scene({FROM_ABOVE}, {material}, nodes: [(shape: {shape}, material: "it")])"#);
        let rendered = render(&mut Scene::parse(&text, folder.path().join("a.ron")).unwrap(), 1, Device::Cpu);
        [9 * 40 + 14, 9 * 40 + 25, 20 * 40 + 16].map(|index| rendered[index]).concat()
    };
    let quad = sample_pixels("Quad(size: (2, 2))");
    for shape in [
        "Box(size: (2, 0.01, 2))",
        "Disc()",
        "Cylinder(height: 0.01)",
        "HeightField(size: (2, 0.001, 2), noise: (cells: 4))",
    ] {
        assert!(
            sample_pixels(shape).iter().zip(&quad).all(|(actual, expected)| (actual - expected).abs() < 0.01),
            "{shape}"
        );
    }
}

#[test]
fn rule_copies_appear_with_their_probabilities() {
    let quarters = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
        .map(|(x, z)| format!(r#"(shape: Rule(name: "it"), position: ({x}, 0, {z}), scale: (0.5, 1, 0.5)),"#));
    let tall = |height: u32, rest: &str| format!("(shape: Box(size: (4, {}, 4)), {rest}),", 2 * height);
    let end = [tall(1, "when: (0, 0.5)"), tall(2, "when: (0.5, 0.8)"), tall(3, "chance: 0.1")].concat();
    let mut scene = load(&format!(
        r#"rules: {{"it": (copies: [{}], end: [{end}])}}, nodes: [(shape: Rule(name: "it", depth: 6))]"#,
        quarters.concat()
    ));
    let mut fractions = [0.0; 4];
    for [x, z] in (0..4096).map(|index| [index % 64, index / 64].map(|it| (it as f32 + 0.5) / 16.0 - 2.0)) {
        fractions[cast_down(&mut scene, x, z).map_or(0, |hit| hit.position[1].round() as usize)] += 1.0 / 4096.0;
    }
    assert!(
        fractions.iter().zip([0.18f32, 0.45, 0.27, 0.1]).all(|(actual, expected)| (actual - expected).abs() < 0.025),
        "{fractions:?}"
    );
}

#[test]
fn particles_match_spheres_and_follow_their_node() {
    let particles = |count: u32| {
        (0..count)
            .map(|index| ([(index % 5) as f32 * 0.4 - 0.8, (index / 5) as f32 * 0.3, 0.0], 0.1 + 0.002 * index as f32))
    };
    let mut scene = load(&format!(r#"{STAGE}, nodes: [(name: "it", position: (0, -0.5, 0))]"#));
    let node = scene.find_node("it").unwrap();
    let emitter = scene.find_material("lamp").unwrap();
    for count in [10, 25, 7, 0, 3] {
        scene
            .set_particles(
                node,
                &Vec::from_iter(
                    particles(count).map(|(centre, radius)| Particle::new(centre, radius).material(emitter)),
                ),
            )
            .unwrap();
        let sphere = |([x, y, _], radius): ([f32; 3], f32)| {
            format!(r#"(shape: Sphere(radius: {radius}), position: ({x}, {}, 0), material: "lamp"),"#, y - 0.5)
        };
        let mut spheres = load(&format!("{STAGE}, nodes: [{}]", particles(count).map(sphere).collect::<String>()));
        assert!(
            max_block_error(&render(&mut scene, 4, Device::Cpu), &render(&mut spheres, 4, Device::Cpu)) < 1e-3,
            "{count}"
        );
    }
    assert_eq!(scene.remove_material(emitter).unwrap_err().kind(), ErrorKind::InUse);
    assert_eq!(scene.set_particles(node, &[Particle::new([f32::NAN; 3], 1.0)]).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(cast_down(&mut scene, -0.4, 0.0).map(|hit| (hit.node, hit.particle)), Some((node, Some(1))));
    scene.remove_node(node).unwrap();
    assert!(cast_down(&mut scene, -0.4, 0.0).is_none() && scene.remove_material(emitter).is_ok());
}

#[test]
fn a_thin_part_of_a_blend_has_no_holes() {
    let mut scene =
        load("nodes: [(shape: Blend(parts: [(shape: Box(size: (3, 1, 0.002))), (shape: Sphere(radius: 0.3))]))]");
    for step in 0..2000 {
        let x = step as f32 / 2000.0;
        assert!(scene.cast_ray(Ray::new([0.0, 0.5, 2.0], [x, -0.5, -2.0])).is_some(), "at {x}");
    }
}

#[test]
fn text_is_bidirectional() {
    let centroid_x = |text| {
        let mut scene = Scene::new();
        let mesh = scene.add_text(Text::new(text)).unwrap();
        let positions = scene.positions(mesh).unwrap();
        positions.iter().map(|position| position[0]).sum::<f32>() / positions.len() as f32
    };
    // U+202E and U+202C enclose a right-to-left run.
    let mixed = centroid_x("H\u{202e}8H\u{202c}H");
    assert!((mixed - centroid_x("HH8H")).abs() < 0.01 && (mixed - centroid_x("H8HH")).abs() > 0.1);
}

#[test]
fn a_mosaic_applies_exif_orientation() {
    use image::ImageEncoder;
    let mut bytes = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut bytes);
    // A single EXIF tag: orientation 6, a 90° rotation.
    encoder.set_exif_metadata(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".into()).unwrap();
    encoder.write_image(&[128; 32 * 8], 32, 8, image::ExtendedColorType::L8).unwrap();
    let mut scene = load_with(r#"nodes: [(shape: Mosaic(file: "a.jpg", columns: 4))]"#, &[("a.jpg", &bytes)]).unwrap();
    assert!(scene.cast_ray(Ray::new([0.1, 1.0, 1.9], [0.0, -1.0, 0.0])).is_some());
}
