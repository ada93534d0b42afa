//! A grid of irradiance probes. Each is traced as 14 lightmap texels that float in the air, facing different ways, so
//! it has the same light as the lightmaps, that of points and suns included.

use super::ProbeTracer;
use crate::accumulator::{DIRECT, SCATTERED, TexelAccumulator};
use crate::rays::RayCaster;
use crate::{Error, Settings, limits};
use rayon::prelude::*;
use std::f32::consts::PI;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, InstanceTransform, Shape};
use tandem_kernels::math::{Mat3, Rgb, Vec3, splat, vec3};
use tandem_kernels::texels::TexelPiece;
use tandem_tiles::{Snapshot, TexelData};

/// By default there is about one probe for this many texels of an atlas, within these limits.
const TEXELS_PER_PROBE: u32 = 512;
const DEFAULT_COUNTS: [u32; 2] = [8, 8192];
/// Samples for each of a probe's directions: this many for each that a texel has, within these limits.
const SAMPLE_FACTOR: u32 = 4;
const SAMPLES: [u32; 2] = [16, 2048];

/// +X, -X, +Y, -Y, +Z and -Z, then the corners of a cube: the nodes of Lebedev's quadrature of order 5.
const DIRECTIONS: usize = 14;

fn direction(index: usize) -> Vec3 {
    let sign = |bit: usize| if index >> bit & 1 == 0 { 1.0 } else { -1.0 };
    if index < 6 { Vec3::ith(index / 2, sign(0)) } else { vec3(sign(0), sign(1), sign(2)).normalize() }
}

/// The irradiance from each of the directions.
#[derive(Clone, Copy)]
pub struct IrradianceProbe([Rgb; DIRECTIONS]);

impl IrradianceProbe {
    /// The irradiance of a surface that faces along an axis: one face of an ambient cube.
    pub fn along_axis(&self, axis: usize, is_negative: bool) -> Rgb {
        self.0[2 * axis + usize::from(is_negative)]
    }

    /// The radiance as nine real spherical harmonics, in the order `l (l + 1) + m` and without the Condon-Shortley
    /// phase. Each is the irradiance's coefficient over the cosine lobe's (Ramamoorthi and Hanrahan 2001).
    pub fn spherical_harmonics(&self) -> [Rgb; 9] {
        let mut coefficients = [splat(0.0); 9];
        for (index, irradiance) in self.0.iter().enumerate() {
            let solid_angle = 4.0 * PI * if index < 6 { 1.0 / 15.0 } else { 3.0 / 40.0 };
            let [x, y, z] = direction(index).into();
            let linear = [y, z, x].map(|term| 0.488_603 * term / (2.0 * PI / 3.0));
            let quadratic = [
                1.092_548 * x * y,
                1.092_548 * y * z,
                0.315_392 * (3.0 * z * z - 1.0),
                1.092_548 * x * z,
                0.546_274 * (x * x - y * y),
            ];
            let basis = [0.282_095 / PI].into_iter().chain(linear).chain(quadratic.map(|term| term / (PI / 4.0)));
            for (coefficient, basis) in coefficients.iter_mut().zip(basis) {
                *coefficient += irradiance * (basis * solid_angle);
            }
        }
        coefficients
    }
}

/// A box of cells, with a probe at the centre of each.
pub struct IrradianceGrid {
    pub min: Vec3,
    pub size: Vec3,
    pub counts: [usize; 3],
    /// The probes that are traced. The others are inside solids or outside an interior, and copy their neighbours.
    pub open: Vec<usize>,
}

impl IrradianceGrid {
    pub fn new(rays: &RayCaster, settings: &Settings) -> Result<Self, Error> {
        let bounds = rays.level.bounds;
        let is_interior = rays.is_interior();
        let with_spacing = |spacing: f32| {
            let mut size = Vec3::from(bounds.extent());
            // Things also move about on top of a level.
            size.y += if is_interior { 0.0 } else { spacing };
            size = size.map(|side| side.max(spacing));
            let centre = Vec3::from(bounds.centre());
            let min = vec3(centre.x - 0.5 * size.x, bounds.min[1], centre.z - 0.5 * size.z);
            Self { min, size, counts: size.map(|side| (side / spacing).round() as usize).into(), open: Vec::new() }
        };
        let spacing = settings.probe_spacing.unwrap_or_else(|| {
            let target = (settings.size.pow(2) / TEXELS_PER_PROBE).clamp(DEFAULT_COUNTS[0], DEFAULT_COUNTS[1]);
            let spacings = std::iter::successors(Some(rays.level.diagonal()), |spacing| Some(0.95 * spacing));
            let fits = |&spacing: &f32| {
                let grid = with_spacing(spacing);
                grid.is_within(target as usize) && spacing.is_normal()
            };
            spacings.take_while(fits).last().unwrap_or(1.0)
        });
        let mut grid = with_spacing(spacing);
        if !grid.is_within(limits::MAX_PROBES) {
            let [x, y, z] = grid.counts;
            return Err(Error::Unbakeable(format!(
                "at a spacing of {spacing} the scene needs {x}x{y}x{z} probes, and the limit is {} in all and {} on a side; widen the spacing",
                limits::MAX_PROBES,
                limits::MAX_PROBES_PER_SIDE
            )));
        }
        let is_open = |&probe: &usize| {
            let position = grid.position(probe);
            !rays.is_in_solid(position) && (!is_interior || rays.is_walled_in(position))
        };
        grid.open = (0..grid.len()).into_par_iter().filter(is_open).collect();
        if grid.open.is_empty() {
            grid.open = Vec::from_iter(0..grid.len());
        }
        Ok(grid)
    }

    fn is_within(&self, max_count: usize) -> bool {
        self.counts.iter().all(|&count| count <= limits::MAX_PROBES_PER_SIDE) && self.len() <= max_count
    }

    fn len(&self) -> usize {
        self.counts.iter().product()
    }

    fn cell(&self, probe: usize) -> [usize; 3] {
        let [width, height, _] = self.counts;
        [probe % width, probe / width % height, probe / (width * height)]
    }

    pub fn index(&self, [x, y, z]: [usize; 3]) -> usize {
        (z * self.counts[1] + y) * self.counts[0] + x
    }

    pub fn position(&self, probe: usize) -> Vec3 {
        let cell = self.cell(probe);
        self.min + Vec3::from_fn(|axis, _| self.size[axis] * (cell[axis] as f32 + 0.5) / self.counts[axis] as f32)
    }

    fn neighbours(&self, probe: usize) -> impl Iterator<Item = usize> {
        (0..6).filter_map(move |side| {
            let mut cell = self.cell(probe);
            let axis = side / 2;
            cell[axis] = cell[axis].wrapping_add_signed(if side % 2 == 0 { 1 } else { -1 });
            (cell[axis] < self.counts[axis]).then(|| self.index(cell))
        })
    }

    /// Gives each missing probe the mean of its neighbours, working inwards from the traced ones.
    fn fill(&self, mut probes: Vec<Option<IrradianceProbe>>) -> Vec<IrradianceProbe> {
        let mut frontier = self.open.clone();
        while !frontier.is_empty() {
            frontier = frontier.iter().flat_map(|&probe| self.neighbours(probe)).collect();
            frontier.retain(|&probe| probes[probe].is_none());
            frontier.sort_unstable();
            frontier.dedup();
            let mean_of_neighbours = |&probe: &usize| {
                let known = Vec::from_iter(self.neighbours(probe).filter_map(|neighbour| probes[neighbour]));
                let mean = |direction| known.iter().map(|probe| probe.0[direction]).sum::<Rgb>() / known.len() as f32;
                IrradianceProbe(std::array::from_fn(mean))
            };
            let means = Vec::from_iter(frontier.iter().map(mean_of_neighbours));
            for (&probe, mean) in frontier.iter().zip(means) {
                probes[probe] = Some(mean);
            }
        }
        probes.into_iter().flatten().collect()
    }
}

/// A plane for a texel to lie on. No ray hits it, since it is not among the snapshot's `planes`.
fn floating_plane(position: Vec3, normal: Vec3) -> Instance {
    let Mat3([tangent, bitangent, _]) = Mat3::basis_around(normal);
    let axes = [bitangent, normal, tangent];
    let to_world = Mat3(std::array::from_fn(|row| Vec3::from_fn(|column, _| axes[column][row])));
    Instance {
        shape: Shape::Plane,
        material: 0,
        flags: 0,
        transform: InstanceTransform { to_local: Mat3(axes), position, to_world },
        determinant: 1.0,
        first_light: NONE,
        pane_material: NONE,
        attributes: [0.0; 4],
    }
}

impl ProbeTracer<'_> {
    /// `None` if it is stopped.
    pub(super) fn trace_irradiance(&mut self, grid: &IrradianceGrid) -> Result<Option<Vec<IrradianceProbe>>, Error> {
        let original = &self.level.snapshot;
        let planes = grid.open.iter().flat_map(|&probe| {
            (0..DIRECTIONS).map(move |index| floating_plane(grid.position(probe), direction(index)))
        });
        let instances: Arc<[Instance]> = original.instances.iter().copied().chain(planes).collect();
        let piece = |instance: usize| TexelPiece {
            corner: splat(0.0),
            edges: [splat(0.0); 2],
            instance: instance as u32,
            triangle: 0,
            probability: 1.0,
        };
        let count = grid.open.len() * DIRECTIONS;
        let texels = TexelData {
            pieces: (original.instances.len()..instances.len()).map(piece).collect(),
            piece_starts: (0..=count as u32).collect(),
        };
        self.session.set_snapshot(Snapshot { instances, ..(**original).clone() }.into())?;

        let samples = self.samples.saturating_mul(SAMPLE_FACTOR).clamp(SAMPLES[0], SAMPLES[1]);
        let mut accumulator = TexelAccumulator::new(count);
        let tiles = Vec::from_iter(accumulator.tiles());
        let pool = self.session.host_context().pool.clone();
        let Some(sums) = self.session.render(&self.frame, &texels, &tiles, 0..samples, self.stop)? else {
            return Ok(None);
        };
        pool.install(|| accumulator.add_pass(sums, &tiles, samples));

        let irradiance =
            |texel| (accumulator.signal(texel, SCATTERED).light + accumulator.signal(texel, DIRECT).light) * PI;
        let mut probes = vec![None; grid.len()];
        for (first_texel, &probe) in (0..).step_by(DIRECTIONS).zip(&grid.open) {
            probes[probe] = Some(IrradianceProbe(std::array::from_fn(|index| irradiance(first_texel + index))));
        }
        Ok(Some(grid.fill(probes)))
    }
}
