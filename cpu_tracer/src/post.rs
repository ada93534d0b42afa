//! Runs post-processing passes on the CPU, sixteen pixels at a time.

use crate::InstructionSet;
use crate::tile::with_simd;
use tandem_bvh::wide::Simd;
use tandem_kernels::post::{ImageRows, Pass, PassRunner, StripKernel};

const STRIP: usize = 16;

struct RowRunner<S> {
    simd: S,
    output: ImageRows,
}

impl<S: Simd> PassRunner for RowRunner<S> {
    #[inline(always)]
    unsafe fn run<const N: usize>(self, pass: &impl StripKernel<N>) {
        let Self { simd, output: ImageRows { image, first_row, end_row } } = self;
        let width = image.width as usize;
        simd.run(
            #[inline(always)]
            move || {
                // With a local copy, the compiler knows that no store to the image can alias it.
                let pass = *pass;
                for (y, x) in (first_row..end_row).flat_map(|y| (0..width).step_by(STRIP).map(move |x| (y, x))) {
                    // SAFETY: the strip starts inside the image, and the caller guarantees the pass's inputs.
                    let planes = unsafe { pass.strip::<STRIP>([x as i32, y as i32]) };
                    for (channel, values) in planes.iter().enumerate() {
                        // SAFETY: these pixels are inside the image, in rows that only this caller writes.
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
    /// Computes some rows of a pass's output image.
    ///
    /// # Safety
    /// As for [`Pass::run`]. The rows must be inside the image, and nothing else may use them meanwhile.
    pub unsafe fn run_pass(self, pass: &Pass, output: ImageRows) {
        // SAFETY: guaranteed by the caller.
        with_simd!(self, simd => unsafe { pass.run(RowRunner { simd, output }) });
    }
}
