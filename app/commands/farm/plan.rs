//! How a farm render is split into tasks, which files each task writes, and hence which tasks are done.

use crate::flags::{Farm, Flags, Setup, Shot};
use crate::startup;
use anyhow::{Context, Result, ensure};
use clap::parser::ValueSource;
use clap::{Args, CommandFactory};
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use tandem::Mode;
use tandem_api::internal::{self, stable_hash};
use tandem_output::{frame_path, resolve};

const DEFAULT_PARTS: u32 = 8;
const MAX_TASKS: usize = 100_000;
/// Flags that affect how an image is rendered, but not its content. A run that changes them reuses the same parts.
const EXECUTION_FLAGS: [&str; 4] = ["--memory=", "--device=", "--threads=", "--portable"];

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// One task per part of each frame. If a frame has only one part, that task writes the final image.
    Render,
    /// One task per frame, numbered by the frame.
    Merge,
}

/// What a job requests from Slurm, besides CPUs.
#[derive(Clone)]
pub struct Resources {
    pub gpus: Option<u32>,
    pub sbatch_arguments: Vec<OsString>,
}

pub struct Plan {
    /// A hash of the scene, the flags, the number of parts and the output path.
    pub name: String,
    /// The prefix of the name of every job that writes this output, whichever plan it belongs to.
    pub job_prefix: String,
    /// Holds the parts, the markers of finished frames, and the logs.
    pub folder: PathBuf,
    pub program: PathBuf,
    pub working_folder: PathBuf,
    /// The arguments that every render task gets.
    pub arguments: Vec<OsString>,
    pub out: PathBuf,
    pub frames: Option<Range<u32>>,
    pub parts: u32,
    pub cpus: Option<u16>,
    render_resources: Resources,
    merge_resources: Resources,
    spp: u32,
}

/// Returns the render flags on this process's command line, except for the scene and `--frames`.
fn forwarded_arguments() -> Vec<OsString> {
    let matches = Flags::command().get_matches();
    let render_flags = Shot::augment_args(Setup::augment_args(clap::Command::new("farm")));
    let Some((_, farm_matches)) = matches.subcommand() else { return Vec::new() };
    let mut arguments = Vec::new();
    for flag in render_flags
        .get_arguments()
        .filter(|flag| farm_matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine))
    {
        let Some(name) = flag.get_long().filter(|&name| name != "frames") else { continue };
        for value in farm_matches.get_raw(flag.get_id().as_str()).into_iter().flatten() {
            let with_value = OsString::from_iter([format!("--{name}=").as_ref(), value]);
            arguments.push(if flag.get_action().takes_values() { with_value } else { format!("--{name}").into() });
        }
    }
    arguments
}

impl Plan {
    pub fn new(Farm { out, parts, gpus, sbatch, merge_sbatch, setup, shot, .. }: &Farm) -> Result<Self> {
        ensure!(setup.remotes.addresses.is_empty(), "a farm draws with Slurm's machines, not with --remote");
        ensure!(
            setup.machine.device.as_ref().is_none_or(|choice| choice.kind.is_some()),
            "--device none leaves nothing to draw with"
        );
        ensure!(setup.edits.turntable.is_none() || shot.frames.is_some(), "on a farm, --turntable needs --frames");
        startup::check_layers(out, shot)?;
        startup::check_bits(out, shot)?;
        let settings = setup.settings()?;
        let scene = startup::load_setup(setup, &setup.loader_with_edits())?;
        startup::claim_pictures(
            &mut startup::guard(&scene, setup.input_files()),
            &out.path,
            shot.frames.clone(),
            &[],
            "--out",
        )?;
        let settings = settings.over_scene(&internal::world(&scene).settings);
        internal::check_layers(&scene, &settings, &shot.layers)?;
        let spp = shot.spp.unwrap_or(settings.offline_spp());
        let parts = parts.unwrap_or(if shot.frames.is_some() { 1 } else { DEFAULT_PARTS }).min(spp);
        let can_split = shot.time.is_none() && settings.noise.is_none() && settings.mode() != Mode::Cached;
        ensure!(
            parts == 1 || can_split,
            "with --time, --noise or --mode cached a picture cannot be cut; add --parts 1"
        );
        let tasks = shot.frames.as_ref().map_or(1, Range::len) * parts as usize;
        ensure!(tasks <= MAX_TASKS, "{tasks} tasks are past the limit of {MAX_TASKS}");
        ensure!(
            shot.frames.as_ref().is_none_or(|frames| frames.end.checked_mul(parts).is_some()),
            "the frames' numbers are too large"
        );

        let mut arguments = forwarded_arguments();
        let out = std::path::absolute(&out.path)?;
        let image_arguments = arguments
            .iter()
            .map(|argument| argument.to_string_lossy())
            .filter(|argument| !EXECUTION_FLAGS.iter().any(|flag| argument.starts_with(flag)));
        let scene = internal::scene_hash(&scene)?;
        let lut = settings.lut.map(|lut| lut.colors);
        let identity = format!(
            "{scene} {lut:?} {:?} {parts} {:?} {:?}",
            Vec::from_iter(image_arguments),
            shot.frames.is_some(),
            resolve(&out)
        );
        let name = format!("{:016x}", stable_hash(identity.as_bytes()));
        if parts > 1 && shot.spp.is_none() {
            arguments.push(format!("--spp={spp}").into());
        }
        arguments.push(format!("--scene-hash={scene}").into());
        // A job must not use a GPU that Slurm has not allocated to it.
        if setup.machine.device.is_none() {
            let device_flag = if gpus.is_some() { "--device=hybrid" } else { "--device=cpu" };
            arguments.push(device_flag.into());
        }
        if let Some(scene_path) = &setup.scene {
            arguments.push(std::path::absolute(scene_path)?.into());
        }
        let render_resources = Resources { gpus: *gpus, sbatch_arguments: sbatch.clone() };
        // A cluster may reject a reduced request, such as its GPU partition without a GPU. So by default a merge
        // requests the same resources as a render.
        let merge_resources = if merge_sbatch.is_empty() {
            render_resources.clone()
        } else {
            Resources { gpus: None, sbatch_arguments: merge_sbatch.clone() }
        };
        Ok(Self {
            folder: out.with_added_extension("farm").join(&name),
            name,
            job_prefix: format!("tandem-{:08x}", stable_hash(resolve(&out).as_os_str().as_encoded_bytes()) as u32),
            program: std::env::current_exe().context("cannot find this program's own file")?,
            working_folder: std::env::current_dir().context("cannot find the current folder")?,
            arguments,
            out,
            frames: shot.frames.clone(),
            parts,
            cpus: setup.machine.threads,
            render_resources,
            merge_resources,
            spp,
        })
    }

    pub fn resources(&self, step: Step) -> &Resources {
        if step == Step::Render { &self.render_resources } else { &self.merge_resources }
    }

    pub fn steps(&self) -> &'static [Step] {
        if self.parts == 1 { &[Step::Render] } else { &[Step::Render, Step::Merge] }
    }

    /// Returns the task numbers of a step. A task has the same number whichever range of frames is requested.
    pub fn tasks(&self, step: Step) -> Range<u32> {
        let frames = self.frames.clone().unwrap_or(0..1);
        let tasks_per_frame = if step == Step::Render { self.parts } else { 1 };
        frames.start * tasks_per_frame..frames.end * tasks_per_frame
    }

    fn path_for_frame(&self, pattern: &Path, frame: u32) -> PathBuf {
        if self.frames.is_some() { frame_path(pattern, frame) } else { pattern.into() }
    }

    pub fn image_path(&self, frame: u32) -> PathBuf {
        self.path_for_frame(&self.out, frame)
    }

    pub fn samples(&self, task: u32) -> Range<u32> {
        let [start, end] =
            [0, 1].map(|edge| u64::from(task % self.parts + edge) * u64::from(self.spp) / u64::from(self.parts));
        start as u32..end as u32
    }

    /// Returns the path of a task's part before frame numbering, as `--screenshot` takes it.
    pub fn part_pattern(&self, task: u32) -> PathBuf {
        self.folder.join(format!("part-{}.exr", task % self.parts))
    }

    pub fn part_path(&self, task: u32) -> PathBuf {
        self.path_for_frame(&self.part_pattern(task), task / self.parts)
    }

    /// Returns the file that is touched once a frame's image has been written.
    pub fn done_marker(&self, frame: u32) -> PathBuf {
        self.folder.join(format!("done-{frame}"))
    }

    pub fn log_path(&self, step: Step, task: u32) -> PathBuf {
        self.folder.join(format!("{}-{}.log", self.array_label(step, task), task % Self::ARRAY_SIZE))
    }

    /// Returns the file that a task's script creates on exit if the task has failed.
    pub fn failure_marker(&self, step: Step, task: u32) -> PathBuf {
        self.log_path(step, task).with_extension("failed")
    }

    /// Whether the task that writes the frame's image is known to have failed.
    pub fn has_failed(&self, frame: u32) -> bool {
        let last_step = if self.parts == 1 { Step::Render } else { Step::Merge };
        self.failure_marker(last_step, frame).exists()
    }

    /// Opens the output folders, which makes an NFS client revalidate its cached view of their files.
    pub fn refresh_listings(&self) {
        for folder in self.out.parent().into_iter().chain([self.folder.as_path()]) {
            drop(folder.read_dir());
        }
    }

    /// Tasks per job array. This is Slurm's usual limit on array indices.
    pub const ARRAY_SIZE: u32 = 1000;

    /// Returns the label of the job array that holds the task.
    pub fn array_label(&self, step: Step, task: u32) -> String {
        format!("{}-{}", if step == Step::Render { "render" } else { "merge" }, task / Self::ARRAY_SIZE)
    }

    pub fn job_name(&self, step: Step, task: u32) -> String {
        format!("{}-{}-{}", self.job_prefix, self.name, self.array_label(step, task))
    }

    /// An image that is newer than its marker has been replaced since, and is not this plan's.
    fn is_finished(&self, frame: u32) -> bool {
        let [marker_time, image_time] = [self.done_marker(frame), self.image_path(frame)]
            .map(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
        image_time.is_some() && marker_time >= image_time
    }

    /// Returns the tasks of a step whose output does not exist yet.
    pub fn missing(&self, step: Step) -> Vec<u32> {
        let frames = self.tasks(Step::Merge).filter(|&frame| !self.is_finished(frame));
        let tasks =
            |frame: u32| (frame * self.parts..(frame + 1) * self.parts).filter(|&task| !self.part_path(task).exists());
        if step == Step::Render { frames.flat_map(tasks).collect() } else { frames.collect() }
    }
}
