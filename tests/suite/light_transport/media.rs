//! Volumes, murky glass and subsurface scattering, against closed forms and in a white furnace.

use super::{CUBE, INWARD_FACES};
use super::{assert_near, radiance_towards};
use crate::common::*;
use std::f64::consts::{E, PI};
use tandem::{Camera, Device, Frame, Material, Node, Options, Output, Renderer, Scene, Sky, Texture};

/// A scene seen along one ray from (0, 0, 5) towards −Z, and the red radiance that it must have.
struct Case {
    materials: &'static str,
    nodes: &'static str,
    lighting: &'static str,
    expected: f64,
}

const WHITE_SKY: &str = "sky: Uniform(color: (1, 1, 1))";
const BOX: &str = r#"(shape: Box(size: (2, 2, 2)), material: "a")"#;
const BALL: &str = r#"(shape: Sphere(), material: "a")"#;

fn under_white_sky(materials: &'static str, nodes: &'static str, expected: f64) -> Case {
    Case { materials, nodes, lighting: WHITE_SKY, expected }
}

fn transmittances() -> Vec<Case> {
    let absorbing = r#""a": Volume(absorption: (0.5, 1, 2))"#;
    vec![
        under_white_sky(absorbing, r#"(shape: Mesh(file: "inward.obj"), material: "a")"#, 1.0 / E),
        // A box with a face that is stored twice.
        under_white_sky(absorbing, r#"(shape: Mesh(file: "doubled.obj"), material: "a")"#, 1.0 / E),
        // One whose face towards the camera is flipped. The ray passes near that face's rim.
        under_white_sky(
            absorbing,
            r#"(shape: Mesh(file: "flipped.obj"), material: "a", position: (0.99, 0, 0))"#,
            1.0 / E,
        ),
        // A box that lacks one side, with the gap towards the camera and away from it.
        under_white_sky(absorbing, r#"(shape: Mesh(file: "open.obj"), material: "a")"#, 1.0 / E),
        under_white_sky(absorbing, r#"(shape: Mesh(file: "open.obj"), material: "a", rotation: (0, 180, 0))"#, 1.0 / E),
        // The camera is inside.
        under_white_sky(
            absorbing,
            r#"(shape: Mesh(file: "inward.obj"), material: "a", position: (0, 0, 5))"#,
            (-0.5f64).exp(),
        ),
        under_white_sky(
            absorbing,
            r#"(shape: Sphere(), material: "a"), (shape: Cylinder(radius: 0.5, height: 1), material: "a", position: (0, 0, 1))"#,
            (-1.5f64).exp(),
        ),
        // The ray climbs from 1 below the fog's plane.
        under_white_sky(
            r#""a": Volume(absorption: (0.5, 0.5, 0.5), falloff: 2)"#,
            r#"(shape: Plane, material: "a", position: (0, 0, 4), rotation: (-90, 0, 0))"#,
            (-1.5f64).exp(),
        ),
        under_white_sky(
            r#""a": Volume(absorption: (1, 1, 1), density_texture: "checks")"#,
            r#"(shape: Box(size: (2, 2, 2)), material: "a", position: (0.1, 0.1, 0))"#,
            (-1.25f64).exp(),
        ),
        under_white_sky(
            r#""a": Volume(absorption: (0.5, 0.5, 0.5), emission: (2, 2, 2))"#,
            BOX,
            1.0 / E + 4.0 * (1.0 - 1.0 / E),
        ),
        // An area light inside the volume, and the sky behind both.
        Case {
            lighting: "sky: Uniform(color: (1, 1, 1)), lights: [Rectangle(position: (0, 0, 0), direction: (0, 0, 1), intensity: (3, 3, 3), in_camera: true)]",
            ..under_white_sky(absorbing, BOX, 1.0 / E + 3.0 * (-0.5f64).exp())
        },
        // Single scattering in a thin medium, from a point at 0.1 beside the ray.
        Case {
            materials: r#""a": Volume(scattering: (1e-4, 1e-4, 1e-4))"#,
            nodes: BOX,
            lighting: "lights: [Point(position: (0.1, 0, 0), intensity: (1e4, 1e4, 1e4))]",
            expected: 2.0 * 10f64.atan() / 0.1 / (4.0 * PI),
        },
    ]
}

fn furnaces() -> Vec<Case> {
    let wax = r#""a": Principled(color: (1, 1, 1), subsurface: 1, subsurface_scale: 2)"#;
    let furnace = |materials, nodes| under_white_sky(materials, nodes, 1.0);
    vec![
        furnace(
            r#""a": Volume(scattering: (3, 1, 0)), "b": Volume(scattering: (1, 2, 4), anisotropy: -0.4, density_texture: "checks"), "pane": ThinGlass()"#,
            r#"(shape: Sphere(), material: "a"), (shape: Box(size: (1, 1, 3)), material: "b"),
               (shape: Quad(size: (3, 3)), material: "pane", rotation: (70, 0, 0))"#,
        ),
        furnace(r#""a": Glass(ior: 1.33, scattering: (3, 2, 1))"#, BALL),
        furnace(wax, BALL),
        // An open mesh, and one that intersects itself.
        furnace(wax, r#"(shape: Quad(size: (1, 1)), material: "a", rotation: (90, 0, 0))"#),
        furnace(wax, r#"(shape: Mesh(file: "overlapping.obj"), material: "a")"#),
    ]
}

fn check(cases: Vec<Case>, spp: u32, tolerance: f64, render: fn(&TestDir, &str) -> Vec<[f32; 3]>) {
    let inward = format!("{CUBE}{INWARD_FACES}");
    let corners = "v -1 -1 -1\nv 1 -1 -1\nv 1 1 -1\nv -1 1 -1\nv -1 -1 1\nv 1 -1 1\nv 1 1 1\nv -1 1 1\n";
    let open = format!("{corners}f 4 3 2 1\nf 1 5 8 4\nf 2 3 7 6\nf 4 8 7 3\nf 1 2 6 5\n");
    let doubled = format!("{open}f 5 6 7 8\nf 5 6 7 8\n");
    let flipped = format!("{open}f 8 7 6 5\n");
    let relative = |digit: char| digit.to_digit(10).map_or(digit.into(), |index| (index as i32 - 9).to_string());
    let shifted =
        CUBE.replace(" -1\n", " -1.5\n").replace(" 1\n", " 0.7\n").replace("v -1", "v -0.9").replace("v 1", "v 1.1");
    let overlapping = format!("{inward}{shifted}{}", String::from_iter(INWARD_FACES.chars().map(relative)));
    for Case { materials, nodes, lighting, expected } in cases {
        let scene = format!(
            r#"Scene(camera: (position: (0, 0, 5), look_at: (0, 0, 0), fov: 0.01), render: (size: (8, 8), spp: {spp}),
            textures: {{"checks": Checker(colors: ((1, 1, 1), (0.25, 0.25, 0.25)), scale: 2)}},
            materials: {{{materials}}}, nodes: [{nodes}], {lighting})"#
        );
        let files = [
            ("a.ron", scene.as_bytes()),
            ("inward.obj", inward.as_bytes()),
            ("open.obj", open.as_bytes()),
            ("doubled.obj", doubled.as_bytes()),
            ("flipped.obj", flipped.as_bytes()),
            ("overlapping.obj", overlapping.as_bytes()),
        ];
        let image = render(&TestDir::with(&files), "a.ron");
        let actual = image.iter().map(|pixel| f64::from(pixel[0])).sum::<f64>() / image.len() as f64;
        assert!((actual / expected - 1.0).abs() < tolerance, "{actual}, not {expected}: {materials} {nodes}");
    }
}

#[test]
fn transmittance_emission_and_single_scattering_match_closed_forms() {
    check(transmittances(), 1024, 0.01, TestDir::render);
}

#[test]
fn media_that_only_scatter_vanish_in_a_furnace() {
    check(furnaces(), 1024, 0.02, TestDir::render);
}

#[test]
#[ignore = "needs a GPU"]
fn media_match_on_cuda() {
    check(transmittances(), 64, 0.05, TestDir::render_on_gpu);
    check(furnaces(), 32, 0.08, TestDir::render_on_gpu);
    check_milk_behind_glass(TestDir::render_on_gpu);
}

/// The mean of a ball of milk inside `cup`, which a sun of no size lights from the camera's side.
fn milk_in(cup: &str, render: fn(&TestDir, &str) -> Vec<[f32; 3]>) -> f64 {
    let scene = format!(
        r#"Scene(camera: (position: (0, 0, 5), look_at: (0, 0, 0), fov: 10), render: (size: (16, 16), spp: 64, bounces: 6),
        lights: [Sun(direction: (-1, 0, -1), irradiance: (3, 3, 3), size: 0)],
        materials: {{"milk": Glass(ior: 1.35, scattering: (3, 3, 3), priority: 2), "cup": Glass(ior: 1.35, priority: 1), "lens": Glass(ior: 1.02)}},
        nodes: [(shape: Sphere(), material: "milk"), {cup}])"#
    );
    mean(&render(&TestDir::with(&[("a.ron", scene.as_bytes())]), "a.ron"))
}

fn check_milk_behind_glass(render: fn(&TestDir, &str) -> Vec<[f32; 3]>) {
    let bare = milk_in("", render);
    assert!(bare > 0.1, "{bare}");
    // The cup adds a thin, clear layer of the milk's index. The lens hardly bends the light.
    let cup = r#"(shape: Sphere(radius: 1.02), material: "cup")"#;
    let lens = r#"(shape: Sphere(radius: 1.5), material: "lens", position: (2, 0, 2), scale: (0.1, 1, 1), rotation: (0, -45, 0))"#;
    for glass in [cup, lens] {
        let ratio = milk_in(glass, render) / bare;
        assert!((ratio - 1.0).abs() < 0.1, "{ratio}: {glass}");
    }
}

#[test]
fn the_sun_lights_milk_through_other_glass() {
    check_milk_behind_glass(TestDir::render);
}

#[test]
fn an_extremely_dense_medium_ends() {
    for density in ["", r#"density_texture: "checks""#] {
        let scene = format!(
            r#"Scene(render: (size: (8, 8), spp: 2), {WHITE_SKY}, textures: {{"checks": Checker(colors: ((1, 1, 1), (0, 0, 0)))}},
            materials: {{"a": Volume(scattering: (1e12, 1e12, 1e12), {density})}}, nodes: [{BOX}])"#
        );
        let brightness = mean(&TestDir::with(&[("a.ron", scene.as_bytes())]).render("a.ron"));
        assert!(brightness > 0.1 && brightness < 1.1, "{brightness}");
    }
}

#[test]
fn a_grid_from_memory_is_fitted_into_its_shape() {
    // Along Z the density ramps from 0 to 1.9. Its voxels are 0.1 wide once it is fitted.
    let voxels = Vec::from_iter((0..2000).map(|index| (index / 100) as f32 / 10.0));
    let mut scene = Scene::new();
    let grid = scene.add_texture(Texture::grid([10, 10, 20], &voxels)).unwrap();
    let smoke = scene.add_material(Material::volume([0.5; 3], [0.0; 3]).density_map(grid)).unwrap();
    assert!(scene.add_material(Material::diffuse([1.0; 3]).texture(grid)).is_err());
    scene.add_node(Node::sphere(1.0).material(smoke)).unwrap();
    scene.set_sky(Sky::uniform([1.0; 3])).unwrap();
    scene.set_camera(Camera::look_at([0.0, 0.0, 5.0], [0.0; 3]).fov(0.01)).unwrap();
    let mut radiance = [[0.0; 3]; 64];
    let mut renderer = Renderer::new(Options::new().device(Device::Cpu)).unwrap();
    renderer.render(&mut scene, Frame::new([8, 8]).samples(1024), Output::new([8, 8]).radiance(&mut radiance)).unwrap();
    // The sphere cuts off an eighth of the last voxel, where it fades out.
    let expected = (-0.5f64 * (1.9 - 0.19 / 8.0)).exp();
    assert!((mean(&radiance) / expected - 1.0).abs() < 0.015, "{}", mean(&radiance));
}

#[test]
fn single_scattering_ends_a_path_after_its_direct_light() {
    // Isotropic single scattering of an even sky, seen head on in a white half space: (1 - ln 2) / 2.
    let rest = r#"sky: Uniform(color: (1, 1, 1)), materials: {"fog": Volume(scattering: (1, 1, 1))},
        nodes: [(shape: Plane, material: "fog")]"#;
    let radiance = radiance_towards("(0, 1, 0)", "(0, 0, 0)", rest, &[], "--volume-bounces 1 --spp 4096");
    assert_near(radiance, (1.0 - 2f64.ln()) / 2.0);
}

#[test]
fn subsurface_scattering_of_no_reach_keeps_its_light() {
    for scale in [0.0, 1e-7, 1e-5] {
        let wax = format!("color: (0.8, 0.8, 0.8), specular: 0, subsurface: 1, subsurface_scale: {scale}");
        let rest = format!(
            r#"sky: Uniform(color: (1, 1, 1)), materials: {{"wax": Principled({wax})}}, nodes: [(shape: Sphere(), material: "wax")]"#
        );
        let radiance = radiance_towards("(0, 0, 4)", "(0, 0, 0)", &rest, &[], "");
        assert!((0.7..0.85).contains(&radiance), "{radiance} at a scale of {scale}");
    }
}
