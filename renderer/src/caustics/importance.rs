//! Measures a view with a small image: how bright it is, and how much each place in the scene matters to it.

use super::{MapRequest, map};
use crate::device::HostContext;
use rayon::prelude::*;
use tandem_bvh::Aabb;
use tandem_cpu_tracer::{ParticleOrigin, Wave};
use tandem_kernels::frame::{Frame, TILE_PIXELS};
use tandem_kernels::math::{Vec3, luminance, mean};
use tandem_kernels::path::Deposit;
use tandem_kernels::photon_map::{PhotonGather, PhotonQuery, PhotonRoulette};
use tandem_tiles::{HostScene, JobResourceData, PhotonData};

const SIZE: [u32; 2] = [64, 48];
const BRIEF_SIZE: [u32; 2] = [32, 16];
/// The brightest pixels are left out of the mean, since they are the lights themselves, or fireflies.
const COUNTED_FRACTION: f32 = 0.98;
/// Importons have wide discs, so that photons are also aimed just outside what is seen.
const IMPORTON_NEIGHBOURS: f32 = 24.0;
const VISIBLE_POINTS: usize = 32;

/// The small image, before it is traced.
pub struct ViewProbe {
    host: HostScene,
    frame: Frame,
}

/// How much each place matters to the image.
pub struct Importance {
    importons: PhotonData,
    /// The fraction of the pixels that see a receiver.
    pub coverage: f32,
}

impl ViewProbe {
    pub fn new(&MapRequest { snapshot, frame: view, texels, budget }: &MapRequest) -> Self {
        let [width, height] = if budget.is_brief() { BRIEF_SIZE } else { SIZE };
        let pixel_aspect =
            view.pixel_aspect * (view.width as f32 / width as f32) / (view.height as f32 / height as f32);
        // The sky is left out, and so is every approximation, so that a window and a file get the same plan.
        let effects = view.effects & Frame::TEXELS | Frame::BACKGROUND_COLOR;
        let bounces = Frame { max_bounces: view.max_bounces, glass_bounces: view.glass_bounces, ..Frame::NONE };
        let frame = Frame { camera: view.camera, medium: view.medium, width, height, pixel_aspect, effects, ..bounces };

        let mut resources = JobResourceData::default();
        if frame.has(Frame::TEXELS) {
            let pixels = frame.pixel_count();
            resources.texels = texels.select((0..pixels).map(|pixel| pixel * texels.count() / pixels));
        }
        Self { host: HostScene::with_resources(snapshot, &resources), frame }
    }

    /// The mean luminance of the image without photons.
    pub fn brightness(&self, context: &HostContext, rays: &mut u64) -> f32 {
        let render = |wave: &mut Wave, tile: u32| {
            let rays = context.instructions.render_tile(wave, &self.host, &self.frame, tile, 0..1);
            (rays, Vec::from_iter(wave.tile.sums[..TILE_PIXELS].iter().copied().map(luminance)))
        };
        let tiles: Vec<_> = (0..self.frame.tile_count()).into_par_iter().map_init(Wave::default, render).collect();
        *rays += tiles.iter().map(|(rays, _)| rays).sum::<u64>();
        let mut pixels = Vec::from_iter(tiles.into_iter().flat_map(|(_, pixels)| pixels));
        pixels.sort_unstable_by(f32::total_cmp);
        pixels[..(COUNTED_FRACTION * pixels.len() as f32) as usize].iter().sum::<f32>() / pixels.len() as f32
    }

    pub fn importance(&self, context: &HostContext, rays: &mut u64) -> Importance {
        let trace_tile = |tile: u32| {
            let mut deposits = Vec::new();
            let mut covered = 0;
            let mut rays = 0;
            for index_in_tile in 0..TILE_PIXELS as u32 {
                let Some(pixel) = self.frame.pixel(tile, index_in_tile) else { continue };
                let origin = ParticleOrigin::Importon { pixel, index: tile * TILE_PIXELS as u32 + index_in_tile };
                let count_before = deposits.len();
                rays += context.instructions.trace_particle(&self.host, &self.frame, &origin, &mut deposits);
                covered += u32::from(deposits.len() > count_before);
            }
            (deposits, covered, rays)
        };
        let pixels = self.frame.pixel_count() as f32;
        let mut deposits = Vec::new();
        let mut coverage = 0.0;
        for (tile_deposits, covered, tile_rays) in
            (0..self.frame.tile_count()).into_par_iter().map(trace_tile).collect::<Vec<_>>()
        {
            deposits.extend(tile_deposits.into_iter().filter(map::is_valid));
            coverage += covered as f32 / pixels;
            *rays += tile_rays;
        }
        for deposit in &mut deposits {
            deposit.photon.flux /= pixels;
        }
        Importance { importons: map::build(&deposits, IMPORTON_NEIGHBOURS, 0.0), coverage }
    }
}

impl Importance {
    /// About what a photon adds to the mean luminance of the image, if its receiver is mid grey.
    pub fn contribution(&self, Deposit { position, photon, .. }: &Deposit) -> f32 {
        const REFLECTED_RADIANCE: f32 = 0.5 * std::f32::consts::FRAC_1_PI;
        let query = PhotonQuery {
            position: *position,
            normal: photon.normal,
            is_two_sided: 0,
            max_bounces: u32::MAX,
            roulette: PhotonRoulette::ALL,
        };
        let density =
            PhotonGather::new(query, 0.5).run(&self.importons.on_host()).map_or(0.0, |sample| mean(sample.irradiance));
        REFLECTED_RADIANCE * mean(photon.flux) * density
    }

    /// A few points that stand for what is seen, each with the size of its share of the view.
    pub fn visible_points(&self) -> Vec<(Vec3, f32)> {
        let discs = &self.importons.discs;
        let step = discs.len().div_ceil(VISIBLE_POINTS).max(1);
        discs.iter().step_by(step).map(|disc| (disc.centre, 4.0 / disc.inv_radius2.sqrt())).collect()
    }

    /// The bounds of all that is seen.
    pub fn bounds(&self) -> Aabb {
        Aabb::from_points(self.importons.discs.iter().map(|disc| disc.centre.into()))
    }
}
