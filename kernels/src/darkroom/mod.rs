//! What is done to a picture after tracing, as passes. Each makes one image from others, a pixel at a time, so a GPU
//! runs it as it is and a CPU eight pixels at once.

mod discs;
mod gather;
mod glow;
mod history;
mod smooth;
mod upscale;

pub use discs::{Defocus, Scatter, Weigh};
pub use gather::{Demodulate, Gather, Guides, Part, Tally, Tiles};
pub use glow::{Grow, Meter, Printing, Shrink};
pub use history::{Blend, Change, Pool, Reproject};
pub use smooth::{Compose, Matte, Smooth};
pub use upscale::{Bounds, Resolve};

use crate::math::*;
use tandem_intrinsics::load_read_only;

/// Planes of floats, each in rows from the top left.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Image {
    pub start: *mut f32,
    pub width: u32,
    pub height: u32,
}

// SAFETY: it is only an address, which `unsafe` code alone follows.
unsafe impl Send for Image {}
// SAFETY: likewise.
unsafe impl Sync for Image {}

impl Image {
    /// Floats before the first plane and after the last, so that a pass need not check a column before it reads it.
    /// What it gets from beyond a row's end is finite, and it gives that no weight.
    pub const GUARD: usize = 160;
    pub const NONE: Self = Self { start: core::ptr::null_mut(), width: 0, height: 0 };

    /// From one plane to the next. A power of two would put them all in one set of a CPU's cache.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        ((self.width as usize * self.height as usize + 1023) & !1023) + 80
    }

    /// From that plane on.
    #[inline(always)]
    pub fn skip(&self, planes: usize) -> Self {
        Self { start: self.start.wrapping_add(planes * self.stride()), ..*self }
    }

    #[inline(always)]
    fn is_some(&self) -> bool {
        self.width > 0
    }

    /// A row beyond the image is the nearest one.
    #[inline(always)]
    fn at(&self, plane: usize, [x, y]: [i32; 2]) -> f32 {
        let row = y.min(self.height as i32 - 1).max(0) as usize * self.width as usize;
        // SAFETY: only passes call this, with a plane that they ask for and a column within the guard. Whoever runs one
        // has vouched for its images.
        unsafe { load_read_only(self.start.add(plane * self.stride() + row).offset(x as isize)) }
    }

    #[inline(always)]
    fn triple(&self, first: usize, pixel: [i32; 2]) -> Vec3 {
        vec3(self.at(first, pixel), self.at(first + 1, pixel), self.at(first + 2, pixel))
    }

    /// 1 or 0.
    #[inline(always)]
    fn holds(&self, [x, y]: [i32; 2]) -> f32 {
        f32::from(((x as u32) < self.width) & ((y as u32) < self.height))
    }

    #[inline(always)]
    fn nearest(&self, [x, y]: [i32; 2]) -> [i32; 2] {
        [x.min(self.width as i32 - 1).max(0), y]
    }

    #[inline(always)]
    fn size(&self) -> [f32; 2] {
        [self.width as i32 as f32, self.height as i32 as f32]
    }

    /// For a point in pixels: the pixel whose centre is above it and to its left, and how far it is from there.
    #[inline(always)]
    fn split(&self, [x, y]: [f32; 2]) -> ([i32; 2], [f32; 2]) {
        let (column, row) = (whole_below(x + 0.5, self.width + 1) as i32, whole_below(y + 0.5, self.height + 1) as i32);
        ([column - 1, row - 1], [clamp(x + 0.5 - column as f32, 0.0, 1.0), clamp(y + 0.5 - row as f32, 0.0, 1.0)])
    }

    /// The four pixels about a point, and their weights.
    #[inline(always)]
    fn around(&self, point: [f32; 2]) -> [([i32; 2], f32); 4] {
        let ([x, y], [right, down]) = self.split(point);
        [
            (self.nearest([x, y]), (1.0 - right) * (1.0 - down)),
            (self.nearest([x + 1, y]), right * (1.0 - down)),
            (self.nearest([x, y + 1]), (1.0 - right) * down),
            (self.nearest([x + 1, y + 1]), right * down),
        ]
    }

    #[inline(always)]
    fn bilinear(&self, point: [f32; 2]) -> Vec3 {
        let mut sum = splat(0.0);
        unrolled!((pixel, weight) in self.around(point), [0 1 2 3] => sum = scale_add(self.triple(0, pixel), weight, sum));
        sum
    }
}

/// A loop that is written out. A CPU takes several pixels at once only if there is no loop within a pixel.
macro_rules! unrolled {
    ($item:pat in $array:expr, [$($index:literal)+] => $body:expr) => {{
        let items = $array;
        $({ let $item = items[$index]; $body; })+
    }};
}
use unrolled;

/// The steps to the eight pixels around one; those that share an edge with it come first.
const RING: [[i32; 2]; 8] = [[-1, 0], [1, 0], [0, -1], [0, 1], [-1, -1], [1, -1], [-1, 1], [1, 1]];

#[inline(always)]
fn centre([x, y]: [i32; 2]) -> [f32; 2] {
    [x as f32 + 0.5, y as f32 + 0.5]
}

/// A pass whose image has `N` planes. All of its own images have that one's size, unless it says otherwise.
pub trait Work<const N: usize>: Copy {
    /// For `L` pixels of a row, which start at a multiple of `L` and may run past its end. `L` divides 16.
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; N];
}

/// The same for a pass with no loop.
trait EachPixel<const N: usize>: Copy {
    fn pixel(&self, pixel: [i32; 2]) -> [f32; N];
}

impl<const N: usize, W: EachPixel<N>> Work<N> for W {
    #[inline(always)]
    fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; N] {
        let mut planes = [[0.0; L]; N];
        for lane in 0..L {
            let values = self.pixel([x + lane as i32, y]);
            for plane in 0..N {
                planes[plane][lane] = values[plane];
            }
        }
        planes
    }
}

/// How a device runs a pass over an image.
pub trait Runner {
    /// # Safety
    /// As for [`Pass::run`].
    unsafe fn run<const N: usize>(self, work: &impl Work<N>);
}

macro_rules! passes {
    ($($name:ident: $planes:literal $kernel:ident),+) => {
        #[derive(Clone, Copy)]
        pub enum Pass {
            $($name($name)),+
        }

        $(impl From<$name> for Pass {
            fn from(work: $name) -> Self {
                Self::$name(work)
            }
        })+

        $(
            /// # Safety
            /// As for [`Pass::run`], with a thread for each pixel of the image that it makes.
            #[cfg(target_arch = "nvptx64")]
            #[unsafe(no_mangle)]
            unsafe extern "ptx-kernel" fn $kernel(work: $name, start: *mut f32, width: u32, height: u32) {
                // SAFETY: the caller's promise.
                unsafe { crate::cuda::OwnPixel(Image { start, width, height }).run::<$planes>(&work) };
            }
        )+

        impl Pass {
            /// The name of its kernel, and the address of that one's first argument.
            pub fn kernel(&self) -> (&'static str, *const ()) {
                match self {
                    $(Self::$name(work) => (stringify!($kernel), core::ptr::from_ref(work).cast())),+
                }
            }

            /// Of the image that it makes.
            pub fn planes(&self) -> usize {
                match self {
                    $(Self::$name(_) => $planes),+
                }
            }

            /// # Safety
            /// Its images must be in the runner's memory, as the pass describes them and with their guards, and the
            /// runner must write another.
            #[inline(always)]
            pub unsafe fn run(&self, runner: impl Runner) {
                match self {
                    // SAFETY: the caller's promise.
                    $(Self::$name(work) => unsafe { runner.run::<$planes>(work) }),+
                }
            }
        }
    };
}

passes! {
    Gather: 4 pass_gather,
    Guides: 15 pass_guides,
    Tally: 10 pass_tally,
    Demodulate: 5 pass_demodulate,
    Reproject: 12 pass_reproject,
    Change: 3 pass_change,
    Pool: 3 pass_pool,
    Blend: 6 pass_blend,
    Smooth: 5 pass_smooth,
    Matte: 1 pass_matte,
    Compose: 3 pass_compose,
    Bounds: 8 pass_bounds,
    Resolve: 3 pass_resolve,
    Weigh: 4 pass_weigh,
    Scatter: 3 pass_scatter,
    Defocus: 3 pass_defocus,
    Shrink: 3 pass_shrink,
    Grow: 3 pass_grow,
    Meter: 1 pass_meter,
    Printing: 1 pass_printing
}
