//! What the `tandem` program and its window need beyond the public API. The package `tandem` does not re-export this
//! module, and it may change at any time.

pub use crate::still::UnfinishedPicture;

use crate::error::{Error, Result};
use crate::fingerprint::SceneSource;
use crate::{Frame, Layer, Loader, Options, Picture, Renderer, Scene, Sequence, Still};
use std::sync::Arc;
use tandem_formats::edits::Overrides;
use tandem_formats::picture::exr::{Attribute, Channel};
use tandem_formats::picture::{self, Channels, DisplayFormat};
use tandem_formats::video::VideoWriter;
use tandem_formats::{AssetCache, LoadOptions};
use tandem_output::Output;
use tandem_renderer::{DeviceChoice, Devices, DisplayImage, Notify, Previewer, resize_nearest};
use tandem_world::World;
use tandem_world::settings::Settings;

/// A frame with one layer of settings already filled in. Whatever is unset, even the size, comes from the scene.
pub fn frame(settings: Settings) -> Frame {
    Frame::from_settings(settings)
}

/// The world behind a scene.
pub fn world(scene: &Scene) -> &World {
    &scene.world
}

/// The world behind a scene, for edits that the public API does not have.
pub fn world_mut(scene: &mut Scene) -> &mut World {
    scene.caster = None;
    &mut scene.world
}

/// Fails, with a list of the names, unless the world has a camera or bookmark of this name.
pub fn check_camera(world: &World, name: &str) -> Result<()> {
    crate::loader::check_camera(world, name)
}

/// The hash by which checkpoints and parts recognise a scene.
pub fn scene_hash(scene: &Scene) -> Result<String> {
    SceneSource::require(scene.source.as_ref())?.hash()
}

/// A hash that is the same on every machine and in every release.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    crate::fingerprint::hash_bytes(bytes)
}

/// Whether there is a checkpoint at `path`. Any other file there is an error.
pub fn has_checkpoint(path: &std::path::Path) -> Result<bool> {
    crate::checkpoint::exists(path)
}

/// Whether the file has the header of a part.
pub fn is_part(path: &std::path::Path) -> bool {
    crate::still::is_part(path)
}

/// Like [`merge_parts`](crate::merge_parts), with `bits` in place of those that the parts ask for.
pub fn merge_parts(
    parts: &[std::path::PathBuf],
    out: &std::path::Path,
    bits: Option<u32>,
    options: Options,
) -> Result<u32> {
    crate::still::merge(&Vec::from_iter(parts.iter().map(AsRef::as_ref)), out, bits, options)
}

/// Fails if a render of the scene with these fully layered settings would refuse the layers.
pub fn check_layers(scene: &Scene, settings: &Settings, layers: &[Layer]) -> Result<()> {
    crate::still::plan_passes(layers, &scene.world, settings).map(drop)
}

/// A loader's options, for loading a world directly.
pub fn load_options(loader: &Loader) -> LoadOptions {
    loader.options()
}

/// Counts the bytes that another open scene holds against the memory budget.
pub fn with_memory_in_use(mut loader: Loader, bytes: u64) -> Loader {
    loader.memory_in_use = bytes;
    loader
}

/// Replaces a loader's edits of the scene.
pub fn with_overrides(mut loader: Loader, overrides: Overrides) -> Loader {
    loader.overrides = overrides;
    loader
}

/// A loader's edits of the scene.
pub fn overrides(loader: &Loader) -> &Overrides {
    &loader.overrides
}

/// Makes a loader keep its files in a retaining cache, from one load to the next.
pub fn with_cache(mut loader: Loader, cache: Arc<AssetCache>) -> Loader {
    loader.shared_cache = Some(cache);
    loader
}

/// Keeps the faces that version 1 of a bake's checkpoint has.
pub fn for_bake(mut loader: Loader) -> Loader {
    loader.is_for_bake = true;
    loader
}

/// Selects the local devices.
pub fn with_local_devices(options: Options, choice: &DeviceChoice) -> Options {
    options.with_choice(choice.clone())
}

/// Drops the remote servers that are not among `addresses`.
#[cfg_attr(not(feature = "network"), expect(unused))]
pub fn with_only_remotes(mut options: Options, addresses: &[String]) -> Options {
    #[cfg(feature = "network")]
    options.remotes.retain(|remote| addresses.contains(&remote.address));
    options
}

/// Opens the devices for a session of the caller's own. A `server_watcher` is told of servers that connect and
/// disconnect, and with one the session waits for them indefinitely.
pub fn open_devices(options: &Options, server_watcher: Option<Notify>) -> Result<Devices> {
    let notify = options.monitor_notes();
    let mut devices = options.open_devices(&notify, server_watcher.as_ref().unwrap_or(&notify))?;
    devices.waits_for_servers = server_watcher.is_some();
    Ok(devices)
}

/// Makes every pixel get at least one sample, even if the render is cancelled.
pub fn finishing_first_sample(mut still: Still) -> Still {
    still.finishes_first_sample = true;
    still
}

/// Like the sequence's `next`, but leaves the host's post-processing to the caller.
pub fn trace_next(sequence: &mut Sequence) -> Option<Result<UnfinishedPicture>> {
    sequence.trace_next_overlapped()
}

/// Shows each picture of the sequence while it is being rendered.
pub fn set_previewer(sequence: &mut Sequence, previewer: Box<dyn Previewer>) {
    sequence.set_previewer(previewer);
}

/// Calls `use_them` with the channels and the attributes that an `.exr` of the picture would have. `None` for a part.
pub fn with_channels<T>(picture: &Picture, use_them: impl FnOnce(Vec<Channel>, &[Attribute]) -> T) -> Option<T> {
    picture.with_channels(use_them)
}

/// Like [`Renderer::render`], but returns the frame at the size that it was rendered at. No frame may be pending.
pub fn render_image(renderer: &mut Renderer, scene: &mut Scene, frame: Frame) -> Result<DisplayImage> {
    renderer.render_image(scene, frame)
}

/// Like [`Picture::save`], to a file that the caller's own guard has allowed.
pub fn write_picture(picture: &Picture, output: &Output) -> Result<()> {
    picture.write(output)
}

/// For a caller that adds the sequence's frames to the video itself.
pub fn start_video(sequence: &Sequence, output: Output) -> Result<VideoWriter> {
    sequence.start_video(output)
}

/// Writes an interactive frame as a PNG, stretched to `size`.
pub fn write_png(image: &DisplayImage, size: [u32; 2], output: &Output) -> Result<()> {
    let mut pixels = vec![0; size[0] as usize * size[1] as usize];
    resize_nearest(&image.display, image.display_size, &mut pixels, size, |pixel| pixel);
    let channels = if pixels.iter().any(|pixel| pixel >> 24 != 0) { Channels::Rgba } else { Channels::Rgb };
    output
        .write_with(|out| picture::write_display(&pixels, size, channels, DisplayFormat::Png, out))
        .map_err(Error::file)
}

/// `None` if the bake has no probes of either kind.
#[cfg(feature = "bake")]
pub fn reflection_probe_count(baker: &crate::Baker) -> Option<u32> {
    baker.reflection_probe_count()
}
