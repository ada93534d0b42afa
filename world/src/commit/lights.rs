//! The list of lights, and the chance of choosing each.

use super::running_totals;
use crate::{Body, World};
use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::{Light, Source, SphereLight, TriangleLight};
use tandem_kernels::material::Material;
use tandem_kernels::math::{Rgb, Vec3, luminance};

/// How much of a sun's or sky's power reaches what is in view is a guess. So where a scene has both distant lights
/// and near ones, neither kind gets less than this share of the samples.
const LEAST_SHARE: f64 = 0.25;

pub struct LightTable {
    pub all: Arc<[Light]>,
    pub totals: Vec<u32>,
    pub area_density: f32,
    pub sky_probability: f32,
}

fn is_distant(source: &Source) -> bool {
    matches!(source, Source::Sun(_) | Source::Sky)
}

impl World {
    /// The index and radiance of each triangle of a body that emits.
    pub(crate) fn glowing_triangles(&self, mesh: u32, body: &Body) -> impl Iterator<Item = (u32, Rgb)> {
        let glows = self.materials_of(body).any(Material::emits);
        let triangles = if glows { &self.meshes[mesh as usize].triangles[..] } else { &[] };
        (0..).zip(triangles).filter_map(|(index, triangle)| {
            let material =
                &self.materials[if body.material == NONE { triangle.material } else { body.material } as usize];
            material.emits().then_some((index, material.emission))
        })
    }

    /// Also sets each glowing sphere's `light_probability`.
    pub(super) fn gather_lights<'a>(
        &self,
        bodies: impl Iterator<Item = &'a Body>,
        instances: &mut [Instance],
        sky_fluence: f64,
    ) -> LightTable {
        let mut sources = self.lights.clone();
        sources.push(Source::Sky);
        for ((index, body), instance) in (0..).zip(bodies).zip(&*instances) {
            match body.shape {
                Shape::Mesh(mesh) => {
                    let light = |(triangle, radiance)| self.triangle_light(mesh, triangle, index, instance, radiance);
                    sources.extend(self.glowing_triangles(mesh, body).map(light).map(Source::Triangle));
                }
                Shape::Sphere => {
                    let radiance = self.materials[body.material as usize].emission;
                    sources.push(Source::Sphere(SphereLight { instance: index, radiance }));
                }
                // No point on it can be chosen by area. Scattered rays find it.
                Shape::Plane => {}
            }
        }
        let cross_section = PI * f64::from(self.radius()).powi(2);
        let powered = sources.into_iter().map(|source| (source, power(&source, instances, cross_section, sky_fluence)));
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

        let mut sky_probability = 0.0;
        for (source, ends) in sources.iter().zip(totals.windows(2)) {
            let probability = (ends[1] - ends[0]) as f32 / TOTAL as f32;
            match source {
                Source::Sphere(sphere) => instances[sphere.instance as usize].light_probability = probability,
                Source::Sky => sky_probability = probability,
                _ => {}
            }
        }
        let area_density = if near > 0.0 { (PI * near_share / near) as f32 } else { 0.0 };
        LightTable { all: sources.into_iter().map(Light).collect(), totals, area_density, sky_probability }
    }

    fn triangle_light(
        &self,
        mesh: u32,
        triangle: u32,
        index: u32,
        instance: &Instance,
        radiance: Rgb,
    ) -> TriangleLight {
        let mesh = &self.meshes[mesh as usize];
        let corners @ [a, b, c] = mesh.corners(&mesh.triangles[triangle as usize]);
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
