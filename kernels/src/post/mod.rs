//! Post-processing passes. Each computes one image from others, pixel by pixel, so the same code runs as a GPU kernel
//! and, eight pixels at a time, on a CPU.

mod alpha;
mod atrous;
mod bloom;
mod features;
mod film;
#[cfg(target_arch = "nvptx64")]
mod gpu;
mod regression;
mod residual;
mod sequence;
mod splat;
mod temporal;
mod tonemap;
mod upscale;

pub use alpha::{Coverage, ResolveAlpha, ShadowFilter};
pub use atrous::{Atrous, EdgeTolerance, Remodulate};
pub use bloom::{AutoExposure, Downsample, Upsample};
pub use features::{BlurFeatures, DefocusRadius};
pub use film::{Demodulate, FilmTiles, GBuffer, Moments, RadiancePart, ReadFilm};
pub use regression::Regression;
pub use residual::{ResidualInputs, ResidualPower, RestoreDetail, RestoreEnergy};
pub use sequence::{BlendFrames, FrameChange, FramePair};
pub use splat::{Defocus, Splat, SplatSetup};
pub use temporal::{PoolGradient, Reproject, TemporalAccumulate, TemporalGradient};
pub use tonemap::{ProcessedImage, Tonemap, TonemapInput};
pub use upscale::{ClosestMotion, ColorBounds, TemporalUpscale, UpsampleLight};

use crate::math::*;
use tandem_intrinsics::load_read_only;

/// A planar float image. Each plane is in row-major order from the top left.
///
/// It is only an address, and may dangle. The sole way to read through it is [`StripKernel::strip`], which is `unsafe`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Image {
    pub start: *mut f32,
    pub width: u32,
    pub height: u32,
}

// SAFETY: an image is only an address, which only `unsafe` code dereferences.
unsafe impl Send for Image {}
// SAFETY: likewise.
unsafe impl Sync for Image {}

impl Image {
    /// Floats of padding before the first plane and after the last, so that passes need no bounds check on x. Reads
    /// past the end of a row return finite values, to which passes give zero weight.
    pub const GUARD: usize = 160;
    pub const NONE: Self = Self { start: core::ptr::null_mut(), width: 0, height: 0 };

    /// Floats from one plane to the next. It avoids powers of two, which would map all planes to one CPU cache set.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        ((self.width as usize * self.height as usize + 1023) & !1023) + 80
    }

    /// A view without the first `planes` planes.
    #[inline(always)]
    pub fn skip_planes(&self, planes: usize) -> Self {
        Self { start: self.start.wrapping_add(planes * self.stride()), ..*self }
    }

    #[inline(always)]
    fn is_some(&self) -> bool {
        self.width > 0
    }

    /// Reads one value. `y` is clamped to the image, but `x` is not.
    #[inline(always)]
    fn get(&self, plane: usize, [x, y]: [i32; 2]) -> f32 {
        let row = y.min(self.height as i32 - 1).max(0) as usize * self.width as usize;
        // SAFETY: this private method is reached only from `StripKernel::strip`, whose caller guarantees that the images
        // are valid. A pass reads only the planes that it requires, and columns within the guard.
        unsafe { load_read_only(self.start.add(plane * self.stride() + row).offset(x as isize)) }
    }

    #[inline(always)]
    fn get_vec3(&self, first_plane: usize, pixel: [i32; 2]) -> Vec3 {
        vec3(self.get(first_plane, pixel), self.get(first_plane + 1, pixel), self.get(first_plane + 2, pixel))
    }

    /// 1 if the pixel is inside the image, or else 0.
    #[inline(always)]
    fn in_bounds(&self, [x, y]: [i32; 2]) -> f32 {
        f32::from(((x as u32) < self.width) & ((y as u32) < self.height))
    }

    #[inline(always)]
    fn clamp_x(&self, [x, y]: [i32; 2]) -> [i32; 2] {
        [x.min(self.width as i32 - 1).max(0), y]
    }

    #[inline(always)]
    fn size(&self) -> [f32; 2] {
        [self.width as i32 as f32, self.height as i32 as f32]
    }

    /// For a point in pixels: the pixel whose centre is above and to the left of it, and the offset from that centre.
    #[inline(always)]
    fn bilinear_cell(&self, [x, y]: [f32; 2]) -> ([i32; 2], [f32; 2]) {
        let column = floor_index(x + 0.5, self.width + 1) as i32;
        let row = floor_index(y + 0.5, self.height + 1) as i32;
        ([column - 1, row - 1], [clamp(x + 0.5 - column as f32, 0.0, 1.0), clamp(y + 0.5 - row as f32, 0.0, 1.0)])
    }

    /// The four pixels around a point, and their bilinear weights.
    #[inline(always)]
    fn bilinear_taps(&self, point: [f32; 2]) -> [([i32; 2], f32); 4] {
        let ([x, y], [fx, fy]) = self.bilinear_cell(point);
        [
            (self.clamp_x([x, y]), (1.0 - fx) * (1.0 - fy)),
            (self.clamp_x([x + 1, y]), fx * (1.0 - fy)),
            (self.clamp_x([x, y + 1]), (1.0 - fx) * fy),
            (self.clamp_x([x + 1, y + 1]), fx * fy),
        ]
    }

    #[inline(always)]
    fn bilinear(&self, point: [f32; 2]) -> Vec3 {
        let mut sum = splat(0.0);
        unrolled!((pixel, weight) in self.bilinear_taps(point), [0 1 2 3] => sum = scale_add(self.get_vec3(0, pixel), weight, sum));
        sum
    }
}

/// The part of its output image that one run of a pass computes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ImageRows {
    pub image: Image,
    pub first_row: u32,
    pub end_row: u32,
}

impl From<Image> for ImageRows {
    fn from(image: Image) -> Self {
        Self { image, first_row: 0, end_row: image.height }
    }
}

/// An explicitly unrolled loop. A CPU vectorises across pixels only if the code for one pixel has no loop.
macro_rules! unrolled {
    ($item:pat in $array:expr, [$($index:literal)+] => $body:expr) => {{
        let items = $array;
        $({ let $item = items[$index]; $body; })+
    }};
}
use unrolled;

/// Offsets to a pixel's eight neighbours, edge neighbours first.
const NEIGHBOURS: [[i32; 2]; 8] = [[-1, 0], [1, 0], [0, -1], [0, 1], [-1, -1], [1, -1], [-1, 1], [1, 1]];

#[inline(always)]
fn centre([x, y]: [i32; 2]) -> [f32; 2] {
    [x as f32 + 0.5, y as f32 + 0.5]
}

/// A pass that outputs `N` planes. Its input images have the size of its output, unless it says otherwise.
pub trait StripKernel<const N: usize>: Copy {
    /// Computes `L` consecutive pixels of a row. They start at a multiple of `L`, and may run past the row's end. `L`
    /// divides 16.
    ///
    /// # Safety
    /// The inputs must be as [`Pass::run`] requires, and `first` must be inside the output image.
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; N];
}

/// A [`StripKernel`] that is written for a single pixel. It must have no loops.
trait PixelKernel<const N: usize>: Copy {
    fn pixel(&self, pixel: [i32; 2]) -> [f32; N];
}

impl<const N: usize, W: PixelKernel<N>> StripKernel<N> for W {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; N] {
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

/// A device's way of running a pass over an output image.
pub trait PassRunner {
    /// # Safety
    /// As for [`Pass::run`].
    unsafe fn run<const N: usize>(self, pass: &impl StripKernel<N>);
}

macro_rules! passes {
    ($($name:ident: $planes:literal $kernel:ident),+) => {
        #[derive(Clone, Copy)]
        #[allow(clippy::large_enum_variant, reason = "the kernels have no heap")]
        pub enum Pass {
            $($name($name)),+
        }

        $(impl From<$name> for Pass {
            fn from(pass: $name) -> Self {
                Self::$name(pass)
            }
        })+

        $(
            /// # Safety
            /// As for [`Pass::run`]. Launch one thread per pixel of the rows, which must be inside the image.
            #[cfg(target_arch = "nvptx64")]
            #[unsafe(no_mangle)]
            unsafe extern "ptx-kernel" fn $kernel(pass: $name, output: ImageRows) {
                // SAFETY: guaranteed by the caller.
                unsafe { gpu::ThreadPerPixel(output).run::<$planes>(&pass) };
            }
        )+

        impl Pass {
            /// The name of the pass's CUDA kernel, and a pointer to the kernel's first argument.
            pub fn kernel(&self) -> (&'static str, *const ()) {
                match self {
                    $(Self::$name(pass) => (stringify!($kernel), core::ptr::from_ref(pass).cast())),+
                }
            }

            /// The number of output planes.
            pub fn planes(&self) -> usize {
                match self {
                    $(Self::$name(_) => $planes),+
                }
            }

            /// # Safety
            /// The input images must be in the runner's memory, with their guards and the planes that the pass
            /// describes. The runner's output must not alias any of them.
            #[inline(always)]
            pub unsafe fn run(&self, runner: impl PassRunner) {
                match self {
                    // SAFETY: guaranteed by the caller.
                    $(Self::$name(pass) => unsafe { runner.run::<$planes>(pass) }),+
                }
            }
        }
    };
}

passes! {
    ReadFilm: 4 pass_read_film,
    GBuffer: 15 pass_gbuffer,
    Moments: 10 pass_moments,
    Demodulate: 5 pass_demodulate,
    Reproject: 12 pass_reproject,
    TemporalGradient: 3 pass_temporal_gradient,
    PoolGradient: 3 pass_pool_gradient,
    TemporalAccumulate: 6 pass_temporal_accumulate,
    Atrous: 5 pass_atrous,
    Remodulate: 3 pass_remodulate,
    UpsampleLight: 3 pass_upsample_light,
    DefocusRadius: 1 pass_defocus_radius,
    BlurFeatures: 15 pass_blur_features,
    Regression: 6 pass_regression,
    ResidualPower: 3 pass_residual_power,
    RestoreDetail: 9 pass_restore_detail,
    RestoreEnergy: 3 pass_restore_energy,
    FrameChange: 3 pass_frame_change,
    BlendFrames: 7 pass_blend_frames,
    Coverage: 5 pass_coverage,
    ShadowFilter: 3 pass_shadow_filter,
    ResolveAlpha: 1 pass_resolve_alpha,
    ColorBounds: 6 pass_color_bounds,
    ClosestMotion: 2 pass_closest_motion,
    TemporalUpscale: 3 pass_temporal_upscale,
    SplatSetup: 4 pass_splat_setup,
    Splat: 3 pass_splat,
    Defocus: 3 pass_defocus,
    Downsample: 3 pass_downsample,
    Upsample: 3 pass_upsample,
    AutoExposure: 1 pass_auto_exposure,
    Tonemap: 1 pass_tonemap
}
