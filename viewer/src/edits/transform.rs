//! Moves, turns and scales nodes and lights in world space, by writing the fields that they have in their parents'.

use super::{BROKEN_TEXT, Editing};
use crate::selection::Item;
use anyhow::{Context, Result, ensure};
use nalgebra::{Matrix3, Rotation3, Unit, Vector3};
use tandem_formats::document::{DocPath, Element, format_numbers, format_rounded};
use tandem_world::description::{Kind, light};
use tandem_world::{Affine, limits};

type Vector = Vector3<f64>;

pub const TRS_FIELDS: [&str; 3] = ["position", "rotation", "scale"];
const LIGHT_POINTS: [&str; 2] = ["position", "look_at"];
const LIGHT_DIRECTIONS: [&str; 2] = ["direction", "up"];

/// A change since the start of a drag.
#[derive(Clone, Copy)]
pub enum Delta {
    Move(Vector),
    /// About the selection's centre, in degrees.
    Turn(Unit<Vector>, f64),
    /// Along the active node's own axes, from the middle of the selection's underside.
    Scale(Vector),
}

/// Where some items were at the start of a drag.
pub struct Placements {
    items: Vec<Placement>,
    centre: Vector,
    underside: Vector,
}

struct Placement {
    path: DocPath,
    parent_to_world: Affine,
    world_to_parent: Affine,
    fields: Fields,
}

enum Fields {
    Node {
        trs: [Vector; 3],
        to_world: Box<Affine>,
        /// Takes the space of its `rotation` to the world. For a model's part, that is after the part's own transform.
        rotation_to_world: Matrix3<f64>,
    },
    /// Those of its points, directions and sizes that it has.
    Light(Vec<(&'static str, Vec<f64>)>),
}

fn rotation_of(degrees: Vector) -> Rotation3<f64> {
    let radians = degrees.map(f64::to_radians);
    Rotation3::from_euler_angles(radians.x, radians.y, radians.z)
}

fn degrees_of(rotation: Rotation3<f64>) -> Vector {
    let (x, y, z) = rotation.euler_angles();
    Vector::new(x, y, z).map(|radians| (100.0 * radians.to_degrees()).round() / 100.0)
}

/// Turns Euler angles about an axis. Where it can, it changes only one of them, so that keys can hold whole turns.
fn turned(degrees: Vector, axis: Unit<Vector>, angle: f64) -> Vector {
    let index = axis.iamax();
    // The angles apply in the order X, Y, Z.
    let is_last_applied = degrees.iter().skip(index + 1).all(|&later| later == 0.0);
    if is_last_applied && axis[index].abs() > 1.0 - 1e-9 {
        return degrees + Vector::ith(index, (100.0 * angle * axis[index].signum()).round() / 100.0);
    }
    degrees_of(Rotation3::from_axis_angle(&axis, angle.to_radians()) * rotation_of(degrees))
}

/// To four significant digits, and within a scene's limits.
fn round_scale(scale: f64) -> f64 {
    let size = scale.abs().clamp(*limits::SCALE.start(), *limits::SCALE.end());
    format!("{size:.3e}").parse().unwrap_or(size).copysign(scale)
}

/// The rotation and the scale of a linear map. `None` if it shears.
fn decompose(linear: Matrix3<f64>) -> Option<[Vector; 2]> {
    let mut scale = Vector::from_fn(|axis, _| linear.column(axis).norm());
    scale.x *= linear.determinant().signum();
    let rotation = linear * Matrix3::from_diagonal(&scale.map(f64::recip));
    let is_orthonormal = (rotation.transpose() * rotation - Matrix3::identity()).norm() < 1e-3;
    is_orthonormal.then(|| [degrees_of(Rotation3::from_matrix_unchecked(rotation)), scale.map(round_scale)])
}

/// The scene's size in a parent's units, by which the positions of its children are rounded.
fn magnitude_in(world_to_parent: &Affine, scene_radius: f64) -> f64 {
    scene_radius * world_to_parent.linear.determinant().abs().cbrt()
}

impl Placement {
    /// Adds a world-space offset to a position. Only the offset is rounded, so the user's own digits stay.
    fn shifted(&self, position: Vector, offset: Vector, scene_radius: f64) -> Vector {
        let step = 10f64.powf(magnitude_in(&self.world_to_parent, scene_radius).log10().round() - 4.0);
        position + (self.world_to_parent.linear * offset).map(|length| (length / step).round() * step)
    }
}

impl Placements {
    /// How far a world-space point moves. A scale is along `axes`.
    fn offset_of(&self, point: Vector, delta: Delta, axes: Matrix3<f64>) -> Vector {
        match delta {
            Delta::Move(offset) => offset,
            Delta::Turn(axis, degrees) => {
                self.centre + Rotation3::from_axis_angle(&axis, degrees.to_radians()) * (point - self.centre) - point
            }
            Delta::Scale(factors) => {
                let scaling = axes.try_inverse().map(|inverse| axes * Matrix3::from_diagonal(&factors) * inverse);
                self.underside + scaling.unwrap_or(Matrix3::identity()) * (point - self.underside) - point
            }
        }
    }
}

impl Editing<'_> {
    /// A node's position, rotation and scale at the current time. For a model's part, they add to the part's own.
    pub(super) fn trs_of(&self, node: u32) -> [Vector; 3] {
        let element = self.get(&Item::Node(node).path(self.world));
        let keyed = self.world.keyed_trs(node);
        [0, 1, 2].map(|index| {
            let field = TRS_FIELDS[index];
            match keyed.filter(|_| element.is_some_and(|element| element.is_keyed(field))) {
                Some(keyed) => keyed[index],
                None => {
                    let default = Vector::repeat(if field == "scale" { 1.0 } else { 0.0 });
                    element.and_then(|element| element.field(field)?.vector()).unwrap_or(default)
                }
            }
        })
    }

    fn light_fields(&self, light: u32) -> Vec<(&'static str, Vec<f64>)> {
        let desc = &self.world.scene_lights[light].desc;
        let mut fields = Vec::new();
        for param in desc.kind.params() {
            let is_aimed_by_default = *param == light::DIRECTION && desc.direction().is_none() && desc.beams.is_empty();
            let is_size = [light::RECTANGLE_SIZE, light::DISC_RADIUS, light::RADIUS].contains(param);
            let is_vector = LIGHT_POINTS.contains(&param.name) || LIGHT_DIRECTIONS.contains(&param.name);
            let value = match desc.params.given(param) {
                _ if is_aimed_by_default => light::DOWN.into(),
                _ if is_size => desc.params.value(param),
                Some(value) if is_vector => value,
                _ => continue,
            };
            fields.push((param.name, value.0[..param.param_type.components()].to_vec()));
        }
        fields
    }

    fn placement_of(&self, item: Item) -> Result<Placement> {
        let world = self.world;
        let parent_to_world = world.to_world(item.parent(world));
        let world_to_parent = parent_to_world.try_inverse().context("its parent has no size at this time")?;
        let fields = match item {
            Item::Light(light) => Fields::Light(self.light_fields(light)),
            Item::Node(node) => {
                let trs @ [position, rotation, scale] = self.trs_of(node);
                let to_world = world.to_world(Some(node));
                let undo_fields = Affine::from_parts(position, rotation, scale).try_inverse();
                let of_part =
                    undo_fields.filter(|_| item.owner(world).is_some()).map(|undo| to_world.linear * undo.linear);
                Fields::Node {
                    trs,
                    to_world: to_world.into(),
                    rotation_to_world: of_part.unwrap_or(parent_to_world.linear),
                }
            }
        };
        Ok(Placement { path: item.path(world), parent_to_world, world_to_parent, fields })
    }

    /// `centre` is that of the items' bounds, and `underside` is below it.
    pub fn placements(&self, items: &[Item], centre: Vector, underside: Vector) -> Result<Placements> {
        let items = items.iter().map(|&item| self.placement_of(item)).collect::<Result<_>>()?;
        Ok(Placements { items, centre, underside })
    }

    /// Writes a field of a node, unless that would change nothing. `start` is its value before the edit began.
    fn write_trs_field(&mut self, node: &DocPath, field: &'static str, start: Vector, value: Vector) -> Result<()> {
        let is_keyed = self.get(node).is_some_and(|node| node.is_keyed(field));
        let holder = if is_keyed { self.current_key(node) } else { Some(node.clone()) };
        let current = holder.and_then(|holder| self.get(&holder.field(field))?.vector()).unwrap_or(start);
        if current == value { Ok(()) } else { self.set_or_key(node, field, &format_numbers(value.as_slice())) }
    }

    pub fn transform(&mut self, start: &Placements, delta: Delta) -> Result<()> {
        let radius = f64::from(self.world.initial_radius());
        for placement in &start.items {
            match &placement.fields {
                Fields::Node { trs, to_world, rotation_to_world } => {
                    let [position, mut rotation, mut scale] = *trs;
                    let position =
                        placement.shifted(position, start.offset_of(to_world.position, delta, to_world.linear), radius);
                    match delta {
                        Delta::Move(_) => {}
                        Delta::Turn(axis, degrees) => {
                            let inverse = rotation_to_world.try_inverse().context("it has no size at this time")?;
                            // A mirrored space turns the other way.
                            let own_axis = Unit::new_normalize(inverse * *axis * inverse.determinant().signum());
                            rotation = turned(rotation, own_axis, degrees);
                        }
                        Delta::Scale(factors) => {
                            scale =
                                scale.zip_map(
                                    &factors,
                                    |old, factor| if factor == 1.0 { old } else { round_scale(old * factor) },
                                );
                        }
                    }
                    for ((field, old), new) in TRS_FIELDS.into_iter().zip(trs).zip([position, rotation, scale]) {
                        self.write_trs_field(&placement.path, field, *old, new)?;
                    }
                }
                Fields::Light(fields) => {
                    for (field, value) in fields {
                        if let Some(new) = transformed_light_field(start, placement, field, value, delta, radius) {
                            self.set(&placement.path.field(field), &new)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Rewrites the items' fields for another parent, so that they stay where they are.
    pub(super) fn keep_world_transforms(&mut self, items: &[Item], new_parent: Option<u32>) -> Result<()> {
        let world_to_new =
            self.world.to_world(new_parent).try_inverse().context("that node has no size at this time")?;
        for &item in items {
            let placement = self.placement_of(item)?;
            let old_to_new = world_to_new * placement.parent_to_world;
            let magnitude = magnitude_in(&world_to_new, self.world.initial_radius().into());
            let keeps_axes = (old_to_new.linear - Matrix3::identity()).norm() < 1e-9;
            if keeps_axes && old_to_new.position.norm() < 1e-9 * magnitude {
                continue;
            }
            let name = item.name(self.world);
            let path = &placement.path;
            match placement.fields {
                Fields::Node { trs: [position, rotation, scale], .. } => {
                    let element: Element = self.get(path).context(BROKEN_TEXT)?;
                    let has_keys = TRS_FIELDS.into_iter().any(|field| element.is_keyed(field));
                    ensure!(!has_keys, "{name} has keys, which would not fit that parent");
                    let local = old_to_new * Affine::from_parts(position, rotation, scale);
                    self.set(&path.field("position"), &format_rounded(local.position.as_slice(), magnitude))?;
                    if !keeps_axes {
                        let [new_rotation, new_scale] =
                            decompose(local.linear).with_context(|| format!("an uneven scale would shear {name}"))?;
                        self.write_trs_field(path, "rotation", rotation, new_rotation)?;
                        self.write_trs_field(path, "scale", scale, new_scale)?;
                    }
                }
                Fields::Light(fields) => {
                    for (field, value) in fields.into_iter().filter(|(_, value)| value.len() == 3) {
                        let new = if LIGHT_POINTS.contains(&field) {
                            format_rounded(old_to_new.transform_point(Vector::from_vec(value)).as_slice(), magnitude)
                        } else {
                            format_rounded((old_to_new.linear * Vector::from_vec(value)).normalize().as_slice(), 1.0)
                        };
                        self.set(&path.field(field), &new)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// `None` if the field stays. A light that is moved goes on aiming at its `look_at`.
fn transformed_light_field(
    start: &Placements,
    light: &Placement,
    field: &str,
    value: &[f64],
    delta: Delta,
    scene_radius: f64,
) -> Option<String> {
    let vector = || Vector::from_column_slice(value);
    match (field, delta) {
        ("position", _) | ("look_at", Delta::Turn(..)) => {
            let offset = start.offset_of(light.parent_to_world.transform_point(vector()), delta, Matrix3::identity());
            Some(format_numbers(light.shifted(vector(), offset, scene_radius).as_slice()))
        }
        ("direction" | "up", Delta::Turn(axis, degrees)) => {
            let in_world =
                Rotation3::from_axis_angle(&axis, degrees.to_radians()) * (light.parent_to_world.linear * vector());
            Some(format_rounded((light.world_to_parent.linear * in_world).normalize().as_slice(), 1.0))
        }
        ("size" | "radius", Delta::Scale(factors)) if value[0] > 0.0 => {
            Some(format_numbers(&Vec::from_iter(value.iter().map(|length| round_scale(length * factors.x)))))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turning_euler_angles_composes_the_rotations() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let degrees = Vector::from_fn(|_, _| if rng.bool() { 0.0 } else { 360.0 * rng.f64() - 180.0 });
            let axis = Unit::new_normalize(Vector::ith(rng.usize(..3), if rng.bool() { 1.0 } else { -1.0 }));
            let angle = 720.0 * rng.f64() - 360.0;
            let expected = Rotation3::from_axis_angle(&axis, angle.to_radians()) * rotation_of(degrees);
            assert!((rotation_of(turned(degrees, axis, angle)).matrix() - expected.matrix()).norm() < 1e-3);
        }
        assert_eq!(turned(Vector::new(-90.0, 170.0, 0.0), Vector::y_axis(), 200.0), Vector::new(-90.0, 370.0, 0.0));
    }
}
