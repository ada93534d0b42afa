//! Frame setup that all sessions share: from settings and a snapshot to the frame that the tracers get.

mod change;
mod medium;
mod pose;

pub use change::{ChangeTracker, MAX_LIGHT_LAG, SceneChange};
pub use pose::MotionTracker;

use crate::post::PostSettings;
use std::sync::Arc;
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::Snapshot;
use tandem_world::World;
use tandem_world::settings::{BACKGROUND_BLUR, Settings, records};

/// Turns fully layered settings into the kernels' record of them, and has the world build the images that those need.
pub fn kernel_frame(world: &mut World, settings: &Settings, camera: Camera, seed: u64) -> Frame {
    let mut frame = Frame::new(camera, settings.size(), settings.bounces(), seed);
    // Alpha cannot tint, so coloured glass keeps some of the sky's light. It must not show the sky's detail.
    let background_blur = if settings.transparent() { *BACKGROUND_BLUR.end() } else { settings.background_blur() };
    let effects = [
        (settings.mipmaps(), Frame::MIPMAPS),
        (settings.caustic_blur(), Frame::CAUSTIC_BLUR),
        (settings.denoise() || settings.splatting(), Frame::BLUE_NOISE),
        (settings.transparent(), Frame::TRANSPARENT),
        (settings.uses_restir(), Frame::RESTIR),
        (settings.textbook(), Frame::TEXTBOOK),
        (settings.textbook() || !settings.caustics(), Frame::NO_PHOTONS),
        (settings.background.is_some(), Frame::BACKGROUND_COLOR),
        (background_blur > 0.0 || world.sky_background.is_some(), Frame::BACKGROUND_BLUR),
    ];
    for (is_on, effect) in effects {
        if is_on {
            frame.effects |= effect;
        }
    }
    if settings.bounces.is_none() && !settings.textbook() {
        frame.glass_bounces = Frame::MAX_GLASS_BOUNCES;
    }
    frame.diffuse_bounces = settings.diffuse_bounces.unwrap_or(u32::MAX);
    frame.medium_bounces = settings.volume_bounces();
    frame.background = settings.background.unwrap_or_default().into();
    world.set_background_blur(background_blur);
    frame.filter = records::pixel_filter(settings.filter());
    frame.mode = records::mode(settings.mode(), || world.initial_radius());
    if settings.mipmaps() {
        world.enable_mipmaps();
    }
    frame
}

/// Whether one shadow ray gives a pixel's exact direct light, which then needs no denoising.
pub fn is_direct_noise_free(snapshot: &Snapshot, frame: &Frame) -> bool {
    snapshot.lights.is_noise_free()
        && snapshot.media_flags() == 0
        && frame.camera.lens_radius == 0.0
        && !matches!(frame.mode, Mode::Occlusion(_))
}

/// Adapts a requested frame for the tracers: finds the camera's medium, and uses a pinhole if splatting adds the depth
/// of field afterwards. Clears the ReSTIR flag, which is set again only for a view that has just changed.
pub fn frame_for_tracing(snapshot: &Arc<Snapshot>, mut frame: Frame, post_settings: &PostSettings) -> Frame {
    if post_settings.splatting {
        frame.camera.lens_radius = 0.0;
    }
    if frame.camera.far < f32::MAX && !frame.has(Frame::TEXELS) {
        frame.effects |= Frame::FAR_PLANE;
    }
    medium::with_camera_medium(snapshot, Frame { effects: frame.effects & !Frame::RESTIR, ..frame })
}
