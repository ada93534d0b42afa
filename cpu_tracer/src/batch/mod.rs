//! Shades up to 64 paths that hit the same kind of BSDF, following the steps of [`Path::advance`]. Steps that read the
//! scene run path by path, in short loops whose loads overlap; purely arithmetic steps run on 8 or 16 paths at a time.
//! Unused lanes hold stale data from earlier paths, which is harmless.

mod lights;
mod tangent_maps;

use crate::photons;
use crate::soa::{LANES, for_each_lane, soa};
use crate::tile_radiance::{MAX_SUMS, TileRadiance};
use bytemuck::{Pod, Zeroable};
use tandem_bvh::wide::{Simd, set_bits};
use tandem_kernels::frame::{Frame, Mode, PixelFilter};
use tandem_kernels::guiding::{GuidingCell, KdNode, LEAF_FLAG};
use tandem_kernels::instance::InstanceTransform;
use tandem_kernels::light::{LightPick, LightSample, TriangleLight};
use tandem_kernels::material::{Bsdf, BsdfVisitor, Bxdf};
use tandem_kernels::material_inputs::TangentMaps;
use tandem_kernels::path::{BounceSamples, GuidingRecord, Path, PathVertex, ScatterSample, ShadowRay, add_radiance};
use tandem_kernels::photon_map::{PhotonGather, PhotonRoulette};
use tandem_kernels::surface::{LocalInteraction, SurfaceInteraction};
use tandem_tiles::HostScene;
use wide::u32x4;

/// The state of up to [`LANES`] paths while they are shaded, in SoA layout.
#[derive(Zeroable)]
pub struct Batch {
    /// Number of lanes in use, from lane 0.
    pub len: usize,
    /// Each lane's index in the paths passed to `shade`.
    indices: [usize; LANES],
    pub paths: soa!(Path),
    interactions: soa!(LocalInteraction),
    /// A lane's are stale unless it is in `lanes_with_maps`.
    tangent_maps: soa!(TangentMaps),
    lanes_with_maps: u64,
    transforms: soa!(InstanceTransform),
    bsdfs: soa!(Bsdf),
    surfaces: soa!(SurfaceInteraction),
    samples: soa!(BounceSamples),
    /// Each lane's link in the guiding field's k-d tree: a cell, once `find_cells` has run.
    guiding_links: [u32; LANES],
    cells: soa!(GuidingCell),
    guided_bins: [u32; LANES],
    bin_counts: [u32; LANES],
    photon_gathers: photons::Gathers,
    /// The radiance from the photon map.
    caustics: [[f32; 3]; LANES],
    light_picks: soa!(LightPick),
    triangles: soa!(TriangleLight),
    light_samples: soa!(LightSample),
    pub shadow_rays: soa!(ShadowRay),
    scatter_samples: soa!(ScatterSample),
    pub scatter_records: soa!(GuidingRecord),
}

/// The steps that are compiled for each type of BSDF, so that their loops do not branch on the type.
#[derive(Clone, Copy)]
enum Step {
    FavourDistantLights,
    Scatter,
}

struct StepVisitor<'a, S> {
    step: Step,
    batch: &'a mut Batch,
    simd: S,
    host: &'a HostScene,
    frame: &'a Frame,
}

impl<S: Simd> BsdfVisitor for StepVisitor<'_, S> {
    #[inline(always)]
    fn visit<B: Pod + Into<Bsdf>>(self) {
        const { assert!(align_of::<Bsdf>() == 4 && size_of::<B>() < size_of::<Bsdf>()) };
        let Self { step, batch, simd, host, frame } = self;
        // SAFETY: `Bsdf` is `repr(C, u32)` and aligned to a word, so a variant's field starts at word 1. Each lane is
        // either still zero or holds the batch's one kind, which is `B`.
        let bsdf = inlined(
            #[inline(always)]
            |batch, lane| unsafe { batch.bsdfs.get_field::<B>(lane, 1) }.into(),
        );
        match step {
            Step::FavourDistantLights => simd.run(
                #[inline(always)]
                || batch.favour_distant_lights(simd, host, bsdf),
            ),
            Step::Scatter => simd.run(
                #[inline(always)]
                || batch.scatter(simd, host, frame, bsdf),
            ),
        }
    }
}

/// Only a closure that is an argument can have an attribute.
#[inline(always)]
fn inlined<F: Fn(&Batch, usize) -> Bsdf>(closure: F) -> F {
    closure
}

/// Gathers each word's top bit into a mask.
#[inline(always)]
fn sign_mask(words: &[u32; LANES]) -> u64 {
    let quads = words.as_chunks::<4>().0.iter().enumerate();
    quads.fold(0, |bits, (quad, words)| bits | u64::from(u32x4::from(*words).to_bitmask()) << (4 * quad))
}

impl Batch {
    pub fn new() -> Box<Self> {
        bytemuck::zeroed_box()
    }

    /// Starts a path in every lane.
    pub fn generate(&mut self, simd: impl Simd, frame: &Frame, pixels: &[[u32; LANES]; 2], sample: u32) {
        simd.run(
            #[inline(always)]
            move || {
                // A loop vectorises only if the kinds of camera and filter are constants in it.
                let plain = |filter| Frame { camera: frame.camera.as_plain(), filter, ..*frame };
                match frame.filter {
                    _ if !frame.camera.is_plain() => self.generate_lanes(simd, *frame, *pixels, sample),
                    filter @ PixelFilter::Box => self.generate_lanes(simd, plain(filter), *pixels, sample),
                    filter @ PixelFilter::BlackmanHarris => self.generate_lanes(simd, plain(filter), *pixels, sample),
                    filter @ PixelFilter::Fixed(_) => self.generate_lanes(simd, plain(filter), *pixels, sample),
                }
            },
        );
    }

    #[inline(always)]
    fn generate_lanes(&mut self, simd: impl Simd, frame: Frame, [columns, rows]: [[u32; LANES]; 2], sample: u32) {
        for_each_lane(
            simd,
            LANES,
            #[inline(always)]
            |lane| self.paths.set(lane, Path::generate(&frame, [columns[lane], rows[lane]], sample)),
        );
    }

    /// Adds a path. All paths that a batch is ever given must have the same kind of BSDF.
    #[inline(always)]
    pub fn add(&mut self, index: usize, interaction: LocalInteraction, bsdf: &Bsdf) {
        let lane = self.len % LANES;
        self.interactions.set(lane, interaction);
        if let Bsdf::Layered(_) = bsdf {
            self.bsdfs.set(lane, *bsdf);
        } else {
            // SAFETY: the other words are padding in this variant.
            unsafe { self.bsdfs.set_prefix(lane, bsdf, Bsdf::PLAIN_WORDS) };
        }
        self.indices[lane] = index;
        self.len += 1;
    }

    /// Samples a light and a scattered ray for each lane. The results are left in `shadow_rays` and `paths`.
    pub fn shade(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame, paths: &[Path], tile: &mut TileRadiance) {
        simd.run(
            #[inline(always)]
            || self.prepare(simd, host, frame, paths),
        );
        let bsdf = self.bsdfs.get(0);
        if host.scene().lights.distant_clusters.has_choice() && !frame.uses_fast_modes() {
            bsdf.visit_type(StepVisitor { step: Step::FavourDistantLights, batch: self, simd, host, frame });
        }
        // ReSTIR applies only at first hits, which come in batches of their own.
        if frame.uses_fast_modes() && (frame.mode != Mode::Paths || self.paths.get(0).is_at_first_hit()) {
            simd.run(
                #[inline(always)]
                || self.sample_lights_by_mode(host, frame, tile),
            );
        } else {
            simd.run(
                #[inline(always)]
                || self.sample_lights(simd, host),
            );
        }
        let mut lanes_with_caustics = 0;
        if host.scene().resources.photons.settings.is_present() {
            lanes_with_caustics = simd.run(
                #[inline(always)]
                || self.gather_caustics(simd, host, frame),
            );
        }
        bsdf.visit_type(StepVisitor { step: Step::Scatter, batch: self, simd, host, frame });
        if frame.has(Frame::SPLIT) {
            for_each_lane(simd, self.len, |lane| {
                self.shadow_rays.set(lane, self.paths.get(lane).route_direct(self.shadow_rays.get(lane)))
            });
        }
        if frame.has(Frame::DIRECTIONAL) && self.paths.get(0).is_at_first_hit() {
            for lane in 0..self.len {
                let mut path = self.paths.get(lane);
                self.shadow_rays.set(lane, path.route_by_direction(self.shadow_rays.get(lane)));
                self.paths.set(lane, path);
            }
        }
        // This comes last, since a directional bake has only now chosen each path's plane.
        for lane in set_bits(lanes_with_caustics) {
            add_radiance(&mut tile.sums[self.paths.get(lane).pixel as usize % MAX_SUMS], self.caustics[lane].into());
        }
    }

    /// Fills `caustics` for the lanes that find photons, and returns the mask of those.
    #[inline(always)]
    fn gather_caustics(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) -> u64 {
        let map = host.scene().resources.photons;
        let max_brightness = map.max_brightness();
        let mut roulettes = [PhotonRoulette::ALL; LANES];
        let mut is_looked_up = [0; LANES];
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                roulettes[lane] = self.paths.get(lane).photon_roulette(&map.settings);
                is_looked_up[lane] = u32::from(roulettes[lane].min_brightness < max_brightness) << 31;
            },
        );
        let lanes = sign_mask(&is_looked_up) & self.active_mask();
        let is_coherent = self.paths.get(0).is_at_first_hit();
        if is_coherent {
            for_each_lane(simd, self.len, |lane| self.photon_gathers.set(lane, PhotonGather::idle()));
        }
        for lane in set_bits(lanes) {
            let surface = self.surfaces.get(lane);
            let flags = self.bsdfs.get(lane).flags();
            self.photon_gathers
                .set(lane, self.paths.get(lane).start_photon_gather(frame, &surface, flags, roulettes[lane]));
        }
        if is_coherent {
            simd.run(
                #[inline(always)]
                || photons::gather_coherent(simd, &map, &mut self.photon_gathers, self.len),
            );
        } else {
            photons::gather_interleaved(&map, &mut self.photon_gathers, lanes);
        }

        let mut found = 0;
        for lane in set_bits(lanes) {
            if let Some(photon) = self.photon_gathers.get(lane).result(&map) {
                let vertex = self.vertex(lane, self.bsdfs.get(lane));
                self.caustics[lane] = self.paths.get(lane).reflect_photon(&vertex, &photon).into();
                found |= 1 << lane;
            }
        }
        found
    }

    #[inline(always)]
    fn vertex(&self, lane: usize, bsdf: Bsdf) -> PathVertex {
        let cell = if bsdf.is_guided() { self.cells.get(lane) } else { GuidingCell::NONE };
        self.paths.get(lane).vertex(self.surfaces.get(lane), bsdf, self.samples.get(lane), cell)
    }

    /// Whether any lane may be guided. They all have the same kind of BSDF.
    #[inline(always)]
    fn is_guided(host: &HostScene, bsdf: Bsdf) -> bool {
        host.scene().resources.guiding.is_present() && bsdf.is_of_guided_kind()
    }

    /// The steps that are the same for every BSDF: surface frames, random samples and guiding cells.
    #[inline(always)]
    fn prepare(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame, paths: &[Path]) {
        let scene = host.scene();
        let active_lanes = 0..self.len.min(LANES);
        self.paths.load(self.len, |lane| &paths[self.indices[lane]]);
        self.transforms
            .load(self.len, |lane| &host.snapshot.instances[paths[self.indices[lane]].instance() as usize].transform);
        if self.lanes_with_maps != 0 {
            simd.run(
                #[inline(always)]
                || self.apply_tangent_maps(simd),
            );
        }
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                self.surfaces
                    .set(lane, self.paths.get(lane).surface(&self.interactions.get(lane), &self.transforms.get(lane)));
            },
        );
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| self.samples.set(lane, self.paths.get(lane).draw_samples()),
        );
        if Self::is_guided(host, self.bsdfs.get(0)) {
            self.find_cells(simd, &host.guiding().nodes);
            let guiding = &scene.resources.guiding;
            for lane in active_lanes.clone() {
                guiding.prefetch(self.guiding_links[lane] - LEAF_FLAG, self.samples.get(lane).scatter[0]);
            }
            for lane in active_lanes {
                let cell = self.guiding_links[lane] - LEAF_FLAG;
                let mut samples = self.samples.get(lane);
                self.cells.set(lane, guiding.cells.get(cell));
                self.guided_bins[lane] = guiding.sample_bin(cell, samples.scatter[0]);
                let bsdf = self.bsdfs.get(lane);
                if bsdf.is_guided() {
                    let path = self.paths.get(lane);
                    path.guide_light_sampling(guiding, frame, cell, path.reflected_throughput(&bsdf), &mut samples);
                    self.samples.set(lane, samples);
                }
            }
        } else {
            for_each_lane(simd, self.len, |lane| self.cells.set(lane, GuidingCell::NONE));
        }
    }

    /// A bit for each lane in use.
    #[inline(always)]
    fn active_mask(&self) -> u64 {
        u64::MAX.unbounded_shr((LANES - self.len) as u32)
    }

    /// `GuidingField::find_cell` for all lanes, one tree level at a time, so that their dependent loads overlap.
    #[inline(always)]
    fn find_cells(&mut self, simd: impl Simd, splits: &[KdNode]) {
        let mut keys = [[0.0; LANES]; 8];
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                for (axis, coordinate) in keys.iter_mut().zip(self.surfaces.get(lane).guiding_key()) {
                    axis[lane] = coordinate;
                }
            },
        );
        self.guiding_links = [0; LANES];
        let mut searching = self.active_mask();
        while searching != 0 {
            for lane in set_bits(searching) {
                let split = &splits[self.guiding_links[lane] as usize];
                self.guiding_links[lane] = split.children[split.side(keys[split.axis as usize % keys.len()][lane])];
            }
            const { assert!(LEAF_FLAG == 1 << 31) };
            searching &= !sign_mask(&self.guiding_links);
        }
    }

    /// Handles the few shadow rays that start in the shadow terminator.
    #[inline(always)]
    fn lift_shadow_rays(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) {
        let mut is_below_horizon = [0u32; LANES];
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                let ray = self.shadow_rays.get(lane);
                is_below_horizon[lane] = u32::from(ray.is_below_horizon() & ray.has_contribution()) << 31;
            },
        );
        for lane in set_bits(sign_mask(&is_below_horizon) & self.active_mask()) {
            let mut ray = self.shadow_rays.get(lane);
            self.paths.get(lane).lift_shadow_ray(host.scene(), frame, &self.surfaces.get(lane), &mut ray);
            self.shadow_rays.set(lane, ray);
        }
    }

    /// Vectorised code runs both sides of a branch, so there is a loop without guiding. Resampling does not vectorise.
    #[inline(always)]
    fn sample_directions<const IS_GUIDED: bool, const RESAMPLES: bool>(
        &mut self,
        simd: impl Simd,
        bsdf: impl Fn(&Self, usize) -> Bsdf + Copy,
    ) {
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                let vertex = self.vertex(lane, bsdf(self, lane));
                let guided_bin = IS_GUIDED.then_some(self.guided_bins[lane]);
                self.scatter_samples.set(lane, self.paths.get(lane).sample_direction::<RESAMPLES>(&vertex, guided_bin));
            },
        );
    }

    /// Builds each lane's shadow ray, and samples its next direction. `bsdf` returns a lane's BSDF, whose variant is
    /// known at compile time.
    #[inline(always)]
    fn scatter(
        &mut self,
        simd: impl Simd,
        host: &HostScene,
        frame: &Frame,
        bsdf: impl Fn(&Self, usize) -> Bsdf + Copy,
    ) {
        let survival = frame.first_hit_survival;
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                self.shadow_rays.set(
                    lane,
                    self.paths
                        .get(lane)
                        .make_shadow_ray(&self.vertex(lane, bsdf(self, lane)), &self.light_samples.get(lane)),
                );
            },
        );
        self.lift_shadow_rays(simd, host, frame);
        self.bin_counts = [0; LANES];
        if Self::is_guided(host, bsdf(self, 0)) {
            self.sample_directions::<true, false>(simd, bsdf);
            for lane in 0..self.len.min(LANES) {
                self.bin_counts[lane] = host
                    .scene()
                    .resources
                    .guiding
                    .bin_count(self.guiding_links[lane] - LEAF_FLAG, self.scatter_samples.get(lane).bin);
            }
        } else if (0..self.len.min(LANES))
            .any(|lane| matches!(bsdf(self, lane), Bsdf::Glass(glass) if glass.candidates() > 1))
        {
            self.sample_directions::<false, true>(simd, bsdf);
        } else {
            self.sample_directions::<false, false>(simd, bsdf);
        }
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                let mut path = self.paths.get(lane);
                let vertex = self.vertex(lane, bsdf(self, lane));
                self.scatter_records
                    .set(lane, path.scatter(survival, &vertex, &self.scatter_samples.get(lane), self.bin_counts[lane]));
                self.paths.set(lane, path);
            },
        );
    }
}
