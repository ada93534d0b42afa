//! Shades up to 64 paths together. Steps that read the scene go path by path, in short loops whose loads overlap; those
//! that only do arithmetic go eight paths at a time. What is not matte is shaded on its own.

use crate::columns::{Columns, LANES, Numbers, columns, in_vectors};
use tandem_bvh::wide::{Simd, each_bit};
use tandem_kernels::frame::Frame;
use tandem_kernels::guide::{CELL, Cell, Split};
use tandem_kernels::instance::Pose;
use tandem_kernels::light::LightSample;
use tandem_kernels::material::{Bsdf, Diffuse};
use tandem_kernels::math::{Rgb, splat};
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

pub struct MatteBatch {
    /// The lanes in use, from the first on.
    pub len: usize,
    /// Among the paths that `shade` is handed.
    pub indices: [usize; LANES],
    /// The lanes that are not matte. They are black here, so they end.
    pub others: Vec<(usize, Bsdf)>,
    pub paths: columns!(Path),
    patches: columns!(Patch),
    poses: columns!(Pose),
    colors: columns!(Rgb),
    pub surfaces: columns!(Surface),
    pub dice: columns!(Dice),
    /// In the guide.
    links: [u32; LANES],
    cells: columns!(Cell),
    drawn: [u32; LANES],
    tickets: [u32; LANES],
    lights: columns!(LightSample),
    pub connections: columns!(Connection),
    proposals: columns!(Proposal),
    pub trails: columns!(Trail),
}

impl MatteBatch {
    pub fn new() -> Box<Self> {
        // SAFETY: all of these types are only numbers.
        Box::new(unsafe {
            Self {
                len: 0,
                indices: [0; LANES],
                others: Vec::new(),
                paths: Columns::zeroed(),
                patches: Columns::zeroed(),
                poses: Columns::zeroed(),
                colors: Columns::zeroed(),
                surfaces: Columns::zeroed(),
                dice: Columns::zeroed(),
                links: [0; LANES],
                cells: Columns::zeroed(),
                drawn: [0; LANES],
                tickets: [0; LANES],
                lights: Columns::zeroed(),
                connections: Columns::zeroed(),
                proposals: Columns::zeroed(),
                trails: Columns::zeroed(),
            }
        })
    }

    /// Starts a path in every lane.
    pub fn generate(&mut self, simd: impl Simd, frame: &Frame, pixels: &[[u32; LANES]; 2], sample: u32) {
        simd.run(
            #[inline(always)]
            move || {
                let (frame, pixels) = (*frame, *pixels);
                in_vectors(
                    LANES,
                    #[inline(always)]
                    |lane| self.paths.set(lane, Path::generate(&frame, [pixels[0][lane], pixels[1][lane]], sample)),
                );
            },
        );
    }

    #[inline(always)]
    pub fn add(&mut self, index: usize, patch: Patch, bsdf: Bsdf) {
        let lane = self.len % LANES;
        self.patches.set(lane, patch);
        if let Bsdf::Diffuse(diffuse) = bsdf {
            self.colors.set(lane, diffuse.color);
        } else {
            self.colors.set(lane, splat(0.0));
            self.others.push((lane, bsdf));
        }
        (self.indices[lane], self.len) = (index, self.len + 1);
    }

    #[inline(always)]
    fn bounce(&self, lane: usize) -> Bounce {
        let bsdf = Bsdf::Diffuse(Diffuse { color: self.colors.get(lane) });
        Bounce { surface: self.surfaces.get(lane), bsdf, dice: self.dice.get(lane), cell: self.cells.get(lane) }
    }

    /// The steps of [`Path::shade`].
    #[inline(always)]
    pub fn shade(&mut self, resident: &HostScene, survival: f32, paths: &[Path]) {
        let (scene, guide) = (&resident.scene, &resident.scene.guide);
        let used = u64::MAX.unbounded_shr((LANES - self.len) as u32);
        let matte = self.others.iter().fold(used, |lanes, (lane, _)| lanes ^ 1 << lane);
        self.paths.load(self.len, |lane| &paths[self.indices[lane]]);
        self.poses
            .load(self.len, |lane| &resident.snapshot.instances[paths[self.indices[lane]].instance() as usize].pose);
        // Spare lanes hold what is left of earlier paths, and come to no harm.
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
            |lane| {
                self.dice.set(lane, self.paths.get(lane).roll());
            },
        );
        if guide.is_present() {
            self.find_cells(&resident.guide.splits, matte);
            for lane in each_bit(matte) {
                self.cells.set(lane, guide.cells.get(self.links[lane] - CELL));
                self.drawn[lane] = guide.draw(self.links[lane] - CELL, self.dice.get(lane).scatter[0]);
            }
        } else {
            in_vectors(self.len, |lane| self.cells.set(lane, Cell::NONE));
        }
        for lane in each_bit(matte) {
            self.lights.set(lane, self.paths.get(lane).choose_light(scene, &self.bounce(lane)));
        }
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                self.connections.set(lane, self.paths.get(lane).connect(&self.bounce(lane), &self.lights.get(lane)));
            },
        );
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                self.proposals.set(lane, self.paths.get(lane).propose(&self.bounce(lane), self.drawn[lane]));
            },
        );
        self.tickets = [0; LANES];
        if guide.is_present() {
            for lane in each_bit(matte) {
                self.tickets[lane] = guide.tickets(self.links[lane] - CELL, self.proposals.get(lane).bin);
            }
        }
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| {
                let (mut path, bounce) = (self.paths.get(lane), self.bounce(lane));
                self.trails.set(lane, path.scatter(survival, &bounce, &self.proposals.get(lane), self.tickets[lane]));
                self.paths.set(lane, path);
            },
        );
    }

    /// `Guide::find`, a level at a time for all paths, since each step has to wait for the one before.
    #[inline(always)]
    fn find_cells(&mut self, splits: &[Split], lanes: u64) {
        let mut keys = [[0.0; LANES]; 8];
        in_vectors(
            self.len,
            #[inline(always)]
            |lane| keys.iter_mut().zip(self.surfaces.get(lane).key()).for_each(|(axis, at)| axis[lane] = at),
        );
        self.links = [0; LANES];
        let mut searching = lanes;
        while searching != 0 {
            for lane in each_bit(searching) {
                let split = &splits[self.links[lane] as usize];
                self.links[lane] = split.links[split.side(keys[split.axis as usize % keys.len()][lane])];
            }
            for (quad, links) in self.links.as_chunks::<4>().0.iter().enumerate() {
                const { assert!(CELL == 1 << 31) };
                searching &= !(u64::from(u32x4::from(*links).to_bitmask()) << (4 * quad));
            }
        }
    }
}
