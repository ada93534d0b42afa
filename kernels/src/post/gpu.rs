//! How a GPU runs a post-processing pass.

use super::{ImageRows, PassRunner, StripKernel};
use tandem_intrinsics::simt::{store_float, thread_index};

/// Runs a post-processing pass with one thread per output pixel.
pub struct ThreadPerPixel(pub ImageRows);

impl PassRunner for ThreadPerPixel {
    #[inline(always)]
    unsafe fn run<const N: usize>(self, pass: &impl StripKernel<N>) {
        let Self(ImageRows { image, first_row, end_row }) = self;
        let index = first_row * image.width + thread_index();
        let x = index % image.width.max(1);
        let y = index / image.width.max(1);
        if y < end_row {
            // SAFETY: the pixel is inside the image, and the caller guarantees the pass's inputs.
            let planes = unsafe { pass.strip([x as i32, y as i32]) };
            for (plane, [value]) in planes.into_iter().enumerate() {
                // SAFETY: the pixel is inside the image, and only this thread writes it.
                unsafe { store_float(image.skip_planes(plane).start.add(index as usize), value) };
            }
        }
    }
}
