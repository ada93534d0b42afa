//! Runs a bake: unwraps or resumes it, and traces it pass by pass.

use super::{Bake, Lightmaps};
use crate::checkpoint::{Checkpoint, Stored};
use crate::fingerprint::SceneSource;
use crate::monitor::{self, Monitor, Progress, Stage, Work};
use crate::options::{Notes, Options};
use crate::{Error, Result, Scene};
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tandem_lightmap::{self as lightmap, Layout, Level, Lighting, Settings};
use tandem_renderer::Oidn;
use tandem_world::{Handle, World};

/// A key of a checkpoint's header. The first release did not write it, and flipped nothing for rooms.
const FACES_ROOMS: &str = "faces_rooms";

/// Is told a stage's progress, and returns whether to continue.
type ShouldContinue<'a> = &'a (dyn Fn(Stage, f64) -> bool + Sync);

/// A bake that has been unwrapped, and is ready to trace. See [`Bake::start`].
#[must_use]
pub struct Baker {
    bake: lightmap::Bake,
    checkpoint: Option<Checkpoint>,
    faces_rooms: bool,
    oidn: Option<Oidn>,
    monitor: Monitor,
    device_notes: Notes,
    warnings: Vec<String>,
    instance_of_node: HashMap<Handle, u32>,
    input_files: BTreeSet<PathBuf>,
    build_time: Duration,
    resumed_time: Duration,
}

/// Runs a step that may add warnings, and passes those to the monitor even if it fails.
fn with_warnings<T>(
    monitor: &Monitor,
    warnings: &mut Vec<String>,
    step: impl FnOnce(&mut Vec<String>) -> Result<T, lightmap::Error>,
) -> Result<T> {
    let old_count = warnings.len();
    let result = step(warnings);
    for warning in &warnings[old_count..] {
        monitor.warn(warning);
    }
    result.map_err(Error::bake)
}

impl Baker {
    pub(super) fn new(
        bake: &Bake,
        scene: &mut Scene,
        options: &Options,
        should_continue: ShouldContinue,
    ) -> Result<Self> {
        bake.validate()?;
        let started = Instant::now();
        let mut settings = bake.settings;
        let monitor = options.monitor.clone();
        let mut checkpoint = None;
        if let Some(path) = &bake.checkpoint {
            checkpoint = Some(Checkpoint::new(path, &scene.world, fingerprint(scene, &settings)?, &monitor)?);
        }
        let stored = checkpoint.as_ref().map(Checkpoint::open).transpose()?.flatten();
        if let Some(stored) = &stored {
            // Its samples are of the sides that were chosen when it was begun.
            settings.faces_rooms = stored.header[FACES_ROOMS] == true;
        }
        let oidn = if settings.denoises && !bake.avoids_oidn { find_oidn(&monitor)? } else { None };
        let device_notes = Notes::default();
        let notify = options.collect_notes(&device_notes);
        let devices = options.open_devices(&notify, &notify)?;

        let world = &mut scene.world;
        let mut warnings = Vec::new();
        let level = with_warnings(&monitor, &mut warnings, |warnings| Level::of(world, &devices, &settings, warnings))?;
        let bake = if let Some(checkpoint) = &checkpoint
            && let Some(Stored { header, mut arrays }) = stored
        {
            let layout = Layout::restore(&mut arrays, &level, settings.size).map_err(|_| checkpoint.damaged_error())?;
            let mut bake = lightmap::Bake::new(world, level, layout, settings, devices).map_err(Error::bake)?;
            bake.restore(&mut arrays).map_err(|_| checkpoint.damaged_error())?;
            let milliseconds = header["milliseconds"].as_u64().ok_or_else(|| checkpoint.damaged_error())?;
            bake.elapsed = Duration::from_millis(milliseconds);
            bake
        } else {
            let on_progress = |fraction| {
                monitor.progress(&Progress { stage: Stage::Unwrapping, fraction, work: Work::default() });
                should_continue(Stage::Unwrapping, fraction) && !monitor.stop.is_requested()
            };
            let layout = with_warnings(&monitor, &mut warnings, |warnings| {
                let context = &devices.host_context;
                context.pool.install(|| Layout::unwrap(&level, &settings, context.instructions, &on_progress, warnings))
            })?;
            lightmap::Bake::new(world, level, layout, settings, devices).map_err(Error::bake)?
        };
        Ok(Self {
            resumed_time: bake.elapsed,
            bake,
            checkpoint,
            faces_rooms: settings.faces_rooms,
            oidn,
            monitor,
            device_notes,
            warnings,
            instance_of_node: instances_of_nodes(world),
            input_files: world.input_files().clone(),
            build_time: started.elapsed(),
        })
    }

    /// Returns the number of atlases.
    pub fn count(&self) -> u32 {
        self.bake.atlas_count()
    }

    pub(crate) fn reflection_probe_count(&self) -> Option<u32> {
        self.bake.reflection_probe_count()
    }

    /// Traces and filters the lightmaps and the probes, and blocks until that is done.
    ///
    /// If it is cancelled, or loses its last device, the result has the samples so far and no probes, and
    /// [`Lightmaps::interruption`] says why. If there are none, that is the error.
    pub fn finish(self) -> Result<Lightmaps> {
        self.trace(&|_, _| true)
    }

    fn work(&self) -> Work {
        Work {
            samples: self.bake.samples(),
            build_time: self.build_time,
            trace_time: self.bake.elapsed - self.resumed_time,
            resumed_time: self.resumed_time,
            devices: self.bake.session().device_stats().into(),
            training_rays: self.bake.session().training_rays(),
        }
    }

    fn write_checkpoint(&mut self) {
        if let Some(checkpoint) = &mut self.checkpoint {
            let header = json!({"milliseconds": self.bake.elapsed.as_millis() as u64, FACES_ROOMS: self.faces_rooms});
            checkpoint.save(header, &|out| self.bake.save(out));
        }
    }

    pub(super) fn trace(mut self, should_continue: ShouldContinue) -> Result<Lightmaps> {
        if self.bake.samples() > 0 {
            self.monitor.note(&format!("going on from {} samples", self.bake.samples()));
        }
        let mut outcome = Ok(true);
        while matches!(outcome, Ok(true)) {
            let fraction = self.bake.progress();
            self.monitor.progress(&Progress { stage: Stage::Tracing, fraction, work: self.work() });
            if !should_continue(Stage::Tracing, fraction) {
                break;
            }
            if self.checkpoint.as_ref().is_some_and(Checkpoint::is_write_due) && self.bake.samples() > 0 {
                self.write_checkpoint();
            }
            outcome = self.bake.render_pass(&self.monitor.stop);
        }
        self.write_checkpoint();

        let mut interruption = match outcome {
            Err(error) if self.bake.samples() == 0 => return Err(Error::bake(error)),
            Err(error) => Some(Error::bake(error)),
            Ok(_) if self.bake.samples_left() > 0 => Some(monitor::interruption(None)),
            Ok(_) => None,
        };
        let work = self.work();
        self.monitor.progress(&Progress { stage: Stage::Filtering, fraction: 0.0, work: work.clone() });
        let mut probes = None;
        if interruption.is_none() && self.bake.reflection_probe_count().is_some() {
            match self.bake.trace_probes(self.oidn.as_ref(), &self.monitor.stop) {
                Ok(None) => interruption = Some(monitor::interruption(None)),
                Ok(traced) => probes = traced,
                Err(error) => interruption = Some(Error::bake(error)),
            }
        }
        let mut warnings = self.warnings;
        let finish = |warnings: &mut _| self.bake.finish(probes, self.oidn.as_ref(), warnings);
        let baked = with_warnings(&self.monitor, &mut warnings, finish)?;
        if let Ok(mut notes) = self.device_notes.lock() {
            warnings.append(&mut notes);
        }
        Ok(Lightmaps {
            baked,
            instance_of_node: self.instance_of_node,
            input_files: self.input_files,
            warnings,
            work,
            interruption,
        })
    }
}

impl fmt::Debug for Baker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Baker").field("count", &self.count()).finish_non_exhaustive()
    }
}

fn find_oidn(monitor: &Monitor) -> Result<Option<Oidn>> {
    let oidn = Oidn::find().map_err(Error::invalid)?;
    monitor.note(match oidn {
        Some(_) => "denoising with Open Image Denoise",
        None => Oidn::ADVICE,
    });
    Ok(oidn)
}

/// Each node's own instance. The copies that an instancer makes have no node.
fn instances_of_nodes(world: &World) -> HashMap<Handle, u32> {
    let mut instances = HashMap::new();
    for (instance, owner) in (0..).zip(world.instance_owners()) {
        if let Some(owner) = owner
            && owner.instancer_index.is_none()
        {
            instances.insert(owner.node, instance);
        }
    }
    instances
}

/// Everything that decides the layout and the samples.
fn fingerprint(scene: &Scene, settings: &Settings) -> Result<Value> {
    let light = match settings.lighting {
        Lighting::Full => "full",
        Lighting::Mixed => "mixed",
        Lighting::Indirect => "indirect",
        Lighting::Occlusion(_) => "occlusion",
    };
    let reach = match settings.lighting {
        Lighting::Occlusion(distance) if distance > 0.0 => Some(distance.to_string()),
        _ => None,
    };
    Ok(json!({
        "scene": SceneSource::require(scene.source.as_ref())?.hash()?,
        "being of a bake": true,
        "--size": settings.size,
        "--density": settings.density.map(|density| density.to_string()),
        "--padding": settings.padding,
        "--keep-uvs": settings.keeps_uvs,
        "--face-camera": settings.faces_camera,
        "--light": light,
        "--reach": reach,
        "--directional": settings.is_directional,
        "--bounces": settings.bounces.unwrap_or(scene.world.settings.bounces()),
        "--at": scene.world.time().to_string(),
        "--seed": settings.seed,
    }))
}
