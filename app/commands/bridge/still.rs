//! A final render, with previews of it.

use super::protocol::Reply;
use crate::flags::Bridge;
use crate::startup;
use anyhow::{Context, Result};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tandem::{Layer, Loader, Monitor, Options, Picture, Still};
use tandem_api::internal;
use tandem_renderer::Previewer;
use tandem_world::settings::{Choice, Settings};

/// Previews come quickly at first, when the picture changes most, and then cost almost nothing.
const PREVIEW_INTERVALS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];

struct Previews {
    started: Instant,
    next: Mutex<Instant>,
}

impl Previewer for Previews {
    fn is_due(&self) -> bool {
        self.next.lock().is_ok_and(|next| Instant::now() >= *next)
    }

    fn show(&self, first_row: u32, radiance: &[[f32; 3]]) {
        Reply::Preview { first_row }.send_with(3 * radiance.len(), [radiance.as_flattened().into()]);
        if let Ok(mut next) = self.next.lock() {
            *next = Instant::now() + (self.started.elapsed() / 2).clamp(PREVIEW_INTERVALS[0], PREVIEW_INTERVALS[1]);
        }
    }
}

fn send(picture: &Picture) {
    let pixels = picture.size().map(|side| side as usize).iter().product();
    internal::with_channels(picture, |channels, attributes| {
        let reply = Reply::Picture {
            channels: channels.iter().map(|channel| channel.name()).collect(),
            metadata: attributes.iter().map(|attribute| (&*attribute.name, &*attribute.text)).collect(),
        };
        let planes = channels.iter().map(|channel| (0..pixels).map(|pixel| channel.value_at(pixel)).collect());
        reply.send_with(channels.len() * pixels, planes);
    });
}

pub fn render(text: &str, seed: u64, layer_names: &[String], flags: &Bridge, options: Options) -> Result<()> {
    let layer_named = |name: &String| {
        let layer = Layer::NAMED.iter().find(|(known, _)| known == name);
        layer.map(|&(_, layer)| layer).with_context(|| format!("there is no layer `{name}`"))
    };
    let layers = layer_names.iter().map(layer_named).collect::<Result<Vec<_>>>()?;
    let mut scene = super::load(&Loader::new(), text)?;
    Reply::Loaded { is_live_edit: false, meshes_built: internal::world(&scene).pending_bvh_count() }.send();

    let monitor = Monitor::new()
        .on_progress(|progress| Reply::Progress { fraction: progress.fraction, samples: progress.work.samples }.send())
        .on_note(crate::console::note)
        .on_warning(|text| Reply::Warning { text }.send());
    let options = startup::choose_devices(options, &flags.machine, &scene).monitor(&monitor);
    // The name only says which buffers are wanted.
    let still = Still::new(internal::frame(Settings::default()).seed(seed)).layers(&layers).for_file("picture.exr");
    let mut sequence = still.sequence(&mut scene, options, 0..1)?;
    let now = Instant::now();
    internal::set_previewer(&mut sequence, Box::new(Previews { started: now, next: now.into() }));
    let picture = sequence.next().context("nothing was rendered")??;
    if let Some(cause) = picture.interruption() {
        return Err(cause.clone().into());
    }
    send(&picture);
    Ok(())
}
