//! Measures how much of each pixel each object or material covers, for Cryptomatte.
//!
//! The host casts the picture's own camera rays again, so the coverage follows its pixel filter, lens, motion blur and
//! cut-outs, whichever device traced it.

use super::AovPlane;
use super::camera_hits::camera_hits;
use crate::arrays::{read_array, read_array_into, write_array};
use crate::device::HostContext;
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use smallvec::SmallVec;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use tandem_bvh::Hit;
use tandem_bvh::wide::PACKET_SIZE;
use tandem_kernels::frame::TILE_SIZE;
use tandem_kernels::path::Path;
use tandem_kernels::scene::Scene;
use tandem_kernels::surface::material_at;
use tandem_tiles::{HostScene, Job};

/// The ids that a finished pixel keeps, which is Cryptomatte's usual number.
pub const RANKS: usize = 6;
/// Max rays per pixel.
const MAX_RAYS: u32 = 256;
/// Min rays per pixel of a denoised picture, whose edges are smoother than its samples alone would make them.
const MIN_DENOISED_RAYS: u32 = 64;
/// A pixel gets no more rays than this if it and its neighbours have all seen just one thing.
const INTERIOR_RAYS: u32 = 32;
/// Consecutive pixels whose rays may share a packet.
const RUN_PIXELS: usize = 16;
/// The planes of each matte in a part. They hold seven ranks, and then the pixel's total weight.
const PART_PLANES: usize = 5;
type PartPixel = [f32; 3 * PART_PLANES];

/// What a matte tells apart, as the id of each. Ids start at 1, and 0 is the background.
#[derive(Clone)]
pub enum MatteSource {
    Instances(Arc<[u32]>),
    Materials(Arc<[u32]>),
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Rank {
    pub id: u32,
    /// A fraction of the pixel or, until that is finished, a number of rays.
    pub coverage: f32,
}

/// By falling coverage. Those that are not needed are zero.
pub type Ranks = [Rank; RANKS];

/// Every id that a pixel has seen, the background included.
#[derive(Clone, Default)]
struct Histogram(SmallVec<[Rank; 2]>);

impl Histogram {
    fn add(&mut self, id: u32, rays: f32) {
        match self.0.iter_mut().find(|rank| rank.id == id) {
            Some(rank) => rank.coverage += rays,
            None => self.0.push(Rank { id, coverage: rays }),
        }
    }

    fn total(&self) -> f32 {
        self.0.iter().map(|rank| rank.coverage).sum()
    }

    fn only_id(&self) -> Option<u32> {
        if let [rank] = self.0[..] { Some(rank.id) } else { None }
    }

    /// The `N` ids with the most coverage, as fractions of the pixel.
    fn ranks<const N: usize>(&self) -> [Rank; N] {
        let total = self.total();
        let mut sorted = self.0.clone();
        sorted.retain(|rank| rank.id != 0);
        sorted.sort_unstable_by(|a, b| b.coverage.total_cmp(&a.coverage).then(a.id.cmp(&b.id)));
        let mut ranks = [Rank::default(); N];
        for (rank, Rank { id, coverage }) in ranks.iter_mut().zip(sorted) {
            *rank = Rank { id, coverage: coverage / total };
        }
        ranks
    }
}

/// Which rays go with which of a picture's samples.
#[derive(Clone, Copy)]
pub struct RaySchedule {
    /// There are this many rays for every `samples` samples.
    rays: u32,
    samples: u32,
    /// Something small and fast may miss a pixel's first rays, so with motion blur every pixel gets them all.
    has_motion_blur: bool,
}

impl Default for RaySchedule {
    fn default() -> Self {
        Self { rays: 1, samples: 1, has_motion_blur: false }
    }
}

impl RaySchedule {
    pub fn new(samples: u32, is_denoised: bool, has_motion_blur: bool, may_stop_early: bool) -> Self {
        let rays = if is_denoised { samples.max(MIN_DENOISED_RAYS) } else { samples };
        // Many samples share each time slice of a long render, so its first ones would not cover the shutter.
        let is_spread_out = has_motion_blur && !may_stop_early;
        Self { rays: if is_spread_out { rays.min(MAX_RAYS) } else { rays }, samples, has_motion_blur }
    }

    fn rays_before(&self, sample: u32) -> u32 {
        (u64::from(sample) * u64::from(self.rays)).div_ceil(self.samples.into()).min(MAX_RAYS.into()) as u32
    }
}

/// The mattes of one image, in progress.
#[derive(Default)]
pub struct Coverage {
    size: [u32; 2],
    matte_count: usize,
    /// For each pixel, one for each matte.
    histograms: Vec<Histogram>,
    /// The rays so far of a pixel that has had them all.
    rays: u32,
    /// For a merge: the part that is being read, laid out like `histograms`.
    incoming: Vec<PartPixel>,
}

impl MatteSource {
    fn id_at(&self, scene: &Scene, hit: &Hit) -> u32 {
        match self {
            Self::Instances(ids) => ids[hit.instance as usize],
            Self::Materials(ids) => ids[material_at(scene, hit) as usize],
        }
    }
}

impl Coverage {
    /// For each matte. It allows for some pixels with many ids.
    pub const BYTES_PER_PIXEL: usize = 2 * size_of::<Histogram>();

    pub fn new(size: [u32; 2], matte_count: usize) -> Self {
        let histograms = vec![Histogram::default(); size[0] as usize * size[1] as usize * matte_count];
        Self { size, matte_count, histograms, ..Self::default() }
    }

    fn index_of(&self, [x, y]: [u32; 2]) -> usize {
        (y as usize * self.size[0] as usize + x as usize) * self.matte_count
    }

    /// Casts the rays that go with a job's samples, in its tiles.
    pub fn add_samples(&mut self, context: &HostContext, job: &Job, sources: &[MatteSource], schedule: RaySchedule) {
        let rays_before = self.rays;
        let mut rays = schedule.rays_before(job.samples.start)..schedule.rays_before(job.samples.end);
        while !sources.is_empty() && !rays.is_empty() {
            let count =
                (rays.len() as u32).min(if self.rays < INTERIOR_RAYS { INTERIOR_RAYS - self.rays } else { MAX_RAYS });
            context.pool.install(|| self.cast(context, job, sources, rays.start..rays.start + count, schedule));
            rays.start += count;
            self.rays += count;
        }
        if !job.frame.subset.is_last() {
            self.rays = rays_before;
        }
    }

    /// Whether a pixel or one of its neighbours has seen something else than the others.
    fn is_near_edge(&self, [x, y]: [u32; 2]) -> bool {
        let only_ids =
            |pixel| self.histograms[self.index_of(pixel)..][..self.matte_count].iter().map(Histogram::only_id);
        let around = |centre: u32, size: u32| centre.saturating_sub(1)..size.min(centre + 2);
        let mut neighbours = around(y, self.size[1]).flat_map(|y| around(x, self.size[0]).map(move |x| [x, y]));
        only_ids([x, y]).any(|id| id.is_none()) || neighbours.any(|neighbour| only_ids(neighbour).ne(only_ids([x, y])))
    }

    /// Whether each pixel is to get the next rays.
    fn active_pixels(&self, job: &Job, schedule: RaySchedule) -> Vec<bool> {
        let frame = &job.frame;
        let mut is_in_job = vec![false; frame.tile_count() as usize];
        for number in job.tiles.clone() {
            is_in_job[job.resources.tile(number) as usize] = true;
        }
        let skips_interiors = self.rays == INTERIOR_RAYS && !schedule.has_motion_blur;
        let is_active = |index: usize| {
            let pixel @ [x, y] = [index as u32 % frame.width, index as u32 / frame.width];
            is_in_job[(y / TILE_SIZE * frame.tiles_across() + x / TILE_SIZE) as usize]
                && frame.subset.contains(pixel)
                && self.histograms[self.index_of(pixel)].total() == self.rays as f32
                && (!skips_interiors || self.is_near_edge(pixel))
        };
        (0..frame.pixel_count()).into_par_iter().map(is_active).collect()
    }

    fn cast(
        &mut self,
        context: &HostContext,
        job: &Job,
        sources: &[MatteSource],
        rays: Range<u32>,
        schedule: RaySchedule,
    ) {
        let is_active = self.active_pixels(job, schedule);
        let frame = &job.frame;
        let host = HostScene::new(&job.snapshot);
        let runs = self.histograms.par_chunks_mut(RUN_PIXELS * sources.len()).zip(is_active.par_chunks(RUN_PIXELS));
        runs.enumerate().for_each(|(run, (histograms, is_active))| {
            let mut offsets = Vec::new();
            let mut paths = Vec::new();
            for offset in (0..is_active.len()).filter(|&offset| is_active[offset]) {
                let index = (run * RUN_PIXELS + offset) as u32;
                offsets.extend(rays.clone().map(|_| offset));
                paths.extend(
                    rays.clone().map(|ray| Path::generate(frame, [index % frame.width, index / frame.width], ray)),
                );
            }
            for (paths, offsets) in paths.chunks(PACKET_SIZE).zip(offsets.chunks(PACKET_SIZE)) {
                for (offset, hit) in offsets.iter().zip(camera_hits(context.instructions, &host, frame, paths)) {
                    for (histogram, source) in histograms[offset * sources.len()..].iter_mut().zip(sources) {
                        histogram.add(hit.map_or(0, |hit| source.id_at(host.scene(), &hit)), 1.0);
                    }
                }
            }
        });
    }

    /// The finished mattes.
    pub fn ranks(&self) -> Vec<Vec<Ranks>> {
        let matte =
            |matte: usize| self.histograms.par_chunks(self.matte_count).map(|pixel| pixel[matte].ranks()).collect();
        (0..self.matte_count).map(matte).collect()
    }
}

/// # Checkpoints
impl Coverage {
    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        write_array(writer, &[self.rays])?;
        write_array(writer, &Vec::from_iter(self.histograms.iter().map(|histogram| histogram.0.len() as u32)))?;
        write_array(writer, &Vec::from_iter(self.histograms.iter().flat_map(|histogram| &histogram.0).copied()))
    }

    /// It must be new, and of the size that was saved.
    pub fn restore(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        read_array_into(reader, std::slice::from_mut(&mut self.rays))?;
        let mut lengths = vec![0u32; self.histograms.len()];
        read_array_into(reader, &mut lengths)?;
        let ranks: Vec<Rank> = read_array(reader, lengths.len() * MAX_RAYS as usize)?;
        let mut rest = &ranks[..];
        for (histogram, length) in self.histograms.iter_mut().zip(lengths) {
            histogram.0 = rest.split_off(..length as usize).ok_or(io::ErrorKind::InvalidData)?.into();
        }
        Ok(())
    }
}

/// # Parts
impl Coverage {
    /// These names are stored in files and must not change.
    pub fn plane_names(&self) -> Vec<String> {
        let planes_of = |matte| (0..PART_PLANES).map(move |plane| format!("matte{matte}.{plane}"));
        (0..self.matte_count).flat_map(planes_of).collect()
    }

    /// Appends a rectangle to the planes of [`Self::plane_names`].
    pub fn append_planes(&self, [columns, rows]: [Range<u32>; 2], planes: &mut [AovPlane]) {
        // A pixel that needed fewer rays counts for as much as one that had them all.
        let weight = self.rays as f32;
        for (matte, planes) in planes.chunks_mut(PART_PLANES).enumerate() {
            for y in rows.clone() {
                for x in columns.clone() {
                    let ranks: [Rank; 7] = self.histograms[self.index_of([x, y]) + matte].ranks();
                    let mut values: PartPixel = [weight; _];
                    for (pair, rank) in values.as_chunks_mut().0.iter_mut().zip(ranks) {
                        *pair = [rank.id as f32, rank.coverage * weight];
                    }
                    for ((_, pixels), &triple) in planes.iter_mut().zip(values.as_chunks().0) {
                        pixels.push(triple);
                    }
                }
            }
        }
    }

    /// Takes a row of one channel of the plane with this index in [`Self::plane_names`].
    pub fn receive_row(&mut self, plane: usize, channel: usize, [left, y]: [u32; 2], values: &[f32]) {
        self.incoming.resize(self.histograms.len(), PartPixel::default());
        for (x, &value) in (left..).zip(values) {
            let index = self.index_of([x, y]) + plane / PART_PLANES;
            self.incoming[index][3 * (plane % PART_PLANES) + channel] = value;
        }
    }

    /// Adds the part whose rows have all been received.
    pub fn add_received(&mut self, [columns, rows]: [Range<u32>; 2]) {
        for y in rows {
            for index in self.index_of([columns.start, y])..self.index_of([columns.end, y]) {
                let [pairs @ .., mut background] = self.incoming[index];
                for &[id, weight] in pairs.as_chunks().0.iter().filter(|[_, weight]| *weight > 0.0) {
                    self.histograms[index].add(id as u32, weight);
                    background -= weight;
                }
                self.histograms[index].add(0, background.max(0.0));
            }
        }
    }
}
