//! Each material, light, sky and shape gives the same picture from a scene file and from the library.

use std::collections::BTreeSet;
use std::path::Path;
use tandem::{
    Camera, Device, Frame, Light, Map, Material, Metal, Node, Options, Output, Part, Procedural, Renderer, Rule, Scene,
    Sky, Text, Texture, TextureId, Transform, Wrap,
};
use tandem_world::description::{Kind, LightKind, MaterialKind, ShapeKind, SkyKind};

const SIZE: [u32; 2] = [16, 16];
const RED: [f32; 3] = [0.75, 0.25, 0.125];
const MASK: [u8; 4] = [255, 0, 128, 255];

/// The library's copies of the textures that the scene files name.
#[derive(Clone, Copy)]
struct Textures {
    checks: TextureId,
    color: TextureId,
    data: TextureId,
    mask: TextureId,
    ies: TextureId,
}

/// What a row of the table changes in a scene of one quad and one ball, under a grey sky.
enum Change {
    Material(&'static str, fn(Textures) -> Material),
    Light(&'static str, fn(Textures) -> Light),
    Sky(&'static str, fn(Textures) -> Sky),
    Shape(&'static str, fn(&mut Scene, Textures) -> Node),
}

fn materials() -> Vec<Change> {
    use Change::Material as M;
    fn principled() -> Material {
        Material::principled(RED)
    }
    vec![
        M("Diffuse(color: RED)", |_| Material::diffuse(RED)),
        M(r#"Diffuse(texture: "color.png")"#, |t| Material::diffuse([1.0; 3]).texture(t.color)),
        M("Diffuse(color: RED, emission: (1, 2, 3), opacity: 0.5)", |_| {
            Material::diffuse(RED).emission([1.0, 2.0, 3.0]).opacity(0.5)
        }),
        M("Emissive(radiance: RED)", |_| Material::emissive(RED)),
        M(r#"Emissive(radiance: RED, texture: "checks")"#, |t| Material::emissive(RED).emission_map(t.checks)),
        M("Volume(absorption: RED, scattering: (1, 1, 1), anisotropy: 0.5, density: 2, falloff: 0.5)", |_| {
            Material::volume(RED, [1.0; 3]).scattering_anisotropy(0.5).density(2.0).falloff(0.5)
        }),
        M(r#"Volume(absorption: RED, emission: RED, density_texture: "checks")"#, |t| {
            Material::volume(RED, [0.0; 3]).emission(RED).density_map(t.checks)
        }),
        M(r#"Volume(temperature: 2000, temperature_texture: "checks")"#, |t| {
            Material::volume([0.0; 3], [0.0; 3]).temperature(2000.0).temperature_map(t.checks)
        }),
        M("Glass(scattering: RED, scattering_anisotropy: -0.5)", |_| {
            Material::glass(1.5).scattering(RED).scattering_anisotropy(-0.5)
        }),
        M("Principled(color: RED, subsurface: 0.5, subsurface_radius: RED, subsurface_scale: 2)", |_| {
            principled().subsurface(0.5).subsurface_radius(RED).subsurface_scale(2.0)
        }),
        M(r#"Principled(color: RED, subsurface_texture: "checks")"#, |t| principled().subsurface_map(t.checks)),
        M("Mirror(color: RED)", |_| Material::mirror(RED)),
        M("Metal(name: Copper, roughness: 0.25)", |_| Material::named_metal(Metal::Copper).roughness(0.25)),
        M("Metal(eta: RED, k: (3, 2, 1))", |_| Material::metal(RED, [3.0, 2.0, 1.0])),
        M(r#"Metal(name: Gold, roughness_texture: "checks")"#, |t| {
            Material::named_metal(Metal::Gold).roughness_map(t.checks)
        }),
        M("Glass()", |_| Material::glass(1.5)),
        M("Glass(ior: 1.25, roughness: 0.25, absorption: RED, priority: 2)", |_| {
            Material::glass(1.25).roughness(0.25).absorption(RED).priority(2)
        }),
        M("ThinGlass(color: RED, ior: 2)", |_| Material::thin_glass(RED).ior(2.0)),
        M(r#"ThinGlass(texture: "color.png")"#, |t| Material::thin_glass([1.0; 3]).texture(t.color)),
        M("ShadowCatcher(color: (0.5, 0.5, 0.25))", |_| Material::shadow_catcher([0.5, 0.5, 0.25])),
        M("Principled(color: RED)", |_| principled()),
        M(r#"Principled(color: RED, texture: "checks")"#, |t| principled().texture(t.checks)),
        M("Principled(color: RED, metallic: 0.5, roughness: 0.25)", |_| principled().metallic(0.5).roughness(0.25)),
        M(r#"Principled(color: RED, metallic_texture: "checks")"#, |t| principled().metallic_map(t.checks)),
        M(r#"Principled(color: RED, roughness_texture: "checks")"#, |t| principled().roughness_map(t.checks)),
        M(r#"Principled(color: RED, ior: 3, specular_texture: "checks")"#, |t| {
            principled().ior(3.0).specular_map(t.checks)
        }),
        M("Principled(color: RED, transmission: 0.75, absorption: RED, priority: 1)", |_| {
            principled().transmission(0.75).absorption(RED).priority(1)
        }),
        M(r#"Principled(color: RED, transmission_texture: "checks")"#, |t| principled().transmission_map(t.checks)),
        M("Principled(color: RED, emission: RED, opacity: 0.5)", |_| principled().emission(RED).opacity(0.5)),
        M(r#"Principled(color: RED, emission_texture: "color.png")"#, |t| principled().emission_map(t.color)),
        M(r#"Diffuse(texture: "turned")"#, |t| {
            let turned = Map::new(t.color).rotation(30.0).wrap([Wrap::Clamp, Wrap::Mirror]).nearest().uv_set(1);
            Material::diffuse([1.0; 3]).texture(turned)
        }),
        M(r#"Principled(color: RED, opacity_texture: "mask.png")"#, |t| principled().opacity_map(t.mask)),
        M(r#"Principled(color: RED, normal_texture: "color.png")"#, |t| principled().normal_map(t.data, 1.0)),
        M(r#"Principled(color: RED, bump_texture: "bumps")"#, |t| principled().bump_map(t.data, 0.25)),
        M("Principled(color: RED, specular: 0.5, specular_color: RED)", |_| {
            principled().specular(0.5).specular_color(RED)
        }),
        M(r#"Principled(color: RED, specular_color_texture: "checks")"#, |t| principled().specular_color_map(t.checks)),
        M("Principled(color: RED, anisotropy: 0.75, anisotropy_rotation: 30)", |_| {
            principled().anisotropy(0.75).anisotropy_rotation(30.0)
        }),
        M(r#"Principled(color: RED, anisotropy_texture: "checks", anisotropy_rotation_texture: "checks")"#, |t| {
            principled().anisotropy_map(t.checks).anisotropy_rotation_map(t.checks)
        }),
        M(r#"Principled(color: RED, anisotropy: 1, anisotropy_direction_texture: "color.png")"#, |t| {
            principled().anisotropy(1.0).anisotropy_direction_map(t.data)
        }),
        M("Principled(color: RED, coat: 0.5, coat_color: RED, coat_roughness: 0.25, coat_ior: 2)", |_| {
            principled().coat(0.5).coat_color(RED).coat_roughness(0.25).coat_ior(2.0)
        }),
        M(r#"Principled(color: RED, coat_texture: "checks", coat_color_texture: "color.png")"#, |t| {
            principled().coat_map(t.checks).coat_color_map(t.color)
        }),
        M(
            r#"Principled(color: RED, coat: 1, coat_roughness_texture: "checks", coat_normal_texture: "color.png")"#,
            |t| principled().coat(1.0).coat_roughness_map(t.checks).coat_normal_map(t.data, 1.0),
        ),
        M("Principled(color: RED, sheen: RED, sheen_roughness: 0.25)", |_| {
            principled().sheen(RED).sheen_roughness(0.25)
        }),
        M(r#"Principled(color: RED, sheen_texture: "color.png", sheen_roughness_texture: "checks")"#, |t| {
            principled().sheen_map(t.color).sheen_roughness_map(t.checks)
        }),
        M("Principled(color: RED, iridescence: 0.5, iridescence_ior: 2, iridescence_thickness: 300)", |_| {
            principled().iridescence(0.5).iridescence_ior(2.0).iridescence_thickness(300.0)
        }),
        M(
            r#"Principled(color: RED, iridescence_texture: "checks", iridescence_min_thickness: 200, iridescence_thickness_texture: "checks")"#,
            |t| {
                principled()
                    .iridescence_map(t.checks)
                    .iridescence_min_thickness(200.0)
                    .iridescence_thickness_map(t.checks)
            },
        ),
        M("Principled(color: RED, diffuse_transmission: 0.5, diffuse_transmission_color: RED)", |_| {
            principled().diffuse_transmission(0.5).diffuse_transmission_color(RED)
        }),
        M(
            r#"Principled(color: RED, diffuse_transmission_texture: "checks", diffuse_transmission_color_texture: "color.png")"#,
            |t| principled().diffuse_transmission_map(t.checks).diffuse_transmission_color_map(t.color),
        ),
        M("Principled(color: RED, transmission: 1, dispersion: 2)", |_| principled().transmission(1.0).dispersion(2.0)),
        M(r#"Glass(ior_texture: "checks", dispersion_texture: "checks")"#, |t| {
            Material::glass(1.5).ior_map(t.checks).dispersion_map(t.checks)
        }),
        M(r#"Principled(color: RED, ior: 2, ior_texture: "checks")"#, |t| principled().ior(2.0).ior_map(t.checks)),
        M(r#"Principled(color: RED, coat: 1, coat_ior_texture: "checks")"#, |t| {
            principled().coat(1.0).coat_ior_map(t.checks)
        }),
        M(r#"Principled(color: RED, iridescence: 1, iridescence_ior_texture: "checks")"#, |t| {
            principled().iridescence(1.0).iridescence_ior_map(t.checks)
        }),
        M("Glass(dispersion: 2)", |_| Material::glass(1.5).dispersion(2.0)),
        M("Principled(color: RED, transmission: 1, unscaled_radiance: true, emission: RED)", |_| {
            principled().transmission(1.0).unscaled_radiance(true).emission(RED)
        }),
        M("Principled(color: RED, transmission: 0.5, thin_walled: true)", |_| {
            principled().transmission(0.5).thin_walled(true)
        }),
        M("Principled(color: RED, transmission: 0.5, roughness: 0, thin_walled: true)", |_| {
            principled().transmission(0.5).roughness(0.0).thin_walled(true)
        }),
    ]
}

fn lights_and_skies() -> Vec<Change> {
    use Change::{Light as L, Sky as S};
    const AT: [f32; 3] = [1.0, 3.0, 2.0];
    const DOWN: [f32; 3] = [-0.25, -1.0, -0.5];
    vec![
        L("Point(position: AT, intensity: RED)", |_| Light::point(AT, RED)),
        L("Point(position: AT, intensity: RED, range: 4)", |_| Light::point(AT, RED).range(4.0)),
        L("Spot(position: AT, direction: DOWN, intensity: RED, outer: 20)", |_| {
            Light::spot(AT, DOWN, RED, [15.0, 20.0])
        }),
        L("Point(position: AT, intensity: RED, radius: 0.5, soft_falloff: true)", |_| {
            Light::point(AT, RED).radius(0.5).soft_falloff(true)
        }),
        L("Spot(position: AT, direction: DOWN, intensity: RED, outer: 20, radius: 0.5, soft_falloff: true)", |_| {
            Light::spot(AT, DOWN, RED, [15.0, 20.0]).radius(0.5).soft_falloff(true)
        }),
        L("Spot(position: AT, direction: DOWN, intensity: RED, outer: 20, smooth: true)", |_| {
            Light::spot(AT, DOWN, RED, [15.0, 20.0]).smooth(true)
        }),
        L(r#"Spot(position: AT, direction: DOWN, intensity: RED, inner: 5, range: 6, profile: "color.png")"#, |t| {
            Light::spot(AT, DOWN, RED, [5.0, 45.0]).range(6.0).profile(t.color)
        }),
        L(
            "Spot(position: AT, intensity: RED, inner: 5, outer: 10, beams: [(direction: DOWN), (direction: (0, -1, -1), outer: 40)])",
            |_| Light::spot(AT, DOWN, RED, [5.0, 10.0]).beam([0.0, -1.0, -1.0], RED, [30.0, 40.0]),
        ),
        L("Sun(direction: DOWN, irradiance: RED)", |_| Light::sun(DOWN, RED)),
        L("Sun(direction: DOWN, irradiance: RED, size: 20)", |_| Light::sun(DOWN, RED).size(20.0)),
        L("Sun(direction: DOWN, irradiance: RED, temperature: 3000)", |_| Light::sun(DOWN, RED).temperature(3000.0)),
        L("Point(position: AT, intensity: RED, radius: 0.5, temperature: 9000)", |_| {
            Light::point(AT, RED).radius(0.5).temperature(9000.0)
        }),
        L(r#"Point(position: AT, intensity: RED, ies: "a.ies")"#, |t| Light::point(AT, RED).ies(t.ies)),
        L(
            r#"Spot(position: AT, look_at: (0, 1, 0), intensity: RED, inner: 30, radius: 0.25, temperature: 2000, ies: "a.ies")"#,
            |t| {
                Light::spot(AT, DOWN, RED, [30.0, 45.0])
                    .look_at([0.0, 1.0, 0.0])
                    .radius(0.25)
                    .temperature(2000.0)
                    .ies(t.ies)
            },
        ),
        L(
            "Rectangle(position: AT, direction: (0, -1, 0), intensity: RED, size: (2, 1), up: (1, 0, 1), in_camera: true)",
            |_| Light::rectangle(AT, [2.0, 1.0], RED).up([1.0, 0.0, 1.0]).in_camera(true),
        ),
        L("Rectangle(position: AT, look_at: (0, 0, 0), intensity: RED, spread: 40, temperature: 4000)", |_| {
            Light::rectangle(AT, [1.0; 2], RED).look_at([0.0; 3]).spread(40.0).temperature(4000.0)
        }),
        L("Disc(position: AT, direction: (0, -1, 0), intensity: RED, in_camera: true)", |_| {
            Light::disc(AT, 0.5, RED).in_camera(true)
        }),
        L("Disc(position: AT, look_at: (0, 0, 0), intensity: RED, radius: 2, spread: 90, temperature: 4000)", |_| {
            Light::disc(AT, 2.0, RED).look_at([0.0; 3]).spread(90.0).temperature(4000.0)
        }),
        S("Uniform(color: RED)", |_| Sky::uniform(RED)),
        S("Gradient(zenith: RED, horizon: (1, 1, 1))", |_| Sky::gradient(RED, [1.0; 3], [1.0; 3])),
        S(r#"Image(file: "color.png", strength: 2, rotation: -70)"#, |t| Sky::image(t.color, 2.0, -70.0)),
        S(
            r#"Cube(files: ["color.png", "color.png", "color.png", "color.png", "color.png", "color.png"], rotation: 10)"#,
            |t| Sky::cube([t.color; 6], 1.0, 10.0),
        ),
        S("Daylight(elevation: 20, azimuth: -100, haze: 2)", |_| Sky::daylight(20.0, -100.0, 2.0, 1.0)),
    ]
}

fn shapes() -> Vec<Change> {
    use Change::Shape as S;
    fn at(x: f32) -> Transform {
        Transform::at([x, 0.0, 0.0])
    }
    vec![
        S("Sphere(radius: 0.5)", |_, _| Node::sphere(0.5)),
        S("Quad(size: (1, 2))", |_, _| Node::quad([1.0, 2.0])),
        S("Plane", |_, _| Node::plane()),
        S("Box(size: (1, 0.5, 2))", |_, _| Node::cuboid([1.0, 0.5, 2.0])),
        S("Cylinder(radius: 0.5)", |_, _| Node::cylinder(0.5, 1.0)),
        S("Cone(height: 2)", |_, _| Node::cone(1.0, 2.0)),
        S("Disc()", |_, _| Node::disc(1.0)),
        S("Prism(sides: 3)", |_, _| Node::prism(3, 1.0, 1.0)),
        S("Torus()", |_, _| Node::torus(1.0, 0.25)),
        S(r#"Text(text: "Oo", size: 2, bevel: 0.0625)"#, |scene, _| {
            Node::mesh(scene.add_text(Text::new("Oo").size(2.0).bevel(0.0625)).unwrap())
        }),
        S(r#"HeightField(size: (2, 1, 2), file: "color.png")"#, |_, t| {
            Node::procedural(Procedural::height_field([2.0, 1.0, 2.0], t.data))
        }),
        S("HeightField(size: (2, 1, 2), noise: (cells: 8, hills: 2, octaves: 2, seed: 5))", |_, _| {
            Node::procedural(Procedural::hills([2.0, 1.0, 2.0], 8, 2.0, 2).seed(5))
        }),
        S(
            "Blend(smoothness: 0.25, parts: [(shape: Box(), rounding: 0.125), (shape: Sphere(radius: 0.5), position: (0.5, 0, 0), mode: Cut)])",
            |_, _| {
                let parts = [
                    Part::shape(Node::cuboid([1.0; 3])).rounding(0.125),
                    Part::shape(Node::sphere(0.5).transform(at(0.5))).cut(),
                ];
                Node::procedural(Procedural::blend(parts).smoothness(0.25))
            },
        ),
        S(
            r#"Landscape(depth: 3, size: 2, seed: 4, relief: 0.125, jitter: 1, materials: [(material: "subject", above: 0)])"#,
            |scene, _| {
                let material = scene.add_material(Material::diffuse([0.5; 3])).unwrap();
                let landscape = Procedural::landscape(3).width(2.0).seed(4).relief(0.125, 1.0);
                Node::procedural(landscape.band(material, 1.0, 0.0..=f32::INFINITY))
            },
        ),
        S(r#"Rule(name: "halves", depth: 2, seed: 1)"#, |_, _| {
            let half =
                |x| Part::rule(0, Node::group().transform(Transform::IDENTITY.scaled([0.5; 3]).moved([x, 0.0, 0.0])));
            let halves = Rule::new([half(-0.5), half(0.5).chance(0.75)]).end([Part::shape(Node::sphere(1.0))]);
            Node::procedural(Procedural::rules([halves], 2).seed(1))
        }),
    ]
}

impl Change {
    fn text(&self) -> &'static str {
        match *self {
            Self::Material(text, _) | Self::Light(text, _) | Self::Sky(text, _) | Self::Shape(text, _) => text,
        }
    }

    fn scene_from_file(&self, folder: &Path) -> Scene {
        let (mut material, mut light) = ("Diffuse(color: (0.5, 0.5, 0.5))", "");
        let (mut sky, mut shape) = ("Uniform(color: (0.5, 0.5, 0.5))", "Sphere()");
        match *self {
            Self::Material(text, _) => material = text,
            Self::Light(text, _) => light = text,
            Self::Sky(text, _) => sky = text,
            Self::Shape(text, _) => shape = text,
        }
        let text = format!(
            r#"Scene(
                camera: (position: (0, 2, 4), look_at: (0, 0, 0)),
                sky: {sky},
                textures: {{"checks": Checker(colors: (RED, (0, 0, 1))), "bumps": Image(file: "color.png", relief: 0.25),
                    "turned": Image(file: "color.png", rotation: 30, wrap: (Clamp, Mirror), nearest: true, uv_set: 1)}},
                materials: {{"subject": {material}}},
                rules: {{"halves": (end: [(shape: Sphere())], copies: [
                    (shape: Rule(name: "halves"), scale: (0.5, 0.5, 0.5), position: (-0.5, 0, 0)),
                    (shape: Rule(name: "halves"), scale: (0.5, 0.5, 0.5), position: (0.5, 0, 0), chance: 0.75),
                ])}},
                nodes: [(shape: {shape}, material: "subject"), (shape: Quad(size: (4, 4)), material: "subject", position: (0, -1, 0))],
                lights: [{light}],
            )"#
        );
        let text =
            text.replace("RED", "(0.75, 0.25, 0.125)").replace("AT", "(1, 3, 2)").replace("DOWN", "(-0.25, -1, -0.5)");
        Scene::parse(&text, folder.join("scene.ron")).unwrap()
    }

    fn scene_from_library(&self, folder: &Path) -> Scene {
        let mut scene = Scene::new();
        let textures = Textures {
            ies: scene.load_ies(folder.join("a.ies")).unwrap(),
            checks: scene.add_texture(Texture::checker([RED, [0.0, 0.0, 1.0]])).unwrap(),
            color: scene.load_texture(folder.join("color.png")).unwrap(),
            data: scene.load_data_texture(folder.join("color.png")).unwrap(),
            mask: scene.add_texture(Texture::mask([2, 2], &MASK)).unwrap(),
        };
        let mut material = Material::diffuse([0.5; 3]);
        let mut sky = Sky::uniform([0.5; 3]);
        let mut shape = Node::sphere(1.0);
        match *self {
            Self::Material(_, make) => material = make(textures),
            Self::Light(_, make) => _ = scene.add_light(make(textures)).unwrap(),
            Self::Sky(_, make) => sky = make(textures),
            Self::Shape(_, make) => shape = make(&mut scene, textures),
        }
        let material = scene.add_material(material).unwrap();
        scene.add_node(shape.material(material)).unwrap();
        scene.add_node(Node::quad([4.0; 2]).material(material).transform(Transform::at([0.0, -1.0, 0.0]))).unwrap();
        scene.set_sky(sky).unwrap();
        scene.set_camera(Camera::look_at([0.0, 2.0, 4.0], [0.0; 3])).unwrap();
        scene
    }
}

fn table() -> impl Iterator<Item = Change> {
    [materials(), lights_and_skies(), shapes()].into_iter().flatten()
}

#[test]
fn a_file_and_the_library_give_the_same_picture() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.ies"), include_str!("../../scenes/gallery/data/downlight.ies")).unwrap();
    let colors = image::RgbImage::from_fn(4, 4, |x, y| image::Rgb([60 * x as u8, 255 - 70 * y as u8, 200]));
    colors.save(folder.path().join("color.png")).unwrap();
    image::GrayImage::from_raw(2, 2, MASK.into()).unwrap().save(folder.path().join("mask.png")).unwrap();
    let mut renderer = Renderer::new(Options::new().device(Device::Cpu)).unwrap();
    let mut render = |mut scene: Scene| {
        let mut radiance = vec![[0.0; 3]; (SIZE[0] * SIZE[1]) as usize];
        renderer
            .render(&mut scene, Frame::new(SIZE).samples(4).cut(), Output::new(SIZE).radiance(&mut radiance))
            .unwrap();
        radiance
    };
    let mut pictures = Vec::new();
    for change in table() {
        let picture = render(change.scene_from_file(folder.path()));
        assert!(picture == render(change.scene_from_library(folder.path())), "{} differs", change.text());
        assert!(!pictures.contains(&picture), "{} looks like an earlier row", change.text());
        pictures.push(picture);
    }
}

#[test]
fn the_table_has_every_kind_and_every_field() {
    let mut words = BTreeSet::new();
    for change in table() {
        words.extend(change.text().split(|character: char| !character.is_alphanumeric() && character != '_'));
    }
    let mut expected = Vec::new();
    for kind in MaterialKind::ALL {
        expected.push(kind.name());
        expected.extend(kind.slots().filter(|slot| slot.has_field).map(|slot| slot.param.name));
        expected.extend(kind.slots().filter_map(|slot| slot.texture_field));
    }
    for kind in LightKind::ALL {
        expected.push(kind.name());
        expected.extend(kind.params().iter().map(|param| param.name));
    }
    expected.extend(SkyKind::ALL.iter().map(|kind| kind.name()));
    // The library loads these three from files, with the same code as a scene does.
    let is_loaded = |kind: &&ShapeKind| matches!(kind, ShapeKind::Model | ShapeKind::Mesh | ShapeKind::Mosaic);
    expected.extend(ShapeKind::ALL.iter().filter(|kind| !is_loaded(kind)).map(|kind| kind.name()));
    expected.retain(|word| !words.contains(word));
    assert_eq!(expected, [""; 0]);
}
