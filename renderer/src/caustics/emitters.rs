//! The lights that emit photons, in a few groups that are each aimed separately.

use super::casters::Cell;
use std::f32::consts::PI;
use tandem_kernels::light::tree::LightBounds;
use tandem_kernels::light::{LightKind, SpotLight};
use tandem_kernels::math::Vec3;
use tandem_tiles::Snapshot;
use tandem_world::{light_bounds, light_power};

const MAX_LOCAL_GROUPS: usize = 8;

pub struct Emitter {
    /// Its index among the scene's lights.
    pub light: u32,
    /// The centre and radius of a sphere around it, unless it is distant.
    pub bounds: Option<(Vec3, f32)>,
    /// The power of its group up to and including it.
    cumulative_power: f64,
}

/// One distant light, or consecutive local ones.
pub struct EmitterGroup {
    emitters: Vec<Emitter>,
    /// The group's only light, if that is a spot.
    spot: Option<SpotLight>,
}

/// Groups the lights that are brighter than `min_radiance`. The sky is among them if it is sampled at all.
pub fn groups(snapshot: &Snapshot, min_radiance: f32) -> Vec<EmitterGroup> {
    let all = (0..).zip(snapshot.lights.all.iter().map(|light| light.0));
    let covered = all.filter(|(_, light)| light.nominal_radiance() > min_radiance || *light == LightKind::Sky);
    let (distant, local): (Vec<_>, Vec<_>) =
        covered.partition(|(_, light)| matches!(light, LightKind::Sun(_) | LightKind::Sky));

    // The triangles of one lamp stay together.
    let lamps = Vec::from_iter(local.chunk_by(
        |(_, a), (_, b)| matches!((a, b), (LightKind::Triangle(a), LightKind::Triangle(b)) if a.instance == b.instance),
    ));
    let local_groups = lamps.chunks(lamps.len().div_ceil(MAX_LOCAL_GROUPS).max(1)).map(<[_]>::concat);
    distant
        .into_iter()
        .map(|light| vec![light])
        .chain(local_groups)
        .map(|lights| EmitterGroup::new(snapshot, &lights))
        .collect()
}

impl EmitterGroup {
    fn new(snapshot: &Snapshot, lights: &[(u32, LightKind)]) -> Self {
        let mut cumulative_power = 0.0;
        let emitter = |&(light, ref kind): &(u32, LightKind)| {
            cumulative_power += match kind {
                LightKind::Sky => snapshot.lights.distant_irradiance.into(),
                _ => light_power(kind, &snapshot.instances),
            };
            let bounds =
                light_bounds(kind, &snapshot.instances, 0.0).map(|LightBounds { centre, radius, .. }| (centre, radius));
            Emitter { light, bounds, cumulative_power }
        };
        let spot = if let [(_, LightKind::Spot(spot))] = lights { Some(*spot) } else { None };
        Self { emitters: lights.iter().map(emitter).collect(), spot }
    }

    fn power(&self) -> f64 {
        self.emitters.last().map_or(0.0, |last| last.cumulative_power)
    }

    /// Picks a light by its power. Returns it with its probability.
    pub fn pick(&self, u: f32) -> (&Emitter, f32) {
        let target = f64::from(u) * self.power();
        let index =
            self.emitters.partition_point(|emitter| emitter.cumulative_power <= target).min(self.emitters.len() - 1);
        let power_before = index.checked_sub(1).map_or(0.0, |before| self.emitters[before].cumulative_power);
        (&self.emitters[index], ((self.emitters[index].cumulative_power - power_before) / self.power()) as f32)
    }

    /// The centres of a few of its local lights.
    pub fn positions(&self) -> impl Iterator<Item = Vec3> {
        [0.125, 0.375, 0.625, 0.875].into_iter().filter_map(|u| Some(self.pick(u).0.bounds?.0))
    }

    /// A rough estimate of the irradiance that it gives a cell.
    pub fn irradiance(&self, cell: &Cell) -> f32 {
        let distance = self.positions().map(|position| (position - cell.centre()).norm()).reduce(f32::min);
        self.power() as f32 * distance.map_or(1.0, |distance| 1.0 / (PI * distance.max(cell.radius()).powi(2)))
    }

    /// The angle that a cell subtends from a spot, over that of its beam. It is 0 for any other light, and `None` if the
    /// beam misses the cell.
    pub fn relative_size(&self, cell: &Cell) -> Option<f32> {
        let Some(spot) = self.spot else { return Some(0.0) };
        let to_cell = cell.centre() - spot.point.position;
        let sin_size = (cell.radius() + spot.point.radius) / to_cell.norm();
        let size = if sin_size < 1.0 { sin_size.asin() } else { PI };
        // The margin covers the rounding of a small angle.
        (to_cell.angle(&spot.direction) - size <= spot.outer + 1e-3).then(|| size / spot.outer)
    }
}
