//! The CPU's wavefront scheduler. A few hundred paths of one tile take each step together, and as they end, new ones
//! are added in blocks of 8×8 pixels.

use crate::aovs::trace_aovs;
use crate::batch::Batch;
use crate::media;
use crate::rays::{
    add_unoccluded_light, cross_thin_glass, find_reflecting_sheets, find_start_media, trace_interleaved, trace_packet,
};
use crate::sky;
use crate::soa::LANES;
use crate::subsurface::WalkBatch;
use crate::tile_radiance::{MAX_SUMS, TileRadiance};
use std::array::from_fn;
use std::mem::swap;
use std::ops::Range;
use tandem_bvh::Hit;
use tandem_bvh::wide::Simd;
use tandem_kernels::frame::{Frame, Mode, PixelSubset, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_kernels::light::SkyLocation;
use tandem_kernels::material::Bsdf;
use tandem_kernels::material_inputs::TangentMaps;
use tandem_kernels::math::{Rgb, mean, splat};
use tandem_kernels::path::{Aov, GuidingRecord, Path, ShadowRay};
use tandem_kernels::scene::Scene;
use tandem_kernels::surface::{LocalInteraction, prefetch_texels};
use tandem_tiles::HostScene;

/// New paths are added while there are fewer than this. More would not stay in the cache.
const TARGET_PATHS: usize = 256;
/// Number of hits whose triangles and texels are prefetched together.
const PREFETCH_BATCH: usize = 32;

/// A rough bounce or a collision in a volume, recorded to train path guiding.
#[derive(Clone, Copy)]
pub struct GuidingVertex {
    pub scatter: GuidingRecord,
    /// The pixel's index in its tile.
    pub pixel: u8,
    pub has_shadow_ray: bool,
    /// The pixel's radiance sum, averaged over RGB, before this bounce's shadow ray was added.
    pub sum_before_direct: f32,
    /// The same sum, after it was added.
    pub sum_after_direct: f32,
}

impl GuidingVertex {
    #[inline(always)]
    fn new(scatter: GuidingRecord, shadow_ray: &ShadowRay, sums: &[Rgb]) -> Option<Self> {
        let pixel = shadow_ray.pixel as u8;
        let has_shadow_ray = shadow_ray.has_contribution();
        if scatter.reflected_throughput > 0.0 {
            let sum = mean(sums[usize::from(pixel)]);
            Some(Self { scatter, pixel, has_shadow_ray, sum_before_direct: sum, sum_after_direct: sum })
        } else {
            None
        }
    }
}

/// A thread's working memory, which stops growing after the first tile.
pub struct Wave {
    /// The paths of the current bounce, their hits, and the paths waiting for the next bounce.
    paths: Vec<Path>,
    hits: Vec<Option<Hit>>,
    next_paths: Vec<Path>,
    /// The point of the sky's image that each of `paths` is heading for.
    sky_locations: Vec<SkyLocation>,
    shadow_rays: Vec<ShadowRay>,
    /// The occluders of shadow rays that are traced while `hits` is in use.
    occluders: Vec<Option<Hit>>,
    /// A shading batch for each kind of BSDF.
    batches: [Box<Batch>; Bsdf::KINDS],
    walks: Box<WalkBatch>,
    pub tile: TileRadiance,
    /// The primary hits of a tile's first sample. The G-buffer pass stores them, and `render_tile` uses them if
    /// present.
    pub(crate) primary_hits: Vec<Option<Hit>>,
    /// If `Some`, records the last tile's diffuse bounces. They are meaningful only for one sample at a time.
    pub guiding_vertices: Option<Vec<GuidingVertex>>,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            hits: Vec::new(),
            next_paths: Vec::new(),
            sky_locations: Vec::new(),
            shadow_rays: Vec::new(),
            occluders: Vec::new(),
            batches: from_fn(|_| Batch::new()),
            walks: WalkBatch::new(),
            tile: TileRadiance { number: 0, sums: [splat(0.0); _] },
            primary_hits: Vec::new(),
            guiding_vertices: None,
        }
    }
}

/// A lane's pixel within an 8×8 block. A packet's rays are tested in groups of 8 or 16, which cover 4×2 or 4×4 pixels.
const fn pixel_in_block(lane: usize) -> [u32; 2] {
    let lane = lane as u32;
    [lane % 4 + lane / 16 % 2 * 4, lane / 4 % 4 + lane / 32 * 4]
}

/// The top-left pixel and sample index of each 8×8 block of a tile.
fn blocks(frame: &Frame, tile: u32, samples: Range<u32>) -> impl Iterator<Item = ([u32; 2], u32)> {
    let corners = [0, 8, 8 * TILE_SIZE, 8 * TILE_SIZE + 8].map(|start| frame.pixel(tile, start));
    samples.flat_map(move |sample| corners.into_iter().flatten().map(move |corner| (corner, sample)))
}

/// Prefetches the texels of the sky and the surfaces that these paths have found.
#[inline(always)]
fn prefetch_images(scene: &Scene, frame: &Frame, paths: &[Path], hits: &[Option<Hit>], sky_locations: &[SkyLocation]) {
    if scene.textures.all.is_empty() {
        return;
    }
    for ((path, hit), &sky_location) in paths.iter().zip(hits).zip(sky_locations) {
        match hit {
            // Neighbouring camera rays find the same texels.
            None if path.bounce() > 0 && scene.lights.sky.has_image() => {
                scene.lights.sky.prefetch(&scene.textures, sky_location)
            }
            Some(hit) if !frame.has(Frame::MIPMAPS) => prefetch_texels(scene, hit),
            _ => {}
        }
    }
}

/// Adds the vertex, if any, to the batch for its kind of BSDF. Returns that kind if the batch is then full.
#[inline(always)]
fn add_to_batch(
    batches: &mut [Box<Batch>; Bsdf::KINDS],
    index: usize,
    maps: &Option<TangentMaps>,
    vertex: Option<(LocalInteraction, Bsdf)>,
) -> Option<usize> {
    let (interaction, bsdf) = vertex?;
    let batch = &mut batches[bsdf.kind()];
    if let Some(maps) = maps {
        batch.defer(maps);
    }
    batch.add(index, interaction, &bsdf);
    (batch.len == LANES).then_some(bsdf.kind())
}

impl Wave {
    /// Accumulates a tile's G-buffer into `aovs`. Returns the number of rays traced.
    pub(crate) fn render_gbuffer(
        &mut self,
        simd: impl Simd,
        host: &HostScene,
        frame: &Frame,
        tile: u32,
        samples: Range<u32>,
        aovs: &mut [(u32, TileSums)],
    ) -> u64 {
        let mut rays = 0;
        for (corner, sample) in blocks(frame, tile, samples.clone()) {
            self.start_block(simd, host, frame, corner, sample);
            self.trace_block(simd, host, frame);
            if sample == samples.start {
                self.primary_hits.extend(&self.hits);
            }
            host.prefetch_surfaces(&self.hits);
            simd.run(
                #[inline(always)]
                || {
                    for (path, &hit) in self.paths.drain(..).zip(&self.hits) {
                        let add = |aov: Aov, values: Rgb| {
                            let sum = &mut aovs[aov as usize].1[path.pixel as usize % TILE_PIXELS];
                            *sum = (Rgb::from(*sum) + values).into();
                        };
                        rays += trace_aovs(simd, host, frame, path, hit, add);
                    }
                },
            );
        }
        rays
    }

    /// Renders a tile's radiance into `self.tile`. Returns the number of rays traced.
    pub(crate) fn render_tile(
        &mut self,
        simd: impl Simd,
        host: &HostScene,
        frame: &Frame,
        tile: u32,
        samples: Range<u32>,
    ) -> u64 {
        let mut blocks = blocks(frame, tile, samples);
        let mut rays = 0;
        let mut finished_vertices = 0;
        self.tile.number = tile;
        self.tile.sums[..if frame.has(Frame::DIRECTIONAL) { MAX_SUMS } else { 2 * TILE_PIXELS }].fill(splat(0.0));
        if let Some(guiding_vertices) = &mut self.guiding_vertices {
            guiding_vertices.clear();
        }
        loop {
            while self.next_paths.len() < TARGET_PATHS
                && let Some((corner, sample)) = blocks.next()
            {
                self.start_block(simd, host, frame, corner, sample);
                let first = self.shadow_rays.len();
                if frame.has(Frame::TEXELS) {
                    self.shade_texel_block(simd, host, frame);
                } else {
                    rays += self.shade_block(simd, host, frame);
                }
                if trace_packet::<true>(simd, host, &self.shadow_rays[first..], &mut self.hits) {
                    rays += self.accumulate_direct_light(simd, host, frame, first);
                }
            }
            if !self.shadow_rays.is_empty() {
                trace_interleaved::<true>(simd, host, &self.shadow_rays, &mut self.hits);
                rays += self.accumulate_direct_light(simd, host, frame, 0);
            }
            if let Some(guiding_vertices) = &mut self.guiding_vertices {
                for vertex in &mut guiding_vertices[finished_vertices..] {
                    vertex.sum_after_direct = mean(self.tile.sums[usize::from(vertex.pixel)]);
                }
                finished_vertices = guiding_vertices.len();
            }
            if self.next_paths.is_empty() {
                return rays;
            }
            swap(&mut self.paths, &mut self.next_paths);
            trace_interleaved::<false>(simd, host, &self.paths, &mut self.hits);
            rays += self.shade(simd, host, frame);
        }
    }

    /// Generates a block's paths into `self.paths`.
    fn start_block(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame, corner: [u32; 2], sample: u32) {
        let pixels = [0, 1].map(|axis| from_fn(|lane| corner[axis] + pixel_in_block(lane)[axis]));
        // Batches are empty between steps, so any of them can serve as scratch space.
        self.batches[0].generate(simd, frame, &pixels, sample);
        let [width, height] = [0, 1].map(|axis| frame.size()[axis] - corner[axis] + corner[axis] % TILE_SIZE);
        let is_in_image = |path: &Path| (path.pixel % TILE_SIZE < width) & (path.pixel / TILE_SIZE < height);
        self.batches[0].paths.append_filtered(LANES, &mut self.paths, is_in_image);
        if frame.subset != PixelSubset::ALL {
            let [left, top] = corner.map(|coordinate| coordinate - coordinate % TILE_SIZE);
            let pixel_of = |path: &Path| [left + path.pixel % TILE_SIZE, top + path.pixel / TILE_SIZE];
            self.paths.retain(|path| frame.subset.contains(pixel_of(path)));
        }
        if frame.mode == Mode::Probes {
            let top = corner[1] - corner[1] % TILE_SIZE;
            for path in &mut self.paths {
                path.start_at_probe(host.scene(), frame, [path.pixel % TILE_SIZE, top + path.pixel / TILE_SIZE]);
            }
        }
        if frame.film_cuts_media() {
            find_start_media(host, frame, &mut self.paths);
        }
    }

    fn trace_block(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) {
        if frame.mode == Mode::Probes || !trace_packet::<false>(simd, host, &self.paths, &mut self.hits) {
            trace_interleaved::<false>(simd, host, &self.paths, &mut self.hits);
        }
    }

    /// Takes new paths through their first bounce. Returns the number of rays traced.
    fn shade_block(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) -> u64 {
        let cached = self.primary_hits.len().min(self.paths.len());
        if cached == 0 {
            self.trace_block(simd, host, frame);
        } else {
            self.hits.clear();
            self.hits.extend(self.primary_hits.drain(..cached));
        }
        self.shade(simd, host, frame) - cached as u64
    }

    /// As `shade_block`, for paths that start on lightmap texels and so need no primary ray.
    fn shade_texel_block(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) {
        let mut kind = 0;
        simd.run(
            #[inline(always)]
            || {
                for (index, path) in self.paths.iter_mut().enumerate() {
                    let (interaction, bsdf) =
                        path.start_at_texel(host.scene(), frame, self.tile.number * TILE_PIXELS as u32 + path.pixel);
                    kind = bsdf.kind();
                    self.batches[kind].add(index, interaction, &bsdf);
                }
            },
        );
        self.shade_batch(simd, host, frame, kind);
        self.paths.clear();
    }

    /// Shades all of `paths` and empties it. Returns the number of their rays, and of any that it traces itself.
    fn shade(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) -> u64 {
        let scene = host.scene();
        let mut rays = self.paths.len() as u64;
        let has_media = scene.has_media() && frame.shows_media();
        if has_media {
            rays += self.add_light_along_rays(simd, host, frame);
            if scene.has_sheets() {
                find_reflecting_sheets(simd, host, &self.paths, &mut self.hits);
            }
            media::track_media(simd, host, &mut self.paths, &mut self.hits);
        }
        if scene.has_sheets() {
            cross_thin_glass(simd, host, frame, &mut self.paths, &mut self.hits, &mut self.tile);
        }
        if has_media {
            let traced = (&mut self.paths, &mut self.hits);
            media::scatter_collisions(
                simd,
                host,
                frame,
                traced,
                &mut self.next_paths,
                #[inline(always)]
                |shadow_ray, record| {
                    if shadow_ray.has_contribution() {
                        self.shadow_rays.push(shadow_ray);
                    }
                    if let Some(guiding_vertices) = &mut self.guiding_vertices {
                        guiding_vertices.extend(GuidingVertex::new(record, &shadow_ray, &self.tile.sums));
                    }
                },
            );
        }
        if scene.has_subsurface() && frame.shows_media() {
            self.walks.scatter_under_surfaces(simd, host, frame, &mut self.paths, &mut self.hits);
        }
        sky::locate_rays(simd, &scene.lights.sky, &self.paths, &mut self.sky_locations);
        let mut done = 0;
        while let Some(full_kind) = self.shade_hits(simd, host, frame, &mut done) {
            self.shade_batch(simd, host, frame, full_kind);
        }
        for kind in 0..Bsdf::KINDS {
            if self.batches[kind].len > 0 {
                self.shade_batch(simd, host, frame, kind);
            }
        }
        self.paths.clear();
        rays
    }

    /// Adds the light that is emitted along the paths' rays, or scattered into them. It is added at once, so that the guiding
    /// field does not learn it as the direct light of the rays' hits. Returns the number of rays traced.
    fn add_light_along_rays(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame) -> u64 {
        let first = self.shadow_rays.len();
        media::sample_ray_emission(simd, host, frame, &self.paths, &self.hits, &mut self.shadow_rays);
        media::sample_in_scattering(simd, host, frame, &self.paths, &self.hits, &mut self.shadow_rays);
        let shadow_rays = &mut self.shadow_rays[first..];
        trace_interleaved::<true>(simd, host, shadow_rays, &mut self.occluders);
        add_unoccluded_light(simd, host, frame, shadow_rays, &self.occluders, &mut self.tile);
        self.shadow_rays.truncate(first);
        self.occluders.len() as u64
    }

    /// Handles the hits from `done` on, sorting the surviving paths into batches. If a batch fills up, stops and
    /// returns its kind.
    fn shade_hits(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame, done: &mut usize) -> Option<usize> {
        let scene = host.scene();
        // The usual scene and frame get a loop without the tests for the others.
        if scene.is_plain() && frame.effects == 0 && frame.mode == Mode::Paths {
            simd.run(
                #[inline(always)]
                || {
                    self.sort_into_batches(
                        host,
                        &scene.as_plain(),
                        &Frame { effects: 0, mode: Mode::Paths, ..*frame },
                        done,
                    )
                },
            )
        } else {
            simd.run(
                #[inline(always)]
                || self.sort_into_batches(host, scene, frame, done),
            )
        }
    }

    #[inline(always)]
    fn sort_into_batches(&mut self, host: &HostScene, scene: &Scene, frame: &Frame, done: &mut usize) -> Option<usize> {
        let Self { paths, hits, sky_locations, .. } = self;
        for index in *done..paths.len() {
            if index.is_multiple_of(PREFETCH_BATCH) {
                let next = index..paths.len().min(index + PREFETCH_BATCH);
                host.prefetch_surfaces(&hits[next.clone()]);
                prefetch_images(scene, frame, &paths[next.clone()], &hits[next.clone()], &sky_locations[next]);
            }
            let path = &mut paths[index];
            let sum = &mut self.tile.sums[path.pixel as usize % MAX_SUMS];
            let Some(hit) = path.reach_surface::<true, true>(scene, frame, hits[index], |_| sky_locations[index], sum)
            else {
                continue;
            };
            let maps = path.deferred_maps(scene, &hit);
            let batches = &mut self.batches;
            // These are the steps of `Path::shade_hit`. Each branch has its own copy of the last one, so that the many
            // words of a layered BSDF do not slow the others.
            let full_kind = if path.meets_layers(scene, &hit) {
                let bsdf = path.layered_bsdf(scene, frame, &hit);
                add_to_batch(batches, index, &maps, path.make_vertex::<true>(scene, frame, hit, bsdf, sum))
            } else {
                let Some(bsdf) = path.plain_bsdf::<true>(scene, &hit) else { continue };
                add_to_batch(batches, index, &maps, path.make_vertex::<true>(scene, frame, hit, bsdf, sum))
            };
            if full_kind.is_some() {
                *done = index + 1;
                return full_kind;
            }
        }
        *done = paths.len();
        None
    }

    fn shade_batch(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame, kind: usize) {
        let batch = &mut *self.batches[kind];
        batch.shade(simd, host, frame, &self.paths, &mut self.tile);
        simd.run(
            #[inline(always)]
            || {
                batch.shadow_rays.append_filtered(batch.len, &mut self.shadow_rays, ShadowRay::has_contribution);
                batch.paths.append_filtered(batch.len, &mut self.next_paths, Path::is_alive);
            },
        );
        if let Some(guiding_vertices) = &mut self.guiding_vertices {
            let vertex = |lane| {
                GuidingVertex::new(batch.scatter_records.get(lane), &batch.shadow_rays.get(lane), &self.tile.sums)
            };
            guiding_vertices.extend((0..batch.len).filter_map(vertex));
        }
        batch.len = 0;
    }

    /// Adds the light of the shadow rays from `first` on, which have just been traced, and removes them. Returns their
    /// number.
    fn accumulate_direct_light(&mut self, simd: impl Simd, host: &HostScene, frame: &Frame, first: usize) -> u64 {
        add_unoccluded_light(simd, host, frame, &mut self.shadow_rays[first..], &self.hits, &mut self.tile);
        self.shadow_rays.truncate(first);
        self.hits.len() as u64
    }
}
