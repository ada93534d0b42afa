//! How a CPU schedules the steps of a path: a few hundred paths of one tile take each step together, and as they end,
//! new ones join in blocks of 8 by 8 pixels.

use crate::batch::Batch;
use crate::columns::LANES;
use crate::rays::{cross_panes, dim_by_panes, trace_packet, trace_relay};
use std::array::from_fn;
use std::mem::swap;
use std::ops::Range;
use tandem_bvh::Hit;
use tandem_bvh::wide::Simd;
use tandem_kernels::frame::{Frame, Layer, Mode, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_kernels::material::Bsdf;
use tandem_kernels::math::{Rgb, mean, splat};
use tandem_kernels::path::{Connection, Path, Plane, Trail, gather};
use tandem_tiles::HostScene;

/// New paths join while there are fewer than this. More would not stay in the cache.
const ENOUGH_PATHS: usize = 256;
/// Hits whose triangles are fetched from memory together.
const FETCH_AHEAD: usize = 32;
const MOST_SUMS: usize = Layer::Directional.planes() as usize * TILE_PIXELS;

/// A bounce off a matte surface.
#[derive(Clone, Copy)]
pub struct Visit {
    pub trail: Trail,
    /// In the tile.
    pub pixel: u8,
    pub has_shadow_ray: bool,
    /// The mean of the pixel's three colours, before and after the shadow ray.
    pub gathered: [f32; 2],
}

impl Visit {
    #[inline(always)]
    fn of(trail: Trail, connection: &Connection, sums: &[Rgb]) -> Option<Self> {
        let (pixel, has_shadow_ray) = (connection.pixel as u8, connection.is_worth_a_ray());
        (trail.carried > 0.0).then(|| Self {
            trail,
            pixel,
            has_shadow_ray,
            gathered: [mean(sums[usize::from(pixel)]); 2],
        })
    }
}

/// The one in hand, or the last.
pub struct Tile {
    pub number: u32,
    /// Row by row, in as many planes as the frame's layer has.
    pub sums: [Rgb; MOST_SUMS],
}

/// A thread's working memory, which after the first tile no longer grows.
pub struct Wave {
    /// Those that take this step, what they have hit, and those that wait for the next.
    paths: Vec<Path>,
    hits: Vec<Option<Hit>>,
    onward: Vec<Path>,
    connections: Vec<Connection>,
    /// For each kind of material.
    batches: [Box<Batch>; Bsdf::KINDS],
    pub tile: Tile,
    /// Of a tile's first sample. Scouting leaves them here, and drawing takes them if they are there.
    pub(crate) first_hits: Vec<Option<Hit>>,
    /// If there is a list, it gets the last tile's visits. They make sense only for one sample at a time.
    pub visits: Option<Vec<Visit>>,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            hits: Vec::new(),
            onward: Vec::new(),
            connections: Vec::new(),
            batches: from_fn(|_| Batch::new()),
            tile: Tile { number: 0, sums: [splat(0.0); _] },
            first_hits: Vec::new(),
            visits: None,
        }
    }
}

/// A packet's rays are tested in groups of eight, so each group is 4 by 2 pixels.
const fn place_in_block(lane: usize) -> [u32; 2] {
    let lane = lane as u32;
    [lane % 4 + lane / 8 % 2 * 4, lane / 4 % 2 + lane / 16 * 2]
}

/// The corner and the sample of each.
fn blocks(frame: &Frame, tile: u32, samples: Range<u32>) -> impl Iterator<Item = ([u32; 2], u32)> {
    let corners = [0, 8, 8 * TILE_SIZE, 8 * TILE_SIZE + 8].map(|start| frame.pixel(tile, start));
    samples.flat_map(move |sample| corners.into_iter().flatten().map(move |corner| (corner, sample)))
}

impl Wave {
    /// Adds to the planes of a tile's surfaces, and gives the number of rays traced.
    pub(crate) fn scout(
        &mut self,
        simd: impl Simd,
        resident: &HostScene,
        frame: &Frame,
        tile: u32,
        samples: Range<u32>,
        planes: &mut [(u32, TileSums)],
    ) -> u64 {
        let mut rays = 0;
        for (corner, sample) in blocks(frame, tile, samples.clone()) {
            self.start_block(simd, resident, frame, corner, sample);
            self.trace_block(simd, resident, frame);
            if sample == samples.start {
                self.first_hits.extend(&self.hits);
            }
            resident.prefetch_surfaces(&self.hits);
            simd.run(
                #[inline(always)]
                || {
                    for (path, &hit) in self.paths.drain(..).zip(&self.hits) {
                        let mut add = |plane: Plane, values: Rgb| {
                            let sum = &mut planes[plane as usize].1[path.pixel as usize % TILE_PIXELS];
                            *sum = (Rgb::from(*sum) + values).into();
                        };
                        if frame.has(Frame::TRANSPARENT) {
                            add(Plane::Shadow, path.catch_shadow(&resident.scene, &resident.trees(simd), hit));
                        }
                        let mut is_aside = false;
                        loop {
                            let traced;
                            (traced, is_aside) = path.scout(
                                &resident.scene,
                                &resident.trees(simd),
                                frame,
                                Some(hit),
                                is_aside,
                                &mut add,
                            );
                            rays += u64::from(traced);
                            if !is_aside {
                                break;
                            }
                        }
                    }
                },
            );
        }
        rays
    }

    /// Leaves the tile in `tile`, and gives the number of rays traced.
    pub(crate) fn draw(
        &mut self,
        simd: impl Simd,
        resident: &HostScene,
        frame: &Frame,
        tile: u32,
        samples: Range<u32>,
    ) -> u64 {
        let (mut blocks, mut rays, mut lit_visits) = (blocks(frame, tile, samples), 0, 0);
        self.tile.number = tile;
        self.tile.sums[..if frame.has(Frame::DIRECTIONAL) { MOST_SUMS } else { 2 * TILE_PIXELS }].fill(splat(0.0));
        self.visits.iter_mut().for_each(Vec::clear);
        loop {
            while self.onward.len() < ENOUGH_PATHS
                && let Some((corner, sample)) = blocks.next()
            {
                self.start_block(simd, resident, frame, corner, sample);
                let first = self.connections.len();
                if frame.has(Frame::TEXELS) {
                    self.land_block(simd, resident, frame);
                } else {
                    rays += self.shade_block(simd, resident, frame);
                }
                if trace_packet::<true>(simd, resident, &self.connections[first..], &mut self.hits) {
                    rays += self.gather_direct_light(simd, resident, first);
                }
            }
            if !self.connections.is_empty() {
                trace_relay::<true>(simd, resident, &self.connections, &mut self.hits);
                rays += self.gather_direct_light(simd, resident, 0);
            }
            if let Some(visits) = &mut self.visits {
                for visit in &mut visits[lit_visits..] {
                    visit.gathered[1] = mean(self.tile.sums[usize::from(visit.pixel)]);
                }
                lit_visits = visits.len();
            }
            if self.onward.is_empty() {
                return rays;
            }
            swap(&mut self.paths, &mut self.onward);
            trace_relay::<false>(simd, resident, &self.paths, &mut self.hits);
            rays += self.shade(simd, resident, frame);
        }
    }

    /// Makes its paths.
    fn start_block(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame, corner: [u32; 2], sample: u32) {
        let pixels = [0, 1].map(|axis| from_fn(|lane| corner[axis] + place_in_block(lane)[axis]));
        self.batches[0].generate(simd, frame, &pixels, sample);
        let [width, height] = [0, 1].map(|axis| frame.size()[axis] - corner[axis] + corner[axis] % TILE_SIZE);
        let is_in_picture = |path: &Path| (path.pixel % TILE_SIZE < width) & (path.pixel / TILE_SIZE < height);
        self.batches[0].paths.unload(LANES, &mut self.paths, is_in_picture);
        for path in self.paths.iter_mut().filter(|_| frame.mode == Mode::Probes) {
            let top = corner[1] - corner[1] % TILE_SIZE;
            path.leave_probe(&resident.scene, [path.pixel % TILE_SIZE, top + path.pixel / TILE_SIZE]);
        }
    }

    fn trace_block(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame) {
        if frame.mode == Mode::Probes || !trace_packet::<false>(simd, resident, &self.paths, &mut self.hits) {
            trace_relay::<false>(simd, resident, &self.paths, &mut self.hits);
        }
    }

    /// Takes new paths through their first bounce, and gives the number of rays traced.
    fn shade_block(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame) -> u64 {
        let known = self.first_hits.len().min(self.paths.len());
        if known == 0 {
            self.trace_block(simd, resident, frame);
        } else {
            self.hits.clear();
            self.hits.extend(self.first_hits.drain(..known));
        }
        self.shade(simd, resident, frame) - known as u64
    }

    /// The same for those of texels, which need no ray.
    fn land_block(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame) {
        let mut kind = 0;
        simd.run(
            #[inline(always)]
            || {
                for (index, path) in self.paths.iter_mut().enumerate() {
                    let (patch, bsdf) = path.land(&resident.scene, self.tile.number * TILE_PIXELS as u32 + path.pixel);
                    kind = bsdf.kind();
                    self.batches[kind].add(index, patch, bsdf);
                }
            },
        );
        self.shade_batch(simd, resident, frame, kind);
        self.paths.clear();
    }

    /// Empties `paths`, and gives how many there were.
    fn shade(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame) -> u64 {
        if resident.scene.has_panes != 0 {
            cross_panes(simd, resident, &mut self.paths, &mut self.hits);
        }
        let mut done = 0;
        while let Some(full) = simd.run(
            #[inline(always)]
            || self.arrive(resident, frame, &mut done),
        ) {
            self.shade_batch(simd, resident, frame, full);
        }
        for kind in 0..Bsdf::KINDS {
            if self.batches[kind].len > 0 {
                self.shade_batch(simd, resident, frame, kind);
            }
        }
        self.paths.clear();
        done as u64
    }

    /// Takes on paths until none is left or a batch is full, whose kind it then gives.
    #[inline(always)]
    fn arrive(&mut self, resident: &HostScene, frame: &Frame, done: &mut usize) -> Option<usize> {
        let Self { paths, hits, .. } = self;
        for index in *done..paths.len() {
            if index.is_multiple_of(FETCH_AHEAD) {
                resident.prefetch_surfaces(&hits[index..paths.len().min(index + FETCH_AHEAD)]);
            }
            let sum = &mut self.tile.sums[paths[index].pixel as usize % MOST_SUMS];
            let Some((patch, bsdf)) = paths[index].arrive(&resident.scene, frame, hits[index], sum) else { continue };
            let batch = &mut self.batches[bsdf.kind()];
            batch.add(index, patch, bsdf);
            if batch.len == LANES {
                *done = index + 1;
                return Some(bsdf.kind());
            }
        }
        *done = paths.len();
        None
    }

    fn shade_batch(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame, kind: usize) {
        let batch = &mut *self.batches[kind];
        batch.shade(simd, resident, frame, &self.paths, &mut self.tile);
        simd.run(
            #[inline(always)]
            || {
                batch.connections.unload(batch.len, &mut self.connections, Connection::is_worth_a_ray);
                batch.paths.unload(batch.len, &mut self.onward, Path::is_alive);
            },
        );
        if let Some(visits) = &mut self.visits {
            let visit = |lane| Visit::of(batch.trails.get(lane), &batch.connections.get(lane), &self.tile.sums);
            visits.extend((0..batch.len).filter_map(visit));
        }
        batch.len = 0;
    }

    /// Of the connections from `first` on, which have just been traced. Gives how many they were.
    fn gather_direct_light(&mut self, simd: impl Simd, resident: &HostScene, first: usize) -> u64 {
        if resident.scene.has_panes != 0 {
            dim_by_panes(simd, resident, &mut self.connections[first..], &self.hits);
        }
        for (connection, blocker) in self.connections.drain(first..).zip(&self.hits) {
            let arriving = connection.radiance * f32::from(blocker.is_none());
            gather(&mut self.tile.sums[connection.pixel as usize % MOST_SUMS], arriving);
        }
        self.hits.len() as u64
    }
}
