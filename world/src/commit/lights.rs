//! The list of lights, and the chance of choosing each.

use super::instances::Placed;
use super::running_totals;
use crate::World;
use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::{Light, Source, SphereLight, TriangleLight};
use tandem_kernels::math::{Rgb, Vec3, luminance};
use tandem_tiles::LightTable;

/// How much of a sun's or sky's power reaches what is in view is a guess. So where a scene has both distant lights
/// and near ones, neither kind gets less than this share of the samples.
const LEAST_SHARE: f64 = 0.25;

#[derive(Default)]
pub struct Lighting {
    pub table: LightTable,
    made_from: Inputs,
    /// Each glowing sphere's instance and `light_probability`.
    sphere_chances: Vec<(u32, f32)>,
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
        let lamps: Vec<_> = world.lamps.values().filter_map(|lamp| lamp.in_world(&world.graph)).collect();
        let emitter = |&index: &u32| {
            let instance = Instance { light_probability: 0.0, ..placed.instances[index as usize] };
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
        for &(index, chance) in &self.sphere_chances {
            if placed.instances[index as usize].light_probability != chance {
                Arc::make_mut(&mut placed.instances)[index as usize].light_probability = chance;
            }
        }
    }
}

fn is_distant(source: &Source) -> bool {
    matches!(source, Source::Sun(_) | Source::Sky)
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
        let (mut sources, Inputs { cross_section, sky_fluence, .. }) = (inputs.lamps.clone(), &inputs);
        sources.push(Source::Sky);
        for &(index, ref instance, _) in &inputs.emitters {
            match instance.shape {
                Shape::Mesh(mesh) => {
                    let light = |(triangle, radiance)| self.triangle_light(mesh, triangle, index, instance, radiance);
                    sources.extend(self.glowing_triangles(mesh, instance.material).map(light).map(Source::Triangle));
                }
                Shape::Sphere => {
                    let radiance = self.materials[instance.material].emission;
                    sources.push(Source::Sphere(SphereLight { instance: index, radiance }));
                }
                // No point on it can be chosen by area. Scattered rays find it.
                Shape::Plane => {}
            }
        }
        let powered =
            sources.into_iter().map(|source| (source, power(&source, instances, *cross_section, *sky_fluence)));
        let (sources, powers): (Vec<_>, Vec<_>) = powered.filter(|light| light.1 > 0.0).unzip();

        let total = |distant| {
            sources.iter().zip(&powers).filter(|light| is_distant(light.0) == distant).map(|light| light.1).sum::<f64>()
        };
        let (near, distant) = (total(false), total(true));
        let near_share = match near / (near + distant) {
            share if near > 0.0 && distant > 0.0 => share.clamp(LEAST_SHARE, 1.0 - LEAST_SHARE),
            share => share,
        };
        let per_watt =
            |source: &Source| if is_distant(source) { (1.0 - near_share) / distant } else { near_share / near };
        let totals = running_totals(
            &sources.iter().zip(&powers).map(|(source, power)| power * per_watt(source)).collect::<Vec<_>>(),
        );

        let (mut sky_probability, mut sphere_chances) = (0.0, Vec::new());
        for (source, ends) in sources.iter().zip(totals.windows(2)) {
            let probability = (ends[1] - ends[0]) as f32 / TOTAL as f32;
            match source {
                Source::Sphere(sphere) => sphere_chances.push((sphere.instance, probability)),
                Source::Sky => sky_probability = probability,
                _ => {}
            }
        }
        let area_density = if near > 0.0 { (PI * near_share / near) as f32 } else { 0.0 };
        let table = LightTable {
            all: sources.into_iter().map(Light).collect(),
            totals: totals.into(),
            area_density,
            sky_probability,
        };
        Lighting { table, made_from: inputs, sphere_chances }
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
        let placed = corners.map(|corner| instance.place(corner, normal, size));
        let edges = [b - a, c - a].map(|edge| instance.to_world.apply(edge));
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
                instances[sphere.instance as usize].to_world.0.iter().map(|row| row.norm_squared()).sum();
            (sphere.radiance, PI * 2.0 * TAU * f64::from(squares) / 3.0)
        }
        Source::Point(point) => (point.intensity, 2.0 * TAU),
        Source::Spot(spot) => (spot.point.intensity, TAU * (1.0 - f64::from(0.5 * (spot.inner + spot.outer)).cos())),
        Source::Sun(sun) => (sun.irradiance, cross_section),
        Source::Sky => return sky_fluence * cross_section,
    };
    f64::from(luminance(color)) * extent
}
