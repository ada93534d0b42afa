//! The darkroom's bench on the CPU.

use crate::film::{Hands, HostFilm};
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::darkroom::{Image, Pass, Tiles};
use tandem_kernels::frame::{Layer, TILE_SIZE};
use tandem_kernels::tone::Tone;
use tandem_tiles::{Bench, HostMemory, Print, Slot, ToneData, TracerError};

/// In one task.
const PIXELS: u32 = 1 << 13;

pub struct HostBench {
    pub radiance: HostFilm,
    pub surfaces: HostFilm,
    /// The samples of each tile of those two, when they were last asked for.
    counts: [Vec<f32>; 2],
    shelves: HashMap<Slot, Vec<f32>>,
    tables: HostMemory,
    hands: Hands,
}

impl HostBench {
    pub fn new(hands: &Hands) -> Self {
        let (radiance, surfaces) = (HostFilm::new(hands, Layer::Radiance), HostFilm::new(hands, Layer::Surfaces));
        Self {
            radiance,
            surfaces,
            counts: Default::default(),
            shelves: HashMap::new(),
            tables: HostMemory::default(),
            hands: hands.clone(),
        }
    }

    pub fn film(&mut self, layer: Layer) -> &mut HostFilm {
        if layer == Layer::Surfaces { &mut self.surfaces } else { &mut self.radiance }
    }

    /// The slot that an image of this bench is on, and where in that its plane is.
    fn find(&self, image: Image, plane: usize) -> (Slot, std::ops::Range<usize>) {
        let start = image.skip(plane).start.cast_const();
        let found = self.shelves.iter().find(|(_, shelf)| shelf.as_ptr_range().contains(&start));
        let (slot, shelf) = found.expect("the image is of this bench");
        let first = (start.addr() - shelf.as_ptr().addr()) / size_of::<f32>();
        (*slot, first..first + image.width as usize * image.height as usize)
    }

    pub fn plane(&self, image: Image, plane: usize) -> &[f32] {
        let (slot, part) = self.find(image, plane);
        &self.shelves[&slot][part]
    }

    pub fn plane_mut(&mut self, image: Image, plane: usize) -> &mut [f32] {
        let (slot, part) = self.find(image, plane);
        &mut self.shelves.entry(slot).or_default()[part]
    }

    /// Three planes, from this one on.
    pub fn read(&self, image: Image, first: usize) -> Vec<[f32; 3]> {
        let [red, green, blue] = [0, 1, 2].map(|plane| self.plane(image, first + plane));
        red.iter().zip(green).zip(blue).map(|((&red, &green), &blue)| [red, green, blue]).collect()
    }

    /// The pixels must be finite.
    pub fn write(&mut self, image: Image, pixels: &[[f32; 3]]) {
        for plane in 0..3 {
            self.plane_mut(image, plane).iter_mut().zip(pixels).for_each(|(float, pixel)| *float = pixel[plane]);
        }
    }
}

struct Pixels(Vec<u32>);

impl Print for Pixels {
    fn paste(&self, picture: &mut [u32]) -> Result<(), TracerError> {
        picture.copy_from_slice(&self.0);
        Ok(())
    }
}

impl Bench for HostBench {
    fn shelf(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError> {
        let shelf = self.shelves.entry(slot).or_default();
        if shelf.len() < floats {
            *shelf = vec![0.0; floats];
        }
        Ok(shelf.as_mut_ptr())
    }

    fn tiles(&mut self, layer: Layer, _: u32) -> Result<Tiles, TracerError> {
        let film = self.film(layer);
        let (sums, across) = (film.sums.as_ptr().cast(), (film.width as u32).div_ceil(TILE_SIZE));
        let fresh = film.samples.iter().step_by(film.layer.planes() as usize).map(|&samples| samples as f32).collect();
        let counts = &mut self.counts[usize::from(layer == Layer::Surfaces)];
        *counts = fresh;
        // SAFETY: they are kept until this layer is next asked for, which is as long as the tiles are good.
        Ok(Tiles { sums, across, counts: unsafe { Buffer::new(counts.as_ptr(), counts.len() as u32) }, samples: 0.0 })
    }

    fn tone(&mut self, tone: &ToneData) -> Result<Tone, TracerError> {
        self.tables = HostMemory::default();
        // SAFETY: the tables are kept until the next call.
        let Ok(tone) = unsafe { tone.bind(&mut self.tables) };
        Ok(tone)
    }

    unsafe fn run(&mut self, pass: &Pass, into: Image) -> Result<(), TracerError> {
        let (rows, instructions) = (PIXELS.div_ceil(into.width), self.hands.instructions);
        // SAFETY: the caller's promise. No two bands share a row.
        let run_band =
            |band: u32| unsafe { instructions.run_pass(pass, into, band * rows..into.height.min((band + 1) * rows)) };
        match into.height.div_ceil(rows) {
            1 => run_band(0),
            bands => self.hands.pool.install(|| (0..bands).into_par_iter().for_each(run_band)),
        }
        Ok(())
    }

    fn print(&mut self, slot: Slot, [width, height]: [u32; 2]) -> Result<Arc<dyn Print>, TracerError> {
        let floats = &self.shelves[&slot][Image::GUARD..][..width as usize * height as usize];
        Ok(Arc::new(Pixels(floats.iter().map(|pixel| pixel.to_bits()).collect())))
    }
}
