//! Makes a world on a thread of its own, so that the window stays alive.

use crate::flags::Setup;
use crate::session;
use anyhow::{Context, Result, anyhow};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{Committer, DeviceChoice, Devices};
use tandem_world::style::Treatment;
use tandem_world::{Heirlooms, Loading, Placing, Problem, Store, Upgrade, World, starting_scene};

pub enum Source {
    Text(Arc<str>),
    /// The text is yet to be made.
    Model(PathBuf),
}

pub struct Job {
    pub source: Source,
    pub path: PathBuf,
    pub setup: Setup,
    pub store: Arc<Store>,
    /// Bytes that the scene on the screen holds until this one replaces it.
    pub memory_in_use: u64,
    pub time: f64,
    pub heirlooms: Heirlooms,
    /// Without one, devices are opened: these, or else those that the flags or the scene ask for.
    pub committer: Option<Committer>,
    pub devices: Option<DeviceChoice>,
}

pub struct Loaded {
    pub text: Arc<str>,
    pub world: World,
    pub warnings: Vec<Problem>,
    pub upgrade: Option<Upgrade>,
    pub frame: Frame,
    pub treatment: Treatment,
    pub committer: Committer,
    pub devices: Option<Devices>,
    /// What reading and building took.
    pub times: [Duration; 2],
}

pub struct Loader {
    pub started: Instant,
    outcome: Receiver<Result<Loaded>>,
}

impl Loader {
    pub fn start(job: Job) -> Result<Self> {
        let (sender, outcome) = channel();
        let thread = std::thread::Builder::new().name("loader".into());
        thread.spawn(move || drop(sender.send(job.run()))).context("cannot start a thread")?;
        Ok(Self { started: Instant::now(), outcome })
    }

    pub fn wait(&self, patience: Duration) -> Option<Result<Loaded>> {
        match self.outcome.recv_timeout(patience) {
            Ok(outcome) => Some(outcome),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(anyhow!("loading has failed"))),
        }
    }
}

impl Job {
    fn run(self) -> Result<Loaded> {
        let (started, setup, mut warnings) = (Instant::now(), &self.setup, Vec::new());
        let (asked, loading) =
            (setup.style.style()?, Loading { store: self.store, memory_in_use: self.memory_in_use, ..setup.loading() });
        let text = match self.source {
            Source::Text(text) => text,
            Source::Model(model) => {
                let (name, placing) =
                    (crate::import::name_from(&self.path, &model)?, Placing { size: setup.size, ..Placing::default() });
                starting_scene(&model, &name, placing, &loading, &mut Vec::new())?.into()
            }
        };
        let mut world = World::parse_with(&self.path, &text, &loading, &mut warnings)?;
        let (load, is_first) = (started.elapsed(), self.committer.is_none());
        let choice = self.devices.or(setup.machine.device.clone()).unwrap_or(world.settings.device.into());
        let (committer, devices) = match self.committer {
            Some(committer) => (committer, None),
            None => setup.open_devices(choice).map(|it| (it.committer.clone(), Some(it)))?,
        };
        let started = Instant::now();
        world.set_time(self.time);
        world.inherit(self.heirlooms);
        let upgrade = world.defer_best_trees();
        let (frame, treatment) = session::set_up(setup, asked, &mut world, true)?;
        committer.commit(&mut world);
        if is_first {
            crate::allocator::return_free_memory();
        }
        Ok(Loaded {
            text,
            world,
            warnings,
            upgrade,
            frame,
            treatment,
            committer,
            devices,
            times: [load, started.elapsed()],
        })
    }
}
