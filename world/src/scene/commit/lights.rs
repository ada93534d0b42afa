//! Gathers the scene's lights and builds the distributions for selecting one.

use super::emission_maps::{EmissionMaps, MapKey};
use super::instances::InstanceTable;
use super::light_records::LocalLight;
use super::{build_cdf, light_records, light_tree};
use crate::description::SkyKind;
use crate::scene::World;
use crate::skies::Daylight;
use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::distribution::CDF_TOTAL;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::{AnalyticLight, Light, LightKind, SkySettings, SphereLight, TriangleLight};
use tandem_kernels::math::{Rgb, Vec3, luminance};
use tandem_tiles::{LightTable, TextureData, ThreadedBvh};

/// How much of a sun's or sky's power reaches what is in view can only be guessed. So if a scene has both distant and
/// local lights, each group is selected with at least this probability.
const MIN_GROUP_PROBABILITY: f64 = 0.25;
/// Lower bound on a local light's fraction of the power of all local lights, so that its weight does not round to zero.
const MIN_POWER_FRACTION: f32 = 1e-12;

#[derive(Default)]
pub struct LightSet {
    pub table: LightTable,
    built_from: Inputs,
    /// `(instance index, first_light)` for each emissive instance.
    first_lights: Vec<(u32, u32)>,
    emission_maps: EmissionMaps,
}

/// Everything that the light table depends on. It is rebuilt only when these change.
#[derive(Default, PartialEq)]
struct Inputs {
    /// The lights that are not geometry.
    records: Vec<LightKind>,
    /// `(instance index, instance, mesh revision)` for each emissive instance.
    emitters: Vec<(u32, Instance, u64)>,
    emissions: Vec<(u32, Rgb)>,
    emission_maps: Vec<MapKey>,
    sky_fluence: f64,
    /// The scene's cross-sectional area, which converts a distant light's irradiance to power.
    cross_section: f64,
}

impl LightSet {
    /// Rebuilds the light table if its inputs have changed, and sets `first_light` in the emissive instances. `sky` is
    /// `None` if that is off.
    pub fn update(
        &mut self,
        world: &World,
        instance_table: &mut InstanceTable,
        lights: &[LocalLight],
        sky: Option<&SkySettings>,
    ) {
        let mut records: Vec<_> =
            lights.iter().filter_map(|light| light.in_world(&world.graph, world.origin)).collect();
        let mut sky_fluence = 0.0;
        match sky {
            // The daylight sky is smooth enough for BSDF sampling, so give all light samples to its sun.
            Some(_) if world.sky.kind == SkyKind::Daylight => {
                records.push(light_records::sun_of(&Daylight::new(&world.sky.params)));
            }
            Some(sky) => sky_fluence = world.commit_state.sky.fluence(sky),
            None => {}
        }
        let emitter = |&index: &u32| {
            let instance = Instance { first_light: 0, ..instance_table.instances[index as usize] };
            (index, instance, if let Shape::Mesh(mesh) = instance.shape { world.meshes[mesh].revision } else { 0 })
        };
        let has_local = !instance_table.emitters.is_empty() || !records.iter().all(is_distant);
        let mut cross_section = 1.0;
        if has_local && (sky_fluence > 0.0 || records.iter().any(is_distant)) {
            let shapes = instance_table
                .instances
                .iter()
                .map(|instance| instance.shape)
                .zip(instance_table.boxes.iter().copied());
            // Round to a power of two: it is only an estimate, and this way it rarely forces a rebuild.
            cross_section = (PI * f64::from(world.radius_of(shapes)).powi(2)).log2().round().exp2();
        }
        let emissive = (0..).zip(&*world.commit_state.materials).filter(|(_, material)| material.emits());
        let emissions = emissive.map(|(index, material)| (index, material.emission)).collect();
        let inputs = Inputs {
            records,
            emitters: instance_table.emitters.iter().map(emitter).collect(),
            emissions,
            emission_maps: MapKey::all_of(world),
            sky_fluence,
            cross_section,
        };
        if inputs != self.built_from {
            let mut emission_maps = std::mem::take(&mut self.emission_maps);
            if inputs.emission_maps != self.built_from.emission_maps {
                emission_maps = EmissionMaps::default();
            }
            emission_maps.update(world, inputs.emitters.iter().map(|(_, instance, _)| instance));
            *self = world.gather_lights(inputs, &instance_table.instances, emission_maps);
        }
        for &(index, first) in &self.first_lights {
            if instance_table.instances[index as usize].first_light != first {
                Arc::make_mut(&mut instance_table.instances)[index as usize].first_light = first;
            }
        }
    }
}

fn is_distant(source: &LightKind) -> bool {
    matches!(source, LightKind::Sun(_) | LightKind::Sky)
}

/// The `(instance, triangle)` that a ray reports when it hits this area light.
fn primitive_of(source: &LightKind) -> Option<(u32, u32)> {
    match source {
        LightKind::Triangle(triangle) => Some((triangle.instance, triangle.triangle)),
        LightKind::Sphere(sphere) => Some((sphere.instance, 0)),
        _ => None,
    }
}

impl World {
    /// The index and radiance of each emissive triangle of a mesh. `material` overrides the triangles' own unless it is
    /// `NONE`.
    fn emissive_triangles(&self, mesh: u32, material: u32) -> impl Iterator<Item = (u32, Rgb)> {
        (0..).zip(&*self.meshes[mesh].data().triangles).filter_map(move |(index, triangle)| {
            let material = self.material_record(if material == NONE { triangle.material } else { material });
            material.emits().then_some((index, material.emission))
        })
    }

    /// Builds the light table: a power-weighted CDF over the distant lights plus one entry for all local lights, and
    /// the light tree over the local ones.
    fn gather_lights(&self, inputs: Inputs, instances: &[Instance], emission_maps: EmissionMaps) -> LightSet {
        let mut sources = inputs.records.clone();
        let mut light_slots = Vec::new();
        let mut first_lights = Vec::new();
        sources.push(LightKind::Sky);
        for &(index, ref instance, _) in &inputs.emitters {
            let before = sources.len();
            match instance.shape {
                Shape::Mesh(mesh) => {
                    let light = |(triangle, radiance)| self.triangle_light(mesh, triangle, index, instance, radiance);
                    sources
                        .extend(self.emissive_triangles(mesh, instance.material).map(light).map(LightKind::Triangle));
                }
                Shape::Sphere | Shape::Solid(_) => {
                    let radiance = self.material_record(instance.material).emission;
                    sources.push(LightKind::Sphere(SphereLight { instance: index, radiance }));
                }
                // These cannot be sampled by area, so only BSDF sampling finds their emission.
                Shape::Plane | Shape::Procedural(_) => {}
            }
            if let [Some((_, first)), Some((_, last))] =
                [sources.get(before), sources.last()].map(|it| primitive_of(it?))
            {
                first_lights.push((index, (light_slots.len() as u32).wrapping_sub(first)));
                light_slots.resize(light_slots.len() + (last - first + 1) as usize, NONE);
            }
        }
        let textured = |source: &LightKind| {
            let (instance, triangle) = primitive_of(source)?;
            emission_maps.get(self, &instances[instance as usize], triangle)
        };
        let with_power = sources.into_iter().map(|source| {
            let power = match source {
                LightKind::Sky => inputs.sky_fluence * inputs.cross_section,
                LightKind::Sun(_) => light_power(&source, instances) * inputs.cross_section,
                LightKind::Spot(spot) if spot.ies != NONE => {
                    light_power(&source, instances) * mean_over_cone(&self.textures[spot.ies], spot.outer)
                }
                _ => light_power(&source, instances) * textured(&source).map_or(1.0, |triangle| triangle.mean.into()),
            };
            (source, power)
        });
        let (distant, local): (Vec<_>, Vec<_>) =
            with_power.filter(|light| light.1 > 0.0).partition(|light| is_distant(&light.0));

        let [distant_power, local_power] =
            [&distant, &local].map(|lights| lights.iter().map(|light| light.1).sum::<f64>());
        let mut weights: Vec<_> = distant.iter().map(|light| light.1).collect();
        let max_ratio = (1.0 - MIN_GROUP_PROBABILITY) / MIN_GROUP_PROBABILITY;
        let is_mixed = local_power > 0.0 && distant_power > 0.0;
        weights.push(if is_mixed {
            local_power.clamp(distant_power / max_ratio, distant_power * max_ratio)
        } else {
            local_power
        });
        let cdf = build_cdf(&weights);
        let probability = |index: usize| (cdf[index + 1] - cdf[index]) as f32 / CDF_TOTAL as f32;

        let power_fraction = |power: f64| ((power / local_power) as f32).max(MIN_POWER_FRACTION);
        let clusters: Vec<_> = local
            .iter()
            .filter_map(|(source, power)| light_tree::light_bounds(source, instances, power_fraction(*power)))
            .collect();
        let tree = light_tree::build(&clusters, distant.len() as u32);
        let mut emission_starts = vec![NONE; if emission_maps.tables.is_empty() { 0 } else { light_slots.len() }];
        let mut analytic = Vec::new();
        for (index, ((source, _), slot)) in local.iter().zip(tree.light_slots).enumerate() {
            if let Some((instance, triangle)) = primitive_of(source) {
                let (_, first) = first_lights[first_lights.partition_point(|first| first.0 < instance)];
                let primitive = first.wrapping_add(triangle) as usize;
                light_slots[primitive] = slot;
                if let Some(start) = textured(source).and_then(|triangle| triangle.table_start) {
                    emission_starts[primitive] = start;
                }
            } else if clusters[index].radius > 0.0 {
                analytic
                    .push((AnalyticLight { light: (distant.len() + index) as u32, tree_slot: slot }, clusters[index]));
            }
        }
        let mut analytic_bvh = ThreadedBvh::over_centres(analytic.iter().map(|(_, bounds)| bounds.centre), 1);
        let analytic = Vec::from_iter(analytic_bvh.order.iter().map(|&index| analytic[index as usize]));
        analytic_bvh.fit(|item| (analytic[item].1.centre, analytic[item].1.radius));

        let table = LightTable {
            sky_probability: distant.iter().position(|light| light.0 == LightKind::Sky).map_or(0.0, probability),
            local_power: local_power as f32,
            sun_irradiance: distant
                .iter()
                .map(|light| if let LightKind::Sun(sun) = light.0 { luminance(sun.irradiance) } else { 0.0 })
                .sum(),
            distant_irradiance: (0.5 * distant_power / inputs.cross_section) as f32,
            has_sun_discs: distant
                .iter()
                .any(|light| matches!(light.0, LightKind::Sun(sun) if sun.one_minus_cos_max > 0.0)),
            local_probability: probability(distant.len()),
            all: distant.iter().chain(&local).map(|light| Light(light.0)).collect(),
            cdf: cdf.into(),
            nodes: tree.nodes.into(),
            children: tree.links.into(),
            parents: tree.parents.into(),
            tree_slots: light_slots.into(),
            emission_starts: emission_starts.into(),
            emission_tables: emission_maps.tables.clone(),
            analytic: analytic.iter().map(|&(light, _)| light).collect(),
            analytic_nodes: analytic_bvh.nodes.into(),
        };
        LightSet { table, built_from: inputs, first_lights, emission_maps }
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
        let normal = area_vector([b - a, c - a]).normalize().cast();
        let size = (b - a).amax().max((c - a).amax());
        let world_corners = corners.map(|corner| instance.transform.transform_point(corner, normal, size));
        let edges = [b - a, c - a].map(|edge| instance.transform.to_world.apply(edge));
        TriangleLight {
            corner: world_corners[0].position,
            edges,
            normal: world_corners[0].normal,
            area: 0.5 * area_vector(edges).norm() as f32,
            ray_offset: world_corners.iter().map(|corner| corner.ray_offset).fold(0.0, f32::max),
            radiance,
            instance: index,
            triangle,
        }
    }
}

/// The mean of an IES profile over the directions up to `outer` from its axis.
fn mean_over_cone(profile: &TextureData, outer: f32) -> f64 {
    let [width, height] = [profile.width, profile.height].map(|side| side as usize);
    let mut sum = 0.0;
    let mut total_weight = 0.0;
    for row in 0..(f64::from(outer) / PI * height as f64).ceil().clamp(1.0, height as f64) as usize {
        let weight = (PI * (row as f64 + 0.5) / height as f64).sin();
        sum += weight * (0..width).map(|column| f64::from(luminance(profile.texel(row * width + column)))).sum::<f64>();
        total_weight += weight * width as f64;
    }
    sum / total_weight
}

/// A light's approximate power as luminance, without its textures. For a sun it is the flux through a unit area. The
/// sky's is not known here, and is given as 0.
pub fn light_power(source: &LightKind, instances: &[Instance]) -> f64 {
    let (color, extent) = match *source {
        LightKind::Triangle(triangle) => (triangle.radiance, PI * f64::from(triangle.area)),
        LightKind::Sphere(sphere) => {
            // Approximate the ellipsoid's area by that of a sphere with its RMS semi-axis.
            let squares: f32 = instances[sphere.instance as usize]
                .bounding_ellipsoid()
                .transform
                .to_world
                .0
                .iter()
                .map(|row| row.norm_squared())
                .sum();
            (sphere.radiance, PI * 2.0 * TAU * f64::from(squares) / 3.0)
        }
        LightKind::Point(point) => (point.intensity, 2.0 * TAU),
        LightKind::Spot(spot) => {
            (spot.point.intensity, TAU * (1.0 - f64::from(0.5 * (spot.inner + spot.outer)).min(PI).cos()))
        }
        LightKind::Area(area) => {
            // `pi` for a Lambertian light, and near `pi tan^2(spread / 2) / 3` for a narrow one.
            let solid_angle = PI / (1.0 + 3.0 * f64::from(area.inv_tan_spread).powi(2));
            (area.radiance, solid_angle * f64::from(area.area()))
        }
        LightKind::Sun(sun) => (sun.irradiance, 1.0),
        LightKind::Sky => return 0.0,
    };
    f64::from(luminance(color)) * extent
}
