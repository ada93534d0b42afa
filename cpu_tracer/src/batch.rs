//! Shades up to 64 paths that have met the same kind of material, by the steps of [`Path::advance`]. Steps that read the
//! scene go path by path, in short loops whose loads overlap; those that only do arithmetic go eight paths at a time.
//! Spare lanes hold what is left of earlier paths, and come to no harm.

use crate::columns::{LANES, Numbers, columns, in_vectors};
use crate::wave::Tile;
use tandem_bvh::wide::{Simd, each_bit};
use tandem_kernels::frame::{Frame, Mode, TILE_PIXELS};
use tandem_kernels::guide::{CELL, Cell, Split};
use tandem_kernels::instance::{Instance, Pose};
use tandem_kernels::light::{Light, LightSample, Pick, Source, TriangleLight};
use tandem_kernels::material::Bsdf;
use tandem_kernels::path::{Bounce, Connection, Dice, Path, Proposal, Trail};
use tandem_kernels::surface::{Patch, Surface};
use tandem_tiles::HostScene;
use wide::u32x4;

// SAFETY: its fields are floats and whole numbers, laid out in order.
unsafe impl Numbers for Path {}
// SAFETY: likewise.
unsafe impl Numbers for Pose {}
// SAFETY: likewise.
unsafe impl Numbers for Connection {}
// SAFETY: likewise.
unsafe impl Numbers for TriangleLight {}

pub struct Batch {
    /// The lanes in use, from the first on.
    pub len: usize,
    /// Among the paths that `shade` is handed.
    indices: [usize; LANES],
    pub paths: columns!(Path),
    patches: columns!(Patch),
    poses: columns!(Pose),
    bsdfs: columns!(Bsdf),
    surfaces: columns!(Surface),
    dice: columns!(Dice),
    /// In the guide.
    links: [u32; LANES],
    cells: columns!(Cell),
    drawn: [u32; LANES],
    tickets: [u32; LANES],
    picks: columns!(Pick),
    triangles: columns!(TriangleLight),
    lights: columns!(LightSample),
    pub connections: columns!(Connection),
    proposals: columns!(Proposal),
    pub trails: columns!(Trail),
}

#[inline(always)]
fn top_bits(words: &[u32; LANES]) -> u64 {
    let quads = words.as_chunks::<4>().0.iter().enumerate();
    quads.fold(0, |bits, (quad, words)| bits | u64::from(u32x4::from(*words).to_bitmask()) << (4 * quad))
}

impl Batch {
    pub fn new() -> Box<Self> {
        // SAFETY: all of it is numbers, but for `Bsdf`, which as zeros is `Black`.
        unsafe { Box::new_zeroed().assume_init() }
    }

    /// Starts a path in every lane.
    pub fn generate(&mut self, simd: impl Simd, frame: &Frame, pixels: &[[u32; LANES]; 2], sample: u32) {
        simd.run(
            #[inline(always)]
            move || {
                let (frame, [columns, rows]) = (*frame, *pixels);
                in_vectors(
                    LANES,
                    #[inline(always)]
                    |lane| self.paths.set(lane, Path::generate(&frame, [columns[lane], rows[lane]], sample)),
                );
            },
        );
    }

    #[inline(always)]
    pub fn add(&mut self, index: usize, patch: Patch, bsdf: Bsdf) {
        let lane = self.len % LANES;
        self.patches.set(lane, patch);
        self.bsdfs.set(lane, bsdf);
        (self.indices[lane], self.len) = (index, self.len + 1);
    }

    pub fn shade(&mut self, simd: impl Simd, resident: &HostScene, frame: &Frame, paths: &[Path], tile: &mut Tile) {
        simd.run(
            #[inline(always)]
            || self.prepare(resident, paths),
        );
        // Only first hits are resampled, and they come in batches of their own.
        if frame.takes_shortcuts() && (frame.mode != Mode::Paths || self.paths.get(0).is_at_first_hit()) {
            simd.run(
                #[inline(always)]
                || self.take_shortcuts(resident, frame, tile),
            );
        } else {
            simd.run(
                #[inline(always)]
                || self.sample_lights(resident),
            );
        }
        // Each kind gets code of its own, with no branch on the kind.
        macro_rules! bounce_off {
            ($($kind:ident),*) => {
                match self.bsdfs.get(0) {
                    Bsdf::Black => unreachable!("nothing bounces off it"),
                    $(Bsdf::$kind(_) => simd.run(#[inline(always)] || {
                        // SAFETY: a variant's field comes after the tag, and is only numbers.
                        self.bounce_off(resident, frame, #[inline(always)] |batch, lane| Bsdf::$kind(unsafe { batch.bsdfs.part(lane, 1) }))
                    }),)*
                }
            };
        }
        bounce_off!(Diffuse, Mirror, Metal, Glass, Principled);
        if frame.has(Frame::SPLIT) {
            in_vectors(self.len, |lane| {
                self.connections.set(lane, self.paths.get(lane).sort(self.connections.get(lane)))
            });
        }
        if frame.has(Frame::DIRECTIONAL) && self.paths.get(0).is_at_first_hit() {
            for lane in 0..self.len {
                let mut path = self.paths.get(lane);
                self.connections.set(lane, path.sort_by_direction(self.connections.get(lane)));
                self.paths.set(lane, path);
            }
        }
    }

    #[inline(always)]
    fn bounce(&self, lane: usize, bsdf: Bsdf) -> Bounce {
        let cell = if bsdf.matte_color().is_some() { self.cells.get(lane) } else { Cell::NONE };
        Bounce { surface: self.surfaces.get(lane), bsdf, dice: self.dice.get(lane), cell }
    }

    #[inline(always)]
    fn is_guided(resident: &HostScene, bsdf: Bsdf) -> bool {
        resident.scene.aids.guide.is_present() && bsdf.matte_color().is_some()
    }

    /// All that is the same for every kind.
    #[inline(always)]
    fn prepare(&mut self, resident: &HostScene, paths: &[Path]) {
        let (scene, used) = (&resident.scene, 0..self.len.min(LANES));
        self.paths.load(self.len, |lane| &paths[self.indices[lane]]);
        self.poses
            .load(self.len, |lane| &resident.snapshot.instances[paths[self.indices[lane]].instance() as usize].pose);
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                self.surfaces.set(lane, self.paths.get(lane).surface(&self.patches.get(lane), &self.poses.get(lane)));
            },
        );
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| self.dice.set(lane, self.paths.get(lane).roll()),
        );
        if Self::is_guided(resident, self.bsdfs.get(0)) {
            self.find_cells(&resident.guide.splits);
            for lane in used {
                self.cells.set(lane, scene.aids.guide.cells.get(self.links[lane] - CELL));
                self.drawn[lane] = scene.aids.guide.draw(self.links[lane] - CELL, self.dice.get(lane).scatter[0]);
            }
        } else {
            in_vectors(self.len, |lane| self.cells.set(lane, Cell::NONE));
        }
    }

    #[inline(always)]
    fn take_shortcuts(&mut self, resident: &HostScene, frame: &Frame, tile: &mut Tile) {
        for lane in 0..self.len.min(LANES) {
            let (scene, path, mut bounce) =
                (&resident.scene, self.paths.get(lane), self.bounce(lane, self.bsdfs.get(lane)));
            let (slot, sum) =
                (tile.number * TILE_PIXELS as u32 + path.pixel, &mut tile.sums[path.pixel as usize % TILE_PIXELS]);
            self.lights.set(lane, path.find_light(scene, frame, &mut bounce, slot, sum));
            self.dice.set(lane, bounce.dice);
        }
    }

    /// Plain triangles seen from afar, which most lamps are, go eight at a time.
    #[inline(always)]
    fn sample_lights(&mut self, resident: &HostScene) {
        let (scene, blank) = (&resident.scene, TriangleLight::default());
        let (mut picked, mut plain, mut triangles) = (0u64, 0u64, [&blank; LANES]);
        for (lane, its_triangle) in triangles.iter_mut().enumerate().take(self.len) {
            let (path, bsdf) = (self.paths.get(lane), self.bsdfs.get(lane));
            let Some(pick) = path.pick_light(scene, &self.bounce(lane, bsdf)) else { continue };
            self.picks.set(lane, pick);
            picked |= 1 << lane;
            if let Light(Source::Triangle(triangle)) = &resident.snapshot.lights.all[pick.light as usize] {
                let is_opaque =
                    !scene.instances.get(triangle.instance).has(Instance::CUTOUTS | Instance::EMISSION_MAPS);
                (*its_triangle, plain) = (triangle, plain | u64::from(is_opaque & !path.may_absorb(&bsdf)) << lane);
            }
        }
        if plain != 0 {
            let mut is_near = [0u32; LANES];
            self.triangles.load(self.len, |lane| triangles[lane % LANES]);
            in_vectors(
                self.len,
                #[inline(always)]
                |lane| {
                    let (triangle, from) = (self.triangles.get(lane), self.surfaces.get(lane).position);
                    self.lights.set(lane, self.picks.get(lane).sample_far(&triangle, from));
                    is_near[lane] = u32::from(triangle.is_near(from)) << 31;
                },
            );
            plain &= !top_bits(&is_near);
        }
        for lane in each_bit(picked & !plain) {
            let bounce = self.bounce(lane, self.bsdfs.get(lane));
            self.lights.set(lane, self.paths.get(lane).sample_light(scene, &bounce, &self.picks.get(lane)));
        }
        each_bit(self.used() & !picked).for_each(|lane| self.lights.set(lane, LightSample::NONE));
    }

    /// A bit for each lane.
    #[inline(always)]
    fn used(&self) -> u64 {
        u64::MAX.unbounded_shr((LANES - self.len) as u32)
    }

    /// `Guide::find`, a level at a time for all paths, since each step has to wait for the one before.
    #[inline(always)]
    fn find_cells(&mut self, splits: &[Split]) {
        let mut keys = [[0.0; LANES]; 8];
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| keys.iter_mut().zip(self.surfaces.get(lane).key()).for_each(|(axis, at)| axis[lane] = at),
        );
        self.links = [0; LANES];
        let mut searching = self.used();
        while searching != 0 {
            for lane in each_bit(searching) {
                let split = &splits[self.links[lane] as usize];
                self.links[lane] = split.links[split.side(keys[split.axis as usize % keys.len()][lane])];
            }
            const { assert!(CELL == 1 << 31) };
            searching &= !top_bits(&self.links);
        }
    }

    /// `bsdf` gives a lane's material, of a kind that the compiler knows.
    #[inline(always)]
    fn bounce_off(&mut self, resident: &HostScene, frame: &Frame, bsdf: impl Fn(&Self, usize) -> Bsdf) {
        let survival = frame.survival;
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                self.connections.set(
                    lane,
                    self.paths.get(lane).connect(&self.bounce(lane, bsdf(self, lane)), &self.lights.get(lane)),
                );
            },
        );
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                self.proposals
                    .set(lane, self.paths.get(lane).propose(&self.bounce(lane, bsdf(self, lane)), self.drawn[lane]));
            },
        );
        self.tickets = [0; LANES];
        if Self::is_guided(resident, bsdf(self, 0)) {
            for lane in 0..self.len.min(LANES) {
                self.tickets[lane] =
                    resident.scene.aids.guide.tickets(self.links[lane] - CELL, self.proposals.get(lane).bin);
            }
        }
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                let (mut path, bounce) = (self.paths.get(lane), self.bounce(lane, bsdf(self, lane)));
                self.trails.set(lane, path.scatter(survival, &bounce, &self.proposals.get(lane), self.tickets[lane]));
                self.paths.set(lane, path);
            },
        );
    }
}
