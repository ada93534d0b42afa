//! Light ranges, spot beams and profiles, area lights, sun discs, textured emitters and skies.

use super::*;

const WHITE: [u8; 3] = [255; 3];
const BLACK: [u8; 3] = [0; 3];

fn lit(light: &str, files: &[(&str, &[u8])]) -> f64 {
    floor_radiance("", &format!("lights: [{light}]"), files)
}

#[test]
fn a_range_fades_a_light_and_beams_add_up() {
    assert_near(
        lit("Point(position: (0, 2, 0), intensity: (8, 8, 8), range: 4)", &[]),
        2.0 / PI * (15.0f64 / 16.0).powi(2),
    );
    assert_eq!(lit("Point(position: (0, 2, 0), intensity: (8, 8, 8), range: 1.9)", &[]), 0.0);
    let beams = "[(direction: (0, -1, 0)), (direction: (1, 0, 0)), (direction: (0.1, -1, 0), intensity: (2, 2, 2))]";
    assert_near(lit(&format!("Spot(position: (0, 1, 0), intensity: (1, 1, 1), beams: {beams})"), &[]), 3.0 / PI);
}

#[test]
fn soft_falloff_adds_the_radius_to_the_distance_even_inside_the_light() {
    for (height, radius) in [(2.0, 0.1), (1.0, 0.9), (0.5, 2.0)] {
        let fields = format!("position: (0, {height}, 0), intensity: (1, 1, 1), radius: {radius}, soft_falloff: true");
        let expected = 1.0 / (PI * (height * height + radius * radius));
        assert_near(lit(&format!("Point({fields})"), &[]), expected);
        assert_near(lit(&format!("Spot({fields}, direction: (0, -1, 0), inner: 85, outer: 86)"), &[]), expected);
    }
}

#[test]
fn a_spot_profile_is_projected_in_the_right_orientation() {
    let profile = png(&[&[WHITE, BLACK], &[BLACK, BLACK]]);
    // For a spot that points down, the top of the profile image is towards -Z.
    let under = |x: f64, z: f64| {
        let spot = format!(
            r#"Spot(position: ({x}, 1, {z}), direction: (0, -1, 0), intensity: (1, 1, 1), inner: 45, profile: "a.png")"#
        );
        lit(&spot, &[("a.png", &profile)])
    };
    assert_near(under(0.6, 0.6), 1.72f64.powf(-1.5) / PI);
    assert_eq!([under(-0.6, 0.6), under(0.6, -0.6)], [0.0; 2]);
}

#[test]
fn a_sun_keeps_its_irradiance_at_any_size_and_is_visible() {
    for size in [0.53, 20.0, 170.0] {
        assert_near(lit(&format!("Sun(direction: (0, -1, 0), irradiance: (2, 2, 2), size: {size})"), &[]), 2.0 / PI);
    }
    let sun = "lights: [Sun(direction: (1, 0, 0), irradiance: (1, 1, 1), size: 10)]";
    assert_near(
        radiance_towards("(0, 0, 0)", "(-1, 0.08, 0)", sun, &[], ""),
        1.0 / (PI * 5f64.to_radians().sin().powi(2)),
    );
    assert_eq!(radiance_towards("(0, 0, 0)", "(-1, 0.09, 0)", sun, &[], ""), 0.0);
}

#[test]
fn a_textured_emitter_lights_like_its_mean() {
    let halves = png(&[&[WHITE, BLACK]]);
    let under = |shape: &str| {
        let rest = format!(
            r#"materials: {{"white": Diffuse(color: (1, 1, 1)), "lamp": Emissive(radiance: (1, 1, 1), texture: "a.png")}},
            nodes: [(shape: Plane, material: "white"), (material: "lamp", {shape})]"#
        );
        radiance_towards("(3, 0.5, 0)", "(0, 0, 0)", &rest, &[("a.png", &halves)], "")
    };
    assert_near(
        under("shape: Quad(size: (2, 2)), position: (0, 1, 0), rotation: (180, 0, 0)"),
        0.5 * square_form_factor(),
    );
    assert_near(under("shape: Sphere(), position: (0, 2, 0)"), 0.125);
}

#[test]
fn cube_map_faces_are_oriented_as_documented() {
    let faces = [20, 60, 100, 140, 180, 220].map(|code| png(&[&[[code; 3], [code + 20; 3]], &[[code; 3], [code; 3]]]));
    let files: Vec<_> = ["0.png", "1.png", "2.png", "3.png", "4.png", "5.png"]
        .into_iter()
        .zip(faces.iter().map(Vec::as_slice))
        .collect();
    let sky = r#"sky: Cube(files: ["0.png", "1.png", "2.png", "3.png", "4.png", "5.png"])"#;
    // Directions to the top right corner of each face, as seen from inside.
    let corners = ["(1, .7, .7)", "(-1, .7, -.7)", "(.7, 1, .7)", "(.7, -1, -.7)", "(.7, .7, -1)", "(-.7, .7, 1)"];
    for (face, corner) in (0u8..).zip(corners) {
        let expected = tandem_tiles::srgb_to_linear(f32::from(40 * face + 40) / 255.0);
        assert!(
            (radiance_towards("(0, 0, 0)", corner, sky, &files, "") / f64::from(expected) - 1.0).abs() < 0.03,
            "face {face}"
        );
    }
}

#[test]
fn daylight_is_blue_above_and_reddens_where_the_sun_sets() {
    let look = |elevation: u32, towards: &str| {
        let scene = format!(
            "Scene(camera: (position: (0, 0, 0), look_at: {towards}, fov: 1), sky: Daylight(elevation: {elevation}, azimuth: 90))"
        );
        TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron --size 1x1 --spp 1")[0]
    };
    let noon = look(60, "(-1, 2, 0)");
    let sunset = look(2, "(1, 0.06, 0)");
    let opposite = look(2, "(-1, 0.06, 0)");
    assert!(
        noon[2] > 2.0 * noon[0] && sunset[0] > 2.0 * sunset[2] && sunset[0] > 2.0 * opposite[0],
        "{noon:?} {sunset:?} {opposite:?}"
    );
    assert!((0.9..1.3).contains(&floor_radiance("", "sky: Daylight(elevation: 90)", &[])));
}

#[test]
fn rectangles_discs_and_spheres_give_their_closed_forms() {
    assert_near(lit("Rectangle(position: (0, 1, 0), size: (2, 2), intensity: (4, 4, 4))", &[]), square_form_factor());
    assert_near(lit("Disc(position: (0, 1, 0), radius: 1, intensity: (1, 1, 1))", &[]), 0.5 / PI);
    assert_eq!(lit("Disc(position: (0, 1, 0), look_at: (0, 2, 0), intensity: (1, 1, 1))", &[]), 0.0);
    for radius in [0.01, 1.0] {
        assert_near(lit(&format!("Point(position: (0, 2, 0), radius: {radius}, intensity: (8, 8, 8))"), &[]), 2.0 / PI);
        assert_near(
            lit(&format!("Spot(position: (0, 2, 0), look_at: (0, 0, 0), radius: {radius}, intensity: (8, 8, 8))"), &[]),
            2.0 / PI,
        );
    }
    // Under a light that fills its cone of half-angle `h`, `E = pi L (1 - h / tan h)`.
    let half_angle = 10f64.to_radians();
    let spread = lit("Rectangle(position: (0, 1, 0), size: (2, 2), spread: 20, intensity: (4, 4, 4))", &[]);
    assert_near(spread, 1.0 - half_angle / half_angle.tan());
}

#[test]
fn an_area_light_blocks_nothing_and_shows_in_mirrors_but_only_on_request_in_the_camera() {
    let lights = "lights: [Rectangle(position: (0, 1, 0), size: (2, 2), intensity: (4, 4, 4)), Sun(direction: (0, -1, 0), irradiance: (1, 1, 1))]";
    assert_near(
        floor_radiance("", &format!("sky: Uniform(color: (1, 1, 1)), {lights}"), &[]),
        square_form_factor() + 1.0 + 1.0 / PI,
    );
    let seen = |towards: &str, fields: &str| {
        let rest = format!(
            r#"materials: {{"mirror": Mirror()}}, nodes: [(shape: Plane, material: "mirror")],
            lights: [Rectangle(position: (0, 1, 0), size: (4, 0.5), up: (0, 0, 1), intensity: (6, 6, 6), {fields})]"#
        );
        radiance_towards("(1.5, 0.5, 0)", towards, &rest, &[], "--spp 1")
    };
    assert_near(seen("(1.5, 0, 0)", ""), 3.0);
    assert_eq!([seen("(1.5, 1, 0)", ""), seen("(1.5, 0, 0.2)", "")], [0.0; 2]);
    assert_near(seen("(1.5, 1, 0)", "in_camera: true"), 3.0);
}

#[test]
fn an_ies_profile_shapes_a_light_around_its_direction() {
    // Straight down it has its peak. At 45 degrees it has half of that in the plane of 0 degrees, and none opposite.
    let profile = b"IESNA91\r\nTILT=NONE\r\n1 1 1 3 2 1 2 0 0 0\r\n1 1 1\r\n0 30 60\r\n0 180\r\n80 40 40\r\n80 0 0\r\n";
    let lit_from =
        |light: &str| lit(&format!(r#"{light}, intensity: (1, 1, 1), ies: "a.ies")"#), &[("a.ies", profile)]);
    assert_near(lit_from("Point(position: (0, 1, 0)"), 1.0 / PI);
    assert_near(lit_from("Spot(position: (1, 1, 0), look_at: (0, 0, 0)"), 2f64.powf(-1.5) / PI);
    assert_near(lit_from("Point(position: (0, 1, 1)"), 0.5 * 2f64.powf(-1.5) / PI * 119.0 / 120.0);
    assert!(lit_from("Point(position: (0, 1, -1)") < 1e-3);
}

#[test]
fn a_textured_emitter_is_sampled_where_it_is_bright() {
    let mut rows = [[BLACK; 32]; 32];
    rows[9][20] = WHITE;
    let scene = r#"Scene(camera: (position: (3, 0.5, 0), look_at: (0, 0, 0), fov: 0.01), render: (size: (16, 16), spp: 16, bounces: 1),
        materials: {"white": Diffuse(color: (1, 1, 1)), "screen": Emissive(radiance: (1024, 1024, 1024), texture: "a.png")},
        nodes: [(shape: Plane, material: "white"), (shape: Quad(), material: "screen", position: (0, 20, 0), rotation: (180, 0, 0))])"#;
    let image = TestDir::with(&[("a.ron", scene.as_bytes()), ("a.png", &png(&rows.each_ref().map(|row| &row[..])))])
        .render("a.ron");
    let expected = 1.0 / 400.0 / PI;
    assert!((mean(&image) / expected - 1.0).abs() < 0.08, "{}", mean(&image));
    // Sampled by area, nearly every pixel would be black.
    assert!(image.iter().filter(|pixel| f64::from(pixel[0]) < 0.2 * expected).count() < image.len() / 10);
}

#[test]
fn a_smooth_spot_fades_by_a_smoothstep_of_the_cosine() {
    let spot =
        "Spot(position: (0, 1, 0), direction: (1, -1, 0), intensity: (1, 1, 1), inner: 0, outer: 60, smooth: true)";
    let t = (0.5f64.sqrt() - 0.5) / 0.5;
    assert_near(floor_radiance("", &format!("lights: [{spot}]"), &[]), t * t * (3.0 - 2.0 * t) / PI);
}

#[test]
fn a_sun_can_be_hidden_from_the_camera() {
    let looking_at = |in_camera: bool| {
        let sun =
            format!("lights: [Sun(direction: (-1, 0, 0), irradiance: (1, 1, 1), size: 9, in_camera: {in_camera})]");
        radiance_towards("(0, 0, 0)", "(1, 0, 0)", &sun, &[], "")
    };
    assert!(looking_at(true) > 1.0 && looking_at(false) == 0.0);
}
