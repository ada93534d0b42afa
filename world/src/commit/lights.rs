//! The list of lights, and the chance of choosing each.

use super::instances::Placed;
use super::{light_tree, running_totals};
use crate::World;
use crate::skies::Recipe;
use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::{Light, Source, SphereLight, Spot, TriangleLight};
use tandem_kernels::math::{Rgb, Vec3, luminance};
use tandem_tiles::LightTable;

/// How much of a sun's or sky's power reaches what is in view is a guess. So where a scene has both distant lights
/// and near ones, neither kind gets less than this share of the samples.
const LEAST_SHARE: f64 = 0.25;
/// Of a near light's share of the power, so that its weight does not vanish in rounding.
const LEAST_POWER: f32 = 1e-12;

#[derive(Default)]
pub struct Lighting {
    pub table: LightTable,
    made_from: Inputs,
    /// Each glowing instance, and its `first_light`.
    first_lights: Vec<(u32, u32)>,
}

/// All that the table depends on, so that it is left alone while only other things move.
#[derive(Default, PartialEq)]
struct Inputs {
    lamps: Vec<Source>,
    /// Each with its index and the revision of its mesh.
    emitters: Vec<(u32, Instance, u64)>,
    emissions: Vec<(u32, Rgb)>,
    sky_fluence: f64,
    /// What a distant light shines on.
    cross_section: f64,
}

impl Lighting {
    pub fn update(&mut self, world: &World, placed: &mut Placed, sky_fluence: f64) {
        let mut lamps: Vec<_> = world.lamps.values().flat_map(|lamp| lamp.in_world(&world.graph)).collect();
        for lamp in &mut lamps {
            if let Source::Point(point) | Source::Spot(Spot { point, .. }) = lamp {
                point.position = (point.position.cast() - world.origin).cast();
            }
        }
        if let Some(Recipe::Daylight(daylight)) = world.sky_recipe {
            lamps.push(daylight.sun());
        }
        let emitter = |&index: &u32| {
            let instance = Instance { first_light: 0, ..placed.instances[index as usize] };
            (index, instance, if let Shape::Mesh(mesh) = instance.shape { world.meshes[mesh].revision } else { 0 })
        };
        let has_near = !placed.emitters.is_empty() || !lamps.iter().all(is_distant);
        let mut cross_section = 1.0;
        if has_near && (sky_fluence > 0.0 || lamps.iter().any(is_distant)) {
            let shapes = placed.instances.iter().map(|instance| instance.shape).zip(placed.boxes.iter().copied());
            // It is a guess anyway, and rounded it seldom changes.
            cross_section = (PI * f64::from(world.radius_of(shapes)).powi(2)).log2().round().exp2();
        }
        let glowing = world.materials.iter().filter(|(_, material)| material.emits());
        let emissions = glowing.map(|(index, material)| (index, material.emission)).collect();
        let inputs = Inputs {
            lamps,
            emitters: placed.emitters.iter().map(emitter).collect(),
            emissions,
            sky_fluence,
            cross_section,
        };
        if inputs != self.made_from {
            *self = world.gather_lights(inputs, &placed.instances);
        }
        for &(index, first) in &self.first_lights {
            if placed.instances[index as usize].first_light != first {
                Arc::make_mut(&mut placed.instances)[index as usize].first_light = first;
            }
        }
    }
}

fn is_distant(source: &Source) -> bool {
    matches!(source, Source::Sun(_) | Source::Sky)
}

/// The instance and triangle that a ray hits it as.
fn primitive_of(source: &Source) -> Option<(u32, u32)> {
    match source {
        Source::Triangle(triangle) => Some((triangle.instance, triangle.triangle)),
        Source::Sphere(sphere) => Some((sphere.instance, 0)),
        _ => None,
    }
}

impl World {
    /// The index and radiance of each triangle that emits. `material` is as in an `Instance`.
    pub(crate) fn glowing_triangles(&self, mesh: u32, material: u32) -> impl Iterator<Item = (u32, Rgb)> {
        (0..).zip(&*self.meshes[mesh].data().triangles).filter_map(move |(index, triangle)| {
            let material = &self.materials[if material == NONE { triangle.material } else { material }];
            material.emits().then_some((index, material.emission))
        })
    }

    fn gather_lights(&self, inputs: Inputs, instances: &[Instance]) -> Lighting {
        let (mut sources, mut places, mut first_lights) = (inputs.lamps.clone(), Vec::new(), Vec::new());
        sources.push(Source::Sky);
        for &(index, ref instance, _) in &inputs.emitters {
            let before = sources.len();
            match instance.shape {
                Shape::Mesh(mesh) => {
                    let light = |(triangle, radiance)| self.triangle_light(mesh, triangle, index, instance, radiance);
                    sources.extend(self.glowing_triangles(mesh, instance.material).map(light).map(Source::Triangle));
                }
                Shape::Sphere | Shape::Solid(_) => {
                    let radiance = self.materials[instance.material].emission;
                    sources.push(Source::Sphere(SphereLight { instance: index, radiance }));
                }
                // No point on them can be chosen by area. Scattered rays find them.
                Shape::Plane | Shape::Figure(_) => {}
            }
            if let [Some((_, first)), Some((_, last))] =
                [sources.get(before), sources.last()].map(|it| primitive_of(it?))
            {
                first_lights.push((index, (places.len() as u32).wrapping_sub(first)));
                places.resize(places.len() + (last - first + 1) as usize, NONE);
            }
        }
        let powered = sources
            .into_iter()
            .map(|source| (source, power(&source, instances, inputs.cross_section, inputs.sky_fluence)));
        let (distant, near): (Vec<_>, Vec<_>) =
            powered.filter(|light| light.1 > 0.0).partition(|light| is_distant(&light.0));

        let [distant_power, near_power] =
            [&distant, &near].map(|lights| lights.iter().map(|light| light.1).sum::<f64>());
        let mut weights: Vec<_> = distant.iter().map(|light| light.1).collect();
        let most = (1.0 - LEAST_SHARE) / LEAST_SHARE;
        let is_mixed = near_power > 0.0 && distant_power > 0.0;
        weights.push(if is_mixed { near_power.clamp(distant_power / most, distant_power * most) } else { near_power });
        let totals = running_totals(&weights);
        let probability = |index: usize| (totals[index + 1] - totals[index]) as f32 / TOTAL as f32;

        let share = |power: f64| ((power / near_power) as f32).max(LEAST_POWER);
        let clusters: Vec<_> = near
            .iter()
            .filter_map(|(source, power)| light_tree::cluster_of(source, instances, share(*power)))
            .collect();
        let tree = light_tree::build(&clusters, distant.len() as u32);
        for ((instance, triangle), place) in
            near.iter().zip(tree.places).filter_map(|(light, place)| Some((primitive_of(&light.0)?, place)))
        {
            let (_, first) = first_lights[first_lights.partition_point(|first| first.0 < instance)];
            places[first.wrapping_add(triangle) as usize] = place;
        }
        let table = LightTable {
            sky_probability: distant.iter().position(|light| light.0 == Source::Sky).map_or(0.0, probability),
            strengths: [
                near_power as f32,
                distant
                    .iter()
                    .map(|light| if let Source::Sun(sun) = light.0 { luminance(sun.irradiance) } else { 0.0 })
                    .sum(),
            ],
            distant_light: (0.5 * distant_power / inputs.cross_section) as f32,
            has_sun_discs: distant.iter().any(|light| matches!(light.0, Source::Sun(sun) if sun.cap > 0.0)),
            near_probability: probability(distant.len()),
            all: distant.iter().chain(&near).map(|light| Light(light.0)).collect(),
            totals: totals.into(),
            nodes: tree.nodes.into(),
            links: tree.links.into(),
            parents: tree.parents.into(),
            places: places.into(),
        };
        Lighting { table, made_from: inputs, first_lights }
    }

    fn triangle_light(
        &self,
        mesh: u32,
        triangle: u32,
        index: u32,
        instance: &Instance,
        radiance: Rgb,
    ) -> TriangleLight {
        let mesh = &self.meshes[mesh];
        let corners @ [a, b, c] = mesh.corners(&mesh.data().triangles[triangle as usize]);
        let area_vector = |[first, second]: [Vec3; 2]| first.cast::<f64>().cross(&second.cast());
        let (normal, size) = (area_vector([b - a, c - a]).normalize().cast(), (b - a).amax().max((c - a).amax()));
        let placed = corners.map(|corner| instance.pose.place(corner, normal, size));
        let edges = [b - a, c - a].map(|edge| instance.pose.to_world.apply(edge));
        TriangleLight {
            corner: placed[0].position,
            edges,
            normal: placed[0].normal,
            area: 0.5 * area_vector(edges).norm() as f32,
            margin: placed.iter().map(|corner| corner.margin).fold(0.0, f32::max),
            radiance,
            instance: index,
            triangle,
        }
    }
}

/// A distant light's power is what it shines on `cross_section`.
fn power(source: &Source, instances: &[Instance], cross_section: f64, sky_fluence: f64) -> f64 {
    let (color, extent) = match *source {
        Source::Triangle(triangle) => (triangle.radiance, PI * f64::from(triangle.area)),
        Source::Sphere(sphere) => {
            // An ellipsoid's area is roughly that of the sphere with its mean semi-axis.
            let squares: f32 =
                instances[sphere.instance as usize].hull().pose.to_world.0.iter().map(|row| row.norm_squared()).sum();
            (sphere.radiance, PI * 2.0 * TAU * f64::from(squares) / 3.0)
        }
        Source::Point(point) => (point.intensity, 2.0 * TAU),
        Source::Spot(spot) => (spot.point.intensity, TAU * (1.0 - f64::from(0.5 * (spot.inner + spot.outer)).cos())),
        Source::Sun(sun) => (sun.irradiance, cross_section),
        Source::Sky => return sky_fluence * cross_section,
    };
    f64::from(luminance(color)) * extent
}
