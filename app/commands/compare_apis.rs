//! `tandem compare-apis`: times CUDA and Vulkan on each card that has both, so that `auto` can take the faster.

use crate::flags::CompareApis;
use crate::{console, startup};
use anyhow::{Result, ensure};
use std::time::Instant;
use tandem::{Frame, Loader, Monitor, Options, Output, Renderer, Scene};
use tandem_api::internal;
use tandem_renderer::{DeviceChoice, Hardware};
use tandem_tiles::GpuId;

/// Each API renders this many frames, and its fastest counts. The first also compiles the kernels.
const FRAMES: usize = 4;
/// CUDA stays the default unless Vulkan takes at most this much of its time.
const CLEAR_GAIN: f64 = 0.95;

pub fn run(flags: &CompareApis, hardware: &Hardware) -> Result<()> {
    let cards = hardware.cards_with_both_apis();
    ensure!(!cards.is_empty(), "no GPU works with both CUDA and Vulkan; see --list-devices");
    let mut scene = startup::load_scene(flags.scene.as_deref(), &Loader::new())?;
    for [cuda, vulkan] in cards {
        let cuda_seconds = time(flags, &mut scene, cuda)?;
        let vulkan_seconds = time(flags, &mut scene, vulkan)?;
        let is_faster = vulkan_seconds < CLEAR_GAIN * cuda_seconds;
        hardware.set_beats_cuda(vulkan, is_faster)?;
        let chosen = if is_faster { vulkan } else { cuda };
        console::print(&format!("{cuda} {cuda_seconds:.3} s, {vulkan} {vulkan_seconds:.3} s: auto will use {chosen}"))?;
    }
    Ok(())
}

fn time(flags: &CompareApis, scene: &mut Scene, gpu: GpuId) -> Result<f64> {
    let options = Options::new().monitor(&Monitor::new().on_note(console::note));
    let options = internal::with_local_devices(options, &DeviceChoice::of_gpus(vec![gpu.into()]));
    let mut renderer = Renderer::new(options)?;
    let frame = Frame::new(flags.size).samples(flags.spp).guiding(false).caustics(false).cut();
    let mut fastest = f64::INFINITY;
    for _ in 0..FRAMES {
        let started = Instant::now();
        renderer.render(scene, frame.clone(), Output::new(flags.size))?;
        fastest = fastest.min(started.elapsed().as_secs_f64());
    }
    Ok(fastest)
}
