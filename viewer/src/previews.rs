//! Small pictures for the panels: of the library's materials, and of textures.

use crate::edits::presets::{self, Preset};
use egui::{Color32, ColorImage, Context, Rgba, TextureHandle, TextureId, TextureOptions};
use std::collections::HashMap;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tandem_api::{Device, Frame, Loader, Options, Still};
use tandem_tiles::TextureData;

pub const PRESET_SIZE: u32 = 56;
const PRESET_SAMPLES: u32 = 24;
const THUMBNAIL_SIZE: usize = 24;
/// Each pixel of a thumbnail is the mean of this many texels each way.
const THUMBNAIL_TAPS: usize = 4;

/// The presets' previews are rendered in the background, once they are first shown.
pub struct PresetPreviews {
    pub presets: Vec<Preset>,
    /// Those that have been rendered so far.
    textures: Vec<TextureHandle>,
    receiver: Receiver<Vec<u8>>,
}

fn render(preset: &Preset) -> Option<Vec<u8>> {
    let mut scene = Loader::new().set("nodes.ball.material", &preset.name).parse(presets::SCENE, "presets.ron").ok()?;
    let frame = Frame::new([PRESET_SIZE; 2]).samples(PRESET_SAMPLES).denoise(true).guiding(false).caustics(false);
    let still = Still::new(frame).open_image_denoise(false);
    still.render(&mut scene, Options::new().device(Device::Cpu).threads(1)).ok()?.rgba()
}

impl PresetPreviews {
    pub fn start() -> Self {
        let presets = presets::all();
        let (sender, receiver) = channel();
        let queue = presets.clone();
        let render_all = move || queue.iter().map_while(render).try_for_each(|pixels| sender.send(pixels));
        // Without a thread, the presets are listed by name alone.
        let _ = std::thread::Builder::new().name("previews".into()).spawn(render_all);
        Self { presets, textures: Vec::new(), receiver }
    }

    /// Collects the previews that are ready, and asks for another layout while there are more to come.
    pub fn poll(&mut self, context: &Context) {
        loop {
            match self.receiver.try_recv() {
                Ok(pixels) => {
                    let image = ColorImage::from_rgba_unmultiplied([PRESET_SIZE as usize; 2], &pixels);
                    self.textures.push(context.load_texture("preset", image, TextureOptions::LINEAR));
                }
                Err(TryRecvError::Empty) => return context.request_repaint_after(Duration::from_millis(200)),
                Err(TryRecvError::Disconnected) => return,
            }
        }
    }

    pub fn texture(&self, index: usize) -> Option<TextureId> {
        self.textures.get(index).map(TextureHandle::id)
    }
}

/// Keyed by the address of the texels, which the weak pointer keeps from being reused.
#[derive(Default)]
pub struct Thumbnails(HashMap<usize, (Weak<[u32]>, TextureHandle)>);

fn thumbnail(texture: &TextureData) -> ColorImage {
    let taps = THUMBNAIL_SIZE * THUMBNAIL_TAPS;
    let [width, height] = [texture.width, texture.height].map(|side| side as usize);
    let pixel = |index: usize| {
        let texel = |tap: usize| {
            let x = index % THUMBNAIL_SIZE * THUMBNAIL_TAPS + tap % THUMBNAIL_TAPS;
            let y = index / THUMBNAIL_SIZE * THUMBNAIL_TAPS + tap / THUMBNAIL_TAPS;
            texture.texel(y * height / taps * width + x * width / taps)
        };
        let mean =
            (0..THUMBNAIL_TAPS.pow(2)).map(texel).sum::<tandem_world::math::Rgb>() / THUMBNAIL_TAPS.pow(2) as f32;
        Color32::from(Rgba::from_rgb(mean.x, mean.y, mean.z))
    };
    ColorImage::new([THUMBNAIL_SIZE; 2], (0..THUMBNAIL_SIZE.pow(2)).map(pixel).collect())
}

impl Thumbnails {
    /// `None` unless the texture is an image.
    pub fn get(&mut self, context: &Context, texture: &TextureData) -> Option<TextureId> {
        if !texture.format.is_image() {
            return None;
        }
        let load = || {
            (Arc::downgrade(&texture.words), context.load_texture("map", thumbnail(texture), TextureOptions::LINEAR))
        };
        Some(self.0.entry(texture.words.as_ptr().addr()).or_insert_with(load).1.id())
    }

    /// Call this when a world is replaced, since a weak pointer keeps the texels' memory allocated.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}
