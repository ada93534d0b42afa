//! A photographer's studio around a scene's subject: a ground that merges into the background, and area lights.

use super::{find_nodes, is_named, is_plane, items_of};
use crate::document::{DocPath, Element, SceneText, format_numbers, format_rounded, format_string};
use crate::outline::doc_path_of_light;
use nalgebra::Vector3;
use tandem_world::description::LightKind;
use tandem_world::settings::Choice;
use tandem_world::{View, World};

/// The name of the studio's node, and of its ground's material.
pub const STUDIO: &str = "studio";
pub const STUDIO_NAME_TAKEN: &str = "the scene has a material of its own that is named \"studio\"; rename that first";
const SHADOW_FADE: &str = "0.1";

/// A built-in lighting set-up, with its backdrop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Studio {
    /// Large softboxes on light grey.
    Soft,
    /// Even light on white, as in a catalogue.
    White,
    /// A warm key, a cool fill and a back light, on mid grey.
    ThreePoint,
    /// Two strip lights from behind and a weak key, on black.
    Dark,
    /// One softbox overhead, on dark grey.
    Top,
}

impl Choice for Studio {
    const NAMED: &'static [(&'static str, Self)] = &[
        ("soft", Self::Soft),
        ("white", Self::White),
        ("three-point", Self::ThreePoint),
        ("dark", Self::Dark),
        ("top", Self::Top),
    ];
}

/// Its lengths are in radii of the subject.
struct Softbox {
    name: &'static str,
    /// In degrees: to the camera's right around the subject, and upwards.
    azimuth: f64,
    elevation: f64,
    size: [f64; 2],
    /// At the subject.
    irradiance: f64,
    temperature: Option<u32>,
    /// A light behind the subject has a grid, or its edge would show on the ground.
    spread: Option<u32>,
}

/// Of each softbox from the subject's centre.
const DISTANCE: f64 = 5.0;
/// In degrees.
const GRID_SPREAD: u32 = 70;

struct Rig {
    ground_albedo: f64,
    sky_radiance: f64,
    softboxes: Vec<Softbox>,
}

impl Softbox {
    fn new(name: &'static str, [azimuth, elevation]: [f64; 2], size: [f64; 2], irradiance: f64) -> Self {
        Self { name, azimuth, elevation, size, irradiance, temperature: None, spread: None }
    }

    fn with_grid(self) -> Self {
        Self { spread: Some(GRID_SPREAD), ..self }
    }

    fn tinted(self, kelvin: u32) -> Self {
        Self { temperature: Some(kelvin), ..self }
    }

    /// In the studio's space, whose origin is below the subject and whose +Z is towards the camera.
    fn to_ron(&self, centre_height: f64, radius: f64, gain: f64) -> String {
        let [azimuth, elevation] = [self.azimuth, self.elevation].map(f64::to_radians);
        let direction = Vector3::new(azimuth.sin() * elevation.cos(), elevation.sin(), azimuth.cos() * elevation.cos());
        let centre = Vector3::y() * centre_height;
        let distance = DISTANCE * radius;
        let intensity = gain * self.irradiance * distance * distance;
        let lengths = |lengths: &[f64]| format_rounded(lengths, 100.0 * radius);
        format!(
            "Rectangle(name: {}, position: {}, look_at: {}, size: {}, intensity: {}{}{})",
            format_string(self.name),
            lengths((centre + distance * direction).as_slice()),
            lengths(centre.as_slice()),
            lengths(&self.size.map(|side| side * radius)),
            format_rounded(&[intensity; 3], 100.0 * intensity),
            self.temperature.map_or(String::new(), |kelvin| format!(", temperature: {kelvin}")),
            self.spread.map_or(String::new(), |degrees| format!(", spread: {degrees}")),
        )
    }
}

impl Studio {
    fn rig(self) -> Rig {
        let (ground_albedo, sky_radiance, softboxes) = match self {
            Self::Soft => {
                let key = Softbox::new("key", [-55.0, 40.0], [3.5, 3.5], 1.9);
                let top = Softbox::new("top", [20.0, 80.0], [4.0, 4.0], 0.6);
                (0.62, 0.4, vec![key, top, Softbox::new("rim", [125.0, 35.0], [1.4, 3.0], 0.6).with_grid()])
            }
            Self::White => {
                let key = Softbox::new("key", [-45.0, 40.0], [3.0, 3.0], 1.0);
                (0.9, 0.9, vec![key, Softbox::new("top", [30.0, 75.0], [3.0, 3.0], 0.7)])
            }
            Self::ThreePoint => {
                let key = Softbox::new("key", [-45.0, 40.0], [1.8, 1.8], 2.8).tinted(5600);
                let fill = Softbox::new("fill", [55.0, 25.0], [3.5, 2.5], 0.7).tinted(8500);
                (0.35, 0.12, vec![key, fill, Softbox::new("back", [150.0, 45.0], [1.4, 1.4], 1.6).with_grid()])
            }
            Self::Dark => {
                let [left, right] = [("left rim", -120.0), ("right rim", 120.0)]
                    .map(|(name, azimuth)| Softbox::new(name, [azimuth, 30.0], [0.9, 3.5], 2.8).with_grid());
                (0.025, 0.05, vec![Softbox::new("key", [-25.0, 50.0], [3.5, 3.5], 1.5), left, right])
            }
            Self::Top => (0.15, 0.1, vec![Softbox::new("top", [0.0, 72.0], [5.5, 3.5], 3.2)]),
        };
        Rig { ground_albedo, sky_radiance, softboxes }
    }
}

/// Adds a studio that suits `view` to the text of `world`, in place of any earlier one, and of the sky, the suns and
/// the ground. `None` if the text is malformed.
pub fn add_studio(text: &mut SceneText, world: &World, view: &View, studio: Studio) -> Option<()> {
    let bounds = world.framing_bounds();
    let radius = 0.5 * Vector3::from(bounds.extent()).cast::<f64>().norm();
    let centre = Vector3::from(bounds.centre()).cast::<f64>();
    let base = Vector3::new(centre.x, bounds.min[1].into(), centre.z);
    let azimuth = f64::atan2(-view.forward.x, -view.forward.z).to_degrees().round();
    // A scene with strong lamps of its own has a low exposure.
    let gain = f64::from(-world.settings.exposure().min(0.0)).exp2();
    let Rig { ground_albedo, sky_radiance, softboxes } = studio.rig();

    let lights = softboxes.iter().map(|softbox| format!("    {},\n", softbox.to_ron(centre.y - base.y, radius, gain)));
    let node = format!(
        "(name: {name}, shape: Plane, material: {name}, position: {}, rotation: (0, {}, 0), lights: [\n{}])",
        format_rounded(base.as_slice(), radius),
        format_numbers(&[azimuth]),
        String::from_iter(lights),
        name = format_string(STUDIO),
    );
    if let Some(earlier) = find_nodes(text, is_studio).first() {
        remove_studio(text, earlier)?;
    }
    // Another ground would cover the studio's. Hiding one that has children would hide those too.
    for plane in find_nodes(text, |node| is_plane(node) && !node.has_field("children") && !node.has_field("lights")) {
        text.set(&plane.field("visible"), "false")?;
    }
    text.append(&DocPath::of("nodes"), &node)?;
    let ground = format!("ShadowCatcher(color: {})", format_numbers(&[ground_albedo; 3]));
    text.set(&DocPath::of("materials").key(STUDIO), &ground)?;
    text.set(&DocPath::of("sky"), &format!("Uniform(color: {})", format_numbers(&[gain * sky_radiance; 3])))?;
    text.set(&DocPath::of("film").field("shadow_fade"), SHADOW_FADE)?;
    remove_suns(text, world)?;
    match_background_to_ground(text)
}

fn is_studio(node: Element) -> bool {
    is_named(node, STUDIO) && is_plane(node)
}

/// Whether a studio's material would replace one that belongs to something else.
pub fn has_own_studio_material(text: &SceneText) -> bool {
    let material = text.get(&DocPath::of("materials").key(STUDIO));
    material.is_some_and(|material| material.variant() != "ShadowCatcher") && find_nodes(text, is_studio).is_empty()
}

/// Removes the ground and the built-in lights. If the user has put more in the node, it stays as a group of those.
fn remove_studio(text: &mut SceneText, node: &DocPath) -> Option<()> {
    let softboxes = Vec::from_iter(Studio::NAMED.iter().flat_map(|(_, studio)| studio.rig().softboxes));
    let is_built_in = |light: Element| softboxes.iter().any(|softbox| is_named(light, softbox.name));
    let lights = node.field("lights");
    let built_in = Vec::from_iter(items_of(text.get(&lights)).map(is_built_in));
    if !built_in.contains(&false) && items_of(text.get(&node.field("children"))).next().is_none() {
        return text.remove(node);
    }
    for index in (0..built_in.len()).rev().filter(|&index| built_in[index]) {
        text.remove(&lights.item(index))?;
    }
    text.remove(&node.field("shape"))?;
    text.remove_if_present(&node.field("material"))?;
    text.set(&node.field("name"), &format_string("group"))
}

/// A model's sun cannot be removed, so it is turned off.
fn remove_suns(text: &mut SceneText, world: &World) -> Option<()> {
    for (light, item) in (0..).zip(&world.outline.lights) {
        if item.is_from_model() && world.scene_lights[light].desc.kind == LightKind::Sun {
            text.set(&doc_path_of_light(world, light).field("intensity"), "(0, 0, 0)")?;
        }
    }
    let lights = DocPath::of("lights");
    for index in (0..text.get(&lights).map_or(0, |list| list.members().len())).rev() {
        if text.get(&lights.item(index))?.variant() == "Sun" {
            text.remove(&lights.item(index))?;
        }
    }
    if text.get(&lights).is_some_and(|list| list.text().split_whitespace().eq(["[", "]"])) {
        text.remove(&lights)?;
    }
    Some(())
}

/// Far from the subject only the sky lights the ground. A background of that radiance hides the horizon. Nothing
/// changes unless there is a studio under a uniform sky.
pub fn match_background_to_ground(text: &mut SceneText) -> Option<()> {
    let color_of = |path: DocPath| text.get(&path.field("color"))?.vector();
    let Some((albedo, sky)) = color_of(DocPath::of("materials").key(STUDIO)).zip(color_of(DocPath::of("sky"))) else {
        return Some(());
    };
    let radiance = albedo.component_mul(&sky);
    text.set(&DocPath::of("film").field("background"), &format_rounded(radiance.as_slice(), radiance.max()))
}
