//! Light ranges, spot beams and profiles, sun discs, textured emitters and skies.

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
