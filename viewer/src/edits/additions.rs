//! Adds shapes, volumes, lights and models, at a place and a size that suit the view.

use super::hierarchy::names_in;
use super::{Editing, round_length, unused_name};
use crate::selection::{Item, StoredItem, light_kind_name};
use anyhow::Result;
use nalgebra::{Rotation3, Vector3};
use std::ops::RangeInclusive;
use std::path::Path;
use tandem_bvh::Aabb;
use tandem_formats::asset::MODEL_EXTENSIONS;
use tandem_formats::document::{DocPath, format_numbers, format_rounded, format_string};
use tandem_world::description::{Kind, LightKind, ShapeKind};
use tandem_world::{View, World, limits};

type Vector = Vector3<f64>;

/// The width of a new shape, as a fraction of the view's height.
const SHAPE_SIZE: f64 = 0.25;
/// What a new light gives its target. It is about that of a sun.
const IRRADIANCE: f64 = 2.0;
/// The scene's size over that of a model that is imported into it. Outside this range, the model is probably in other
/// units.
const PLAUSIBLE_SIZE_RATIOS: RangeInclusive<f64> = 0.1..=100.0;

#[derive(Clone, Copy)]
pub enum Addition {
    Shape(ShapeKind),
    Fog,
    Cloud,
    Light(LightKind),
}

impl Addition {
    pub fn shapes() -> [Self; 10] {
        use ShapeKind::*;
        [Plane, Box, Sphere, Cylinder, Cone, Torus, Prism, Quad, Disc, Text].map(Self::Shape)
    }

    pub fn name(self) -> String {
        match self {
            Self::Shape(ShapeKind::Plane) => "floor".into(),
            Self::Shape(kind) => kind.name().to_lowercase(),
            Self::Fog => "fog".into(),
            Self::Cloud => "cloud".into(),
            Self::Light(kind) => light_kind_name(kind).into(),
        }
    }
}

/// Where there is room for something new.
#[derive(Clone)]
pub struct Surroundings {
    view: View,
    aspect: f64,
    /// What is at the centre of the view.
    target: Vector,
    /// The bounds of all but the planes, if there is anything.
    subject: Option<Aabb>,
    /// Points on the floor at the subject's edge, each with the way outwards. There are none if the camera is inside it.
    edges: Vec<(Vector, Vector)>,
}

fn radius_of(bounds: &Aabb) -> f64 {
    0.5 * Vector3::from(bounds.extent()).cast::<f64>().norm()
}

fn middle_of_underside(bounds: &Aabb) -> Vector {
    Vector3::new(bounds.centre()[0], bounds.min[1], bounds.centre()[2]).cast()
}

impl Surroundings {
    /// `target` is the surface at the centre of the view, if there is one.
    pub fn new(world: &World, view: View, [width, height]: [u32; 2], target: Option<Vector>) -> Self {
        let subject = world.hull_points(None).next().map(|_| world.framing_bounds());
        let is_around_camera = |bounds: &Aabb| {
            (0..3).all(|axis| (bounds.min[axis]..=bounds.max[axis]).contains(&(view.position[axis] as f32)))
        };
        let mut edges = Vec::new();
        if let Some(bounds) = subject.filter(|bounds| !is_around_camera(bounds)) {
            let base = middle_of_underside(&bounds);
            let right =
                view.axes()[0].component_mul(&Vector::new(1.0, 0.0, 1.0)).try_normalize(1e-6).unwrap_or(Vector::x());
            // To the right, to the left, and then towards the camera.
            for degrees in [0.0f64, 180.0, -45.0, -135.0, -90.0] {
                let outwards = Rotation3::new(degrees.to_radians() * Vector::y()) * right;
                let reach = world.hull_points(None).map(|point| (point - base).dot(&outwards)).fold(0.0, f64::max);
                edges.push((base + reach.min(radius_of(&bounds)) * outwards, outwards));
            }
        }
        let centre = subject.filter(|_| !edges.is_empty()).map(|bounds| Vector3::from(bounds.centre()).cast());
        let target = centre.or(target).unwrap_or(view.position + view.focus_distance * view.forward);
        Self { view, aspect: f64::from(width) / f64::from(height), target, subject, edges }
    }

    /// Whether the scene has nothing but planes.
    pub fn is_empty(&self) -> bool {
        self.subject.is_none()
    }

    fn distance(&self) -> f64 {
        (self.target - self.view.position).norm().max(1e-6)
    }

    fn is_in_view(&self, point: Vector) -> bool {
        let [across, up, depth] = self.view.axes().map(|axis| (point - self.view.position).dot(&axis));
        depth > 0.0 && (across / self.aspect).abs().max(up.abs()) < 0.5 * self.view.height_at(depth)
    }

    /// The middle of the underside for something new: beside the subject and in view if possible.
    fn place_for(&self, half_width: f64) -> Vector {
        let mut places = self.edges.iter().map(|(edge, outwards)| edge + 1.2 * half_width * outwards);
        places.clone().find(|&place| self.is_in_view(place)).or(places.next()).unwrap_or(self.target)
    }

    fn floor_height(&self) -> f64 {
        self.subject.map_or(0.0, |bounds| bounds.min[1].into())
    }

    /// Above and to the left of the camera. In a room that might be behind a wall, so there it is at the camera.
    fn light_position(&self) -> Vector {
        if self.subject.is_some() && self.edges.is_empty() {
            return self.view.position;
        }
        let [right, up, forward] = self.view.axes();
        self.target + self.distance() * (0.5 * up - 0.8 * right - 0.6 * forward).normalize()
    }
}

/// A shape of this half width, and the height of its centre above its underside.
fn shape_text(kind: ShapeKind, half: f64) -> (String, f64) {
    let [radius, side] = [half, 2.0 * half].map(|length| format_numbers(&[length]));
    let name = kind.name();
    match kind {
        ShapeKind::Box => (format!("Box(size: ({side}, {side}, {side}))"), half),
        ShapeKind::Sphere => (format!("Sphere(radius: {radius})"), half),
        ShapeKind::Torus => (format!("Torus(radius: {radius})"), 0.25 * half),
        // Flat shapes lie just above the floor.
        ShapeKind::Quad => (format!("Quad(size: ({side}, {side}))"), 0.01 * half),
        ShapeKind::Disc => (format!("Disc(radius: {radius})"), 0.01 * half),
        ShapeKind::Text => (format!("Text(text: \"Text\", size: {side})"), 0.0),
        _ => (format!("{name}(radius: {radius}, height: {side})"), half),
    }
}

fn light_fields(kind: LightKind, surroundings: &Surroundings) -> String {
    let from = surroundings.light_position();
    let distance = (surroundings.target - from).norm().max(1e-6);
    let lengths = |lengths: &[f64]| format_rounded(lengths, 10.0 * distance);
    let intensity = (IRRADIANCE * distance * distance).min(limits::MAGNITUDE);
    let placed = format!(
        "position: {}, intensity: {}",
        lengths(from.as_slice()),
        format_rounded(&[intensity; 3], 100.0 * intensity)
    );
    let aimed = format!("{placed}, look_at: {}", lengths(surroundings.target.as_slice()));
    match kind {
        LightKind::Point => format!("{placed}, radius: {}", lengths(&[0.02 * distance])),
        LightKind::Spot => format!("{aimed}, outer: 20, radius: {}", lengths(&[0.02 * distance])),
        LightKind::Rectangle => format!("{aimed}, size: {}", lengths(&[0.5 * distance; 2])),
        LightKind::Disc => format!("{aimed}, radius: {}", lengths(&[0.25 * distance])),
        LightKind::Sun => {
            let direction = (surroundings.target - from).try_normalize(0.0).unwrap_or(-Vector::y());
            format!(
                "direction: {}, irradiance: {}, size: 2",
                format_rounded(direction.as_slice(), 10.0),
                format_numbers(&[IRRADIANCE; 3])
            )
        }
    }
}

impl Editing<'_> {
    fn quoted_unused_name(&self, stem: &str) -> String {
        let names = names_in(self.world);
        format_string(&unused_name(stem, |name| names.contains(name)))
    }

    pub fn add(&mut self, addition: Addition, surroundings: &Surroundings) -> Result<StoredItem> {
        let name = self.quoted_unused_name(&addition.name());
        let half = round_length(0.5 * SHAPE_SIZE * surroundings.view.height_at(surroundings.distance()));
        let beside_subject = |height: f64| surroundings.place_for(half) + height * Vector::y();
        let on_floor = |height: f64| (surroundings.floor_height() + height) * Vector::y();
        let (shape, position, material) = match addition {
            Addition::Light(kind) => {
                let light = format!("{}(name: {name}, {})", kind.name(), light_fields(kind, surroundings));
                return self.append(&DocPath::of("lights"), &light).map(StoredItem::light);
            }
            Addition::Shape(ShapeKind::Plane) => ("Plane".into(), on_floor(0.0), None),
            Addition::Shape(kind) => {
                let (shape, height) = shape_text(kind, half);
                (shape, beside_subject(height), None)
            }
            Addition::Fog => {
                let scattering = format_numbers(&[round_length(0.3 / surroundings.distance()); 3]);
                let volume = format!(
                    "Volume(scattering: {scattering}, anisotropy: 0.4, falloff: {})",
                    format_numbers(&[2.0 * half])
                );
                ("Plane".into(), on_floor(half), Some(volume))
            }
            Addition::Cloud => {
                let pattern =
                    format!("Turbulence(colors: ((0, 0, 0), (1, 1, 1)), scale: {})", format_numbers(&[2.0 / half]));
                let density = format_string(&self.add_texture("cloud", &pattern)?);
                let volume =
                    format!("Volume(scattering: {}, density_texture: {density})", format_numbers(&[5.0 / half; 3]));
                (shape_text(ShapeKind::Sphere, half).0, beside_subject(half), Some(volume))
            }
        };
        let position = format_rounded(position.as_slice(), half);
        let node =
            self.append(&DocPath::of("nodes"), &format!("(name: {name}, shape: {shape}, position: {position})"))?;
        if let Some(material) = material {
            let material_name = self.add_material(&addition.name(), &material)?;
            self.set(&node.field("material"), &format_string(&material_name))?;
        }
        Ok(StoredItem::node(node))
    }

    /// `file` is the model's name in the scene. Its size is not known until it has loaded, so call
    /// [`Self::place_import`] then.
    pub fn import(&mut self, file: &str) -> Result<StoredItem> {
        let path = Path::new(file);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let shape = if MODEL_EXTENSIONS.iter().any(|&model| extension == model) { "Model" } else { "Mesh" };
        let name = self.quoted_unused_name(&path.file_stem().unwrap_or_default().to_string_lossy());
        let node = format!("(name: {name}, shape: {shape}(file: {}))", format_string(file));
        self.append(&DocPath::of("nodes"), &node).map(StoredItem::node)
    }

    /// Stands a new model on the floor, in the `surroundings` that it was imported into. Returns its scale.
    pub fn place_import(&mut self, node: u32, surroundings: &Surroundings) -> Result<f64> {
        let bounds = Aabb::from_points(self.world.hull_points(Some(node)).map(|point| point.cast::<f32>().into()));
        if bounds.is_empty() || bounds.min == bounds.max {
            return Ok(1.0);
        }
        let size_ratio = surroundings.subject.map_or(1.0, |subject| radius_of(&subject) / radius_of(&bounds));
        let is_in_other_units = !PLAUSIBLE_SIZE_RATIOS.contains(&size_ratio);
        let scale = if is_in_other_units { 10f64.powf((0.5 * size_ratio).log10().round()) } else { 1.0 };
        let half_width = 0.5 * scale * f64::from(bounds.extent()[0].max(bounds.extent()[2]));
        let place = if surroundings.subject.is_some() { surroundings.place_for(half_width) } else { Vector::zeros() };

        let path = Item::Node(node).path(self.world);
        let position = place - scale * middle_of_underside(&bounds);
        self.set(&path.field("position"), &format_rounded(position.as_slice(), scale * radius_of(&bounds)))?;
        if scale != 1.0 {
            self.set(&path.field("scale"), &format_numbers(&[scale; 3]))?;
        }
        Ok(scale)
    }
}
