//! Runs the darkroom's passes and the tone map, sixteen pixels at a time.

use crate::InstructionSet;
use crate::tile::with_simd;
use std::array::from_fn;
use std::ops::Range;
use tandem_bvh::wide::Simd;
use tandem_kernels::post::{Image, Pass, PassRunner, StripKernel};
use tandem_kernels::tonemap::ToneMapper;

const STRIP: usize = 16;

struct RowRunner<S> {
    simd: S,
    image: Image,
    rows: Range<u32>,
}

impl<S: Simd> PassRunner for RowRunner<S> {
    #[inline(always)]
    unsafe fn run<const N: usize>(self, work: &impl StripKernel<N>) {
        let Self { simd, image, rows } = self;
        let width = image.width as usize;
        simd.run(
            #[inline(always)]
            move || {
                // A copy of its own is one that no store can change.
                let work = *work;
                for (y, x) in rows.flat_map(|y| (0..width).step_by(STRIP).map(move |x| (y, x))) {
                    for (channel, values) in work.strip::<STRIP>([x as i32, y as i32]).iter().enumerate() {
                        // SAFETY: these are pixels of the image, in rows that are this caller's alone.
                        unsafe {
                            let destination = image.skip_planes(channel).start.add(y as usize * width + x);
                            if x + STRIP <= width {
                                destination.cast::<[f32; STRIP]>().write(*values);
                            } else {
                                destination.copy_from_nonoverlapping(values.as_ptr(), width - x);
                            }
                        }
                    }
                }
            },
        );
    }
}

impl InstructionSet {
    /// Makes some rows of a pass's image.
    ///
    /// # Safety
    /// As for [`Pass::run`]. The image has those rows, and nothing else may use them meanwhile.
    pub unsafe fn run_pass(self, pass: &Pass, image: Image, rows: Range<u32>) {
        // SAFETY: the caller's promise.
        with_simd!(self, simd => unsafe { pass.run(RowRunner { simd, image, rows }) });
    }

    /// Shows a row of a tile, whose sums are of so many samples and which starts at this pixel.
    pub fn tone_map(self, tone: &ToneMapper, sums: &[[f32; 3]; STRIP], samples: u32, first: [u32; 2]) -> [u32; STRIP] {
        with_simd!(self, simd => simd.run(#[inline(always)] || {
            tone.to_display(from_fn(|channel| from_fn(|lane| sums[lane][channel] / samples as f32)), first)
        }))
    }
}
