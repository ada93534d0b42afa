//! The settings of a [`Still`] that involve files: its format, its checkpoint, and rendering it in parts.

use super::part::{InputFile, PartSpec};
use super::passes::PassNames;
use super::save::Encoding;
use super::{Layer, Still, passes};
use crate::checkpoint::{Checkpoint, Stored};
use crate::error::{Error, Result};
use crate::fingerprint::SceneSource;
use crate::monitor::Monitor;
use crate::scene::Scene;
use serde_json::{Value, json};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tandem_formats::picture::Format;
use tandem_formats::video::VideoFormat;
use tandem_kernels::frame as kernel;
use tandem_kernels::tonemap::ToneCurve;
use tandem_renderer::{
    AovSet, CheckpointPosition, CheckpointWriter, Extent, ImageState, OfflineOptions, OfflineSession, Outputs,
};
use tandem_world::World;
use tandem_world::settings::{Choice, Mode, Settings};

const NO_ALPHA: &str = "this format has no alpha, so the background is black";

#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    destination: Option<PathBuf>,
    pub bits: Option<u32>,
    checkpoint: Option<PathBuf>,
    samples: Option<Range<u32>>,
    /// Columns and rows.
    region: Option<[Range<u32>; 2]>,
}

/// # Files
///
/// These need the Cargo feature `formats`.
impl Still {
    /// Keeps only the pixels that a file of this name's format holds: tone mapped, or linear. By default a picture has
    /// both. This saves memory, and fails before rendering if the format is unknown or cannot hold the result.
    pub fn for_file(mut self, path: impl AsRef<Path>) -> Self {
        self.files.destination = Some(path.as_ref().into());
        self
    }

    /// Sets the bits per channel of the files that [`Picture::save`](crate::Picture::save) writes. `.png` and `.tif` have
    /// 8 by default, and may have 16. `.exr` has 32, and with 16 its colours are half floats. Saving in a format that
    /// lacks them is an error.
    ///
    /// A [part](Self::part) always has 32, and passes this on to [`merge_parts`](crate::merge_parts).
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let folder = folder.path();
    /// let mut scene = Scene::load("scenes/dusk.ron")?;
    /// let picture = Still::new(Frame::new([32, 18]).samples(4)).bits(16).render(&mut scene, Options::new())?;
    /// picture.save(folder.join("dusk.tif"))?;
    /// picture.save(folder.join("dusk.exr"))?;
    /// assert!(picture.save(folder.join("dusk.jpg")).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bits(mut self, per_channel: u32) -> Self {
        self.files.bits = Some(per_channel);
        self
    }

    /// Saves the render's state to this file every few seconds, and when it ends or is interrupted. If the file exists,
    /// the render resumes from it, and has the same bytes as one that was never interrupted.
    ///
    /// It is an error if the file is of another scene or other settings; see [`Scene::set_identity`]. A finished render
    /// can be resumed with more samples. A checkpoint is of one picture, and cannot be used with [`Mode::Cached`].
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let state = folder.path().join("state");
    /// let mut scene = Scene::load("scenes/dusk.ron")?;
    /// let still = |samples| Still::new(Frame::new([32, 18]).samples(samples)).checkpoint(&state);
    /// still(4).render(&mut scene, Options::new())?;
    /// let more = still(8).render(&mut scene, Options::new())?;
    /// assert_eq!(more.work().samples, 8);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn checkpoint(mut self, path: impl AsRef<Path>) -> Self {
        self.files.checkpoint = Some(path.as_ref().into());
        self
    }

    /// Renders only these of each pixel's samples, as one part of a distributed render. The frame's sample count is
    /// still that of the whole picture.
    ///
    /// The result has no pixels to read. [`Picture::save`](crate::Picture::save) writes it to an `.exr` file, and
    /// [`merge_parts`](crate::merge_parts) joins such files. A part cannot have a time limit, a noise target, a
    /// checkpoint or [`Mode::Cached`], and there is none unless it is finished.
    pub fn part(mut self, samples: Range<u32>) -> Self {
        self.files.samples = Some(samples);
        self
    }

    /// Like [`part`](Self::part), but renders only these columns and rows of pixels. The two can be combined.
    pub fn region(mut self, columns: Range<u32>, rows: Range<u32>) -> Self {
        self.files.region = Some([columns, rows]);
        self
    }
}

fn require(condition: bool, message: impl std::fmt::Display) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid(message)) }
}

impl FileOptions {
    pub fn is_part(&self) -> bool {
        self.samples.is_some() || self.region.is_some()
    }

    /// Whether the picture may be saved as 16-bit sRGB.
    pub fn tone_maps_later(&self) -> bool {
        let is_linear = |path: &PathBuf| Format::of(path).is_ok_and(Format::is_linear);
        self.bits == Some(16) && !self.destination.as_ref().is_some_and(is_linear)
    }

    /// Narrows the outputs to those that the destination's format holds.
    pub fn restrict(
        &self,
        outputs: Outputs,
        layers: &[Layer],
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<Outputs> {
        require(matches!(self.bits, None | Some(8 | 16 | 32)), "a file has 8, 16 or 32 bits per channel")?;
        let Some(path) = &self.destination else { return Ok(outputs) };
        let name = path.display();
        if let Some(format) = VideoFormat::of(path) {
            let is_plain = layers.is_empty() && !self.is_part() && self.bits.is_none_or(|bits| bits == 8);
            require(is_plain, format_args!("{name}: a video has 8 bits per channel, and holds no layers or parts"))?;
            if settings.transparent() && format == VideoFormat::Mp4 {
                monitor.warn(&format!("{name}: {NO_ALPHA}"));
            }
            return Ok(Outputs { display: true, aovs: AovSet { radiance: false, ..outputs.aovs } });
        }
        let bits = if self.is_part() { None } else { self.bits };
        let encoding = Encoding::try_of(path, bits).map_err(|reason| Error::invalid(format!("{name}: {reason}")))?;
        let format = encoding.format;
        if format != Format::Exr {
            require(!self.is_part(), format_args!("{name}: only an .exr file can hold a part"))?;
            require(layers.is_empty(), format_args!("{name}: only an .exr file can hold layers"))?;
        }
        if settings.transparent() && !format.has_alpha() {
            monitor.warn(&format!("{name}: {NO_ALPHA}"));
        }
        let radiance = encoding.needs_radiance();
        Ok(Outputs { display: !radiance, aovs: AovSet { radiance, ..outputs.aovs } })
    }

    fn extent(&self, settings: &Settings) -> Extent {
        let mut extent = Extent::whole(settings.size(), settings.offline_spp());
        if let Some(region) = self.region.clone() {
            [extent.columns, extent.rows] = region;
        }
        if let Some(samples) = self.samples.clone() {
            extent.samples = samples;
        }
        extent
    }

    /// Refuses the combinations that cannot be stored.
    pub fn validate(&self, options: &OfflineOptions, frames: &Range<u32>) -> Result<()> {
        let settings = &options.settings;
        // The irradiance cache depends on every sample before, and is not stored.
        let is_cached = settings.mode() == Mode::Cached;
        if self.checkpoint.is_some() {
            require(!is_cached, "a checkpoint does not work with the mode `cached`")?;
            require(!self.is_part(), "a part cannot have a checkpoint")?;
            require(*frames == (0..1), "a checkpoint is of one picture, not of a sequence")?;
        }
        if self.is_part() {
            require(!is_cached, "a part does not work with the mode `cached`")?;
            require(settings.noise.is_none(), "a part cannot be rendered to a `noise`")?;
            require(options.time_limit.is_none(), "a part cannot have a time limit")?;
            let extent = self.extent(settings);
            let [width, height] = settings.size();
            let spp = settings.offline_spp();
            require(!extent.axes().iter().any(Range::is_empty), "the part is empty")?;
            let is_inside = extent.columns.end <= width && extent.rows.end <= height;
            require(is_inside, format_args!("the region reaches past the picture's {width}x{height}"))?;
            require(extent.samples.end <= spp, format_args!("the part goes past the picture's {spp} samples"))?;
        }
        Ok(())
    }
}

/// What a sequence needs in order to write its checkpoint or its parts.
#[derive(Default)]
pub struct StoredState {
    checkpoint: Option<Checkpoint>,
    pub part: Option<PartSpec>,
}

impl StoredState {
    pub fn new(
        still: &Still,
        scene: &Scene,
        session: &OfflineSession,
        names: &Arc<PassNames>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut state = Self::default();
        if let Some(path) = &still.files.checkpoint {
            let fingerprint = checkpoint_fingerprint(scene, session, &still.layers)?;
            state.checkpoint = Some(Checkpoint::new(path, &scene.world, fingerprint, monitor)?);
        }
        if still.files.is_part() {
            state.part = Some(PartSpec {
                extent: still.files.extent(&session.options().settings),
                fingerprint: fingerprint(scene, session, &still.layers)?,
                inputs: scene.world.input_files().iter().filter_map(|path| InputFile::new(path)).collect(),
                layers: still.layers.clone(),
                names: names.clone(),
                bits: still.files.bits,
                may_use_oidn: still.may_use_oidn,
            });
        }
        Ok(state)
    }

    pub fn checkpoint_writer(&mut self) -> Option<&mut dyn CheckpointWriter> {
        Some(self.checkpoint.as_mut()?)
    }

    /// Continues an image that has just begun from the checkpoint, if there is one.
    pub fn resume(
        &self,
        session: &mut OfflineSession,
        world: &mut World,
        mut state: ImageState,
        monitor: &Monitor,
    ) -> Result<ImageState> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(state) };
        let Some(Stored { header, mut arrays }) = checkpoint.open()? else { return Ok(state) };
        let position = read_position(&header).ok_or_else(|| checkpoint.damaged_error())?;
        let samples =
            session.restore(world, &mut state, position, &mut arrays).map_err(|_| checkpoint.damaged_error())?;
        monitor.note(&match session.bands().count() {
            1 => format!("going on from {samples} spp"),
            bands => format!("going on from {samples} spp in band {} of {bands}", position.band + 1),
        });
        Ok(state)
    }
}

fn read_position(header: &Value) -> Option<CheckpointPosition> {
    Some(CheckpointPosition {
        band: header["band"].as_u64()?.try_into().ok()?,
        target_spp: header["samples"].as_u64().map(|samples| samples as u32),
        elapsed: Duration::from_millis(header["milliseconds"].as_u64()?),
    })
}

impl CheckpointWriter for Checkpoint {
    fn is_due(&self) -> bool {
        self.is_write_due()
    }

    fn write(&mut self, position: CheckpointPosition, write_arrays: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
        let milliseconds = position.elapsed.as_millis() as u64;
        let header = json!({"band": position.band, "samples": position.target_spp, "milliseconds": milliseconds});
        self.save(header, write_arrays);
    }
}

/// Everything that decides what the samples are.
fn fingerprint(scene: &Scene, session: &OfflineSession, layers: &[Layer]) -> Result<Value> {
    let source = SceneSource::require(scene.source.as_ref())?;
    let OfflineOptions { settings, seed, outputs, compositing, .. } = session.options();
    let mode = match session.frame().mode {
        kernel::Mode::Occlusion(distance) => format!("occlusion within {distance}"),
        _ => settings.mode().name().into(),
    };
    let mut passes = Vec::from_iter(compositing.light_groups.iter().map(|group| format!("light_{}", group.name())));
    if compositing.has_components {
        passes.extend(passes::COMPONENTS.map(|layer| layer.name().into()));
    }
    passes.extend(passes::matte_layers(layers).map(|layer| layer.name().into()));
    Ok(json!({
        "scene": source.hash()?,
        "--camera": source.camera,
        "--size": settings.size(),
        "--bounces": settings.bounces(),
        "--diffuse-bounces": settings.diffuse_bounces,
        "--volume-bounces": settings.volume_bounces,
        "--seed": seed,
        "--at": scene.world.time().to_string(),
        "--shutter": session.shutter_duration().to_string(),
        "--no-guiding": (!settings.guiding()).then_some(true),
        "--no-relief": !settings.normal_maps(),
        "--texture-memory": settings.texture_memory(),
        "--variant": scene.world.variant,
        "--textbook": settings.textbook().then_some(true),
        "--caustics": (!settings.caustics()).then_some(false),
        "--background": settings.background.map(|color| format!("{color:?}")),
        "--background-blur": (settings.background_blur() > 0.0).then(|| settings.background_blur().to_string()),
        "--mode": mode,
        "--filter": settings.filter().name(),
        "--mipmaps": settings.mipmaps(),
        "--caustic-blur": settings.caustic_blur(),
        "--transparent": settings.transparent(),
        "--denoise": settings.denoise(),
        "--outlier-rejection": settings.outlier_rejection(),
        "--discs": settings.splatting(),
        "--noise": settings.noise.map(|noise| noise.to_string()),
        "--layers": [outputs.aovs.depth, outputs.aovs.gbuffer],
        "passes": (!passes.is_empty()).then_some(passes),
    }))
}

fn checkpoint_fingerprint(scene: &Scene, session: &OfflineSession, layers: &[Layer]) -> Result<Value> {
    let mut fingerprint = fingerprint(scene, session, layers)?;
    let bands = session.bands();
    // Finished bands are stored after post-processing, so those settings must match too.
    if bands.count() > 1 {
        let post_settings = session.post_settings();
        let tone = &post_settings.tone;
        let lut_sum = tone.lut.as_ref().map_or(0.0, |lut| lut.colors.iter().map(|color| color.sum()).sum());
        // Checkpoints store these numbers.
        let curve = match tone.curve {
            ToneCurve::Neutral => 0.0,
            ToneCurve::Agx => 1.0,
            ToneCurve::Aces => 2.0,
            ToneCurve::Srgb => 3.0,
        };
        let film = [
            tone.exposure,
            post_settings.bloom,
            f32::from(post_settings.auto_exposure),
            curve,
            f32::from(tone.is_dithered),
            lut_sum,
        ];
        let outputs = session.options().outputs;
        fingerprint["film"] = json!(film.map(|value| value.to_string()));
        let settings = &session.options().settings;
        fingerprint["--shadow-strength"] = json!(settings.shadow_strength.map(|strength| strength.to_string()));
        fingerprint["--shadow-fade"] = json!(settings.shadow_fade.map(|fade| fade.to_string()));
        fingerprint["bands"] = json!(bands.rows_per_band);
        fingerprint["kind of file"] = json!(match (outputs.aovs.radiance, outputs.display) {
            (true, true) => "any",
            (true, false) => "linear",
            (false, _) => "tone mapped",
        });
    }
    // Finished bands and the shutter's time slices both depend on the sample count.
    if bands.count() > 1 || session.shutter_duration() > 0.0 {
        fingerprint["--spp"] = json!(session.spp());
    }
    Ok(fingerprint)
}
