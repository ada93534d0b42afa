//! The passes that need only the film's AOVs: the G-buffer, and alpha.

use super::{PostInputs, PostProcessor, PostResult};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::post::*;
use tandem_tiles::{PostDevice, Slot};

/// The tolerance of each iteration of [`ShadowFilter`].
const SHADOW_TOLERANCES: [f32; 4] = [16.0, 16.0, 12.0, 8.0];
/// [`BlurFeatures::min_radius`] over its step. The blur then stays narrower than the lens's own.
const MIN_DEFOCUS_STEPS: f32 = 1.5;

/// What the camera sees, apart from its lighting.
#[derive(Clone, Copy)]
pub struct Surfaces {
    /// The G-buffer of the radiance's own samples.
    pub gbuffer: Image,
    /// The same view's G-buffer from more samples or more pixels, or else `gbuffer` again.
    pub detail: Image,
    /// The [`Coverage`] of `detail`'s samples, if the film is transparent.
    pub coverage: Image,
}

impl Surfaces {
    pub const NONE: Self = Self { gbuffer: Image::NONE, detail: Image::NONE, coverage: Image::NONE };

    pub fn has_detail(&self) -> bool {
        self.detail.start != self.gbuffer.start
    }
}

/// Where a frame lies in its image, if that is rendered in bands.
#[derive(Clone, Copy)]
pub struct BandPosition {
    pub first_row: u32,
    pub image_height: u32,
}

/// `1 / focus distance`, and the scale from inverse depth to the circle of confusion's radius in pixels.
pub(super) fn lens_of(frame: &Frame) -> (f32, f32) {
    let camera = &frame.camera;
    (camera.focus_distance.recip(), camera.lens_radius * 0.5 * frame.height as f32 / camera.film_scale)
}

impl PostProcessor {
    /// Queues the passes that resolve the film's own G-buffer.
    pub fn resolve_surfaces(&mut self, device: &mut dyn PostDevice, inputs: &PostInputs) -> PostResult<Surfaces> {
        let size = inputs.frame.size();
        // SAFETY: only `run_passes` reads the tiles, and its caller guarantees that they are still valid.
        let tiles = unsafe { device.tiles(Layer::GBuffer, inputs.samples) }?;
        let gbuffer = self.enqueue(device, ("G-buffer", self.history_set(inputs)), size, GBuffer(tiles))?;
        let mut coverage = Image::NONE;
        if inputs.settings.is_transparent {
            coverage = self.enqueue(device, ("coverage", 0), size, Coverage(tiles))?;
        }
        Ok(Surfaces { gbuffer, detail: gbuffer, coverage })
    }

    /// Queues the passes that blur both G-buffers where the lens has blurred the radiance. They must have the same size.
    pub fn blur_defocused(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        surfaces: Surfaces,
    ) -> PostResult<Surfaces> {
        if inputs.frame.camera.lens_radius == 0.0 || inputs.settings.splatting {
            return Ok(surfaces);
        }
        let size = inputs.frame.size();
        let (inv_focus_distance, coc_scale) = lens_of(&inputs.frame);
        let pass = DefocusRadius { gbuffer: surfaces.detail, inv_focus_distance, coc_scale };
        let radius = self.enqueue(device, ("defocus radius", 0), size, pass)?;
        let mut blur = |gbuffer: Image, slot: Slot| {
            let pass = |gbuffer, step: i32| BlurFeatures {
                gbuffer,
                radius,
                step,
                min_radius: MIN_DEFOCUS_STEPS * step as f32,
            };
            let half_way = self.enqueue(device, ("blurred features", 0), size, pass(gbuffer, 1))?;
            self.enqueue(device, slot, size, pass(half_way, 2))
        };
        let gbuffer = blur(surfaces.gbuffer, ("blurred features", 1))?;
        let detail = if surfaces.has_detail() { blur(surfaces.detail, ("blurred features", 2))? } else { gbuffer };
        Ok(Surfaces { gbuffer, detail, ..surfaces })
    }

    /// Queues the passes that turn coverage into alpha.
    pub(super) fn resolve_alpha(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        coverage: Image,
    ) -> PostResult {
        let settings = inputs.settings;
        let size = [coverage.width, coverage.height];
        let mut shadow = coverage;
        if settings.denoise {
            for (level, tolerance) in SHADOW_TOLERANCES.into_iter().enumerate() {
                let pass = ShadowFilter { shadow, step: 1 << level, tolerance };
                shadow = self.enqueue(device, ("shadow", level % 2), size, pass)?;
            }
        }
        let band = inputs.band.unwrap_or(BandPosition { first_row: 0, image_height: inputs.frame.height });
        let pass = ResolveAlpha {
            coverage,
            shadow,
            shadow_strength: settings.catcher.strength,
            shadow_fade: settings.catcher.fade,
            band_top: band.first_row as f32 / band.image_height as f32,
            band_height: inputs.frame.height as f32 / band.image_height as f32,
        };
        self.enqueue(device, ("alpha", 0), size, pass)
    }
}
