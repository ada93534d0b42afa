use crate::Tally;
use std::sync::Arc;
use std::time::Duration;
use tandem_tiles::{Print, TracerError};

/// What is wanted besides the colours for a display.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layers {
    pub radiance: bool,
    pub depth: bool,
    /// The albedo and the normal.
    pub surfaces: bool,
}

impl Layers {
    pub fn covers(self, other: Self) -> bool {
        self.radiance >= other.radiance && self.depth >= other.depth && self.surfaces >= other.surfaces
    }
}

/// A frame for a screen. Its layers are in rows from the top left, and empty if they were not asked for.
#[derive(Clone, Default)]
pub struct Picture {
    /// Its request's.
    pub number: u64,
    /// As it was traced; of the display and the radiance, which a denoiser may have scaled up; and as it was asked for.
    pub size: [u32; 2],
    pub shown_size: [u32; 2],
    pub full_size: [u32; 2],
    /// Tone-mapped sRGB, as `0xTTRRGGBB`, where `TT` is 255 less the alpha.
    pub display: Arc<Vec<u32>>,
    /// What has yet to be pasted into that. A picture that a `Painter` gives has none.
    pub(crate) print: Option<Arc<dyn Print>>,
    pub radiance: Arc<Vec<[f32; 3]>>,
    pub depth: Arc<Vec<f32>>,
    pub albedo: Arc<Vec<[f32; 3]>>,
    pub normal: Arc<Vec<[f32; 3]>>,
    /// That every pixel has, at `size`.
    pub samples: u32,
    /// As in a `Frame`.
    pub survival: f32,
    /// It differs from the picture before by more than being refined.
    pub is_new: bool,
    /// It has all the samples that it is to get.
    pub is_finished: bool,
    pub times: Times,
    /// Of this frame alone.
    pub tallies: Vec<Tally>,
    /// For each tile at `size`, the index among those of the device that last drew it.
    pub owners: Vec<u8>,
}

impl Picture {
    pub fn black(size: [u32; 2]) -> Self {
        let mut picture = Self { size, shown_size: size, ..Self::default() };
        picture.display_mut();
        picture
    }

    /// Black, if it has had no pixels yet.
    pub(crate) fn display_mut(&mut self) -> &mut [u32] {
        let display = Arc::make_mut(&mut self.display);
        display.resize(self.shown_size[0] as usize * self.shown_size[1] as usize, 0);
        display
    }

    pub(crate) fn fetch(&mut self) -> Result<(), TracerError> {
        self.print.take().map_or(Ok(()), |print| print.paste(self.display_mut()))
    }
}

/// The stages of one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// Bringing the trees and lights up to date, which is done while the frame before is traced.
    pub commit: Duration,
    /// Handing the changes to the devices.
    pub upload: Duration,
    pub trace: Duration,
    /// Finding the surfaces for a denoiser or for layers.
    pub surfaces: Duration,
    /// Denoising and tone mapping, and fetching the pixels from a GPU unless that overlaps the next frame.
    pub develop: Duration,
}

impl std::ops::AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        self.commit += other.commit;
        self.upload += other.upload;
        self.trace += other.trace;
        self.surfaces += other.surfaces;
        self.develop += other.develop;
    }
}

impl Times {
    /// Of the stages that one frame must end before the next begins.
    pub fn busy(&self) -> Duration {
        self.upload + self.trace + self.surfaces + self.develop
    }
}

/// Fills `to` from the nearest pixels of `from`.
pub fn stretch<P: Copy, Q: Copy>(
    from: &[P],
    from_size: [u32; 2],
    to: &mut [Q],
    to_size: [u32; 2],
    convert: impl Fn(P) -> Q,
) {
    if from_size == to_size {
        return to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
    }
    let ([from_width, from_height], [width, height]) = (from_size.map(|it| it as usize), to_size.map(|it| it as usize));
    let nearest = |at: usize, of: usize, among: usize| ((2 * at as u64 + 1) * among as u64 / (2 * of as u64)) as usize;
    let columns: Vec<_> = (0..width).map(|x| nearest(x, width, from_width)).collect();
    for y in 0..height {
        let row = nearest(y, height, from_height);
        if y > 0 && row == nearest(y - 1, height, from_height) {
            to.copy_within((y - 1) * width..y * width, y * width);
        } else {
            let source = &from[row * from_width..][..from_width];
            to[y * width..].iter_mut().zip(&columns).for_each(|(to, &x)| *to = convert(source[x]));
        }
    }
}
