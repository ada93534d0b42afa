//! The scene that is open. Its text is the truth: an edit changes that, and the world is made from it again, as it is when
//! a file changes on disk. So what is saved is what was shown.

mod document;
mod draft;
mod loader;
mod watcher;

pub use document::{BUILT_IN, Document, Origin};
pub use loader::Loaded;

use super::director::Director;
use crate::flags::Setup;
use crate::session;
use loader::{Job, Loader};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tandem_output::Guard;
use tandem_renderer::DeviceChoice;
use tandem_world::store::{self, Files, Progress};
use tandem_world::{Problem, Store};
use watcher::Watcher;

/// For the user to be told.
pub type News = anyhow::Result<String>;

/// What the next load does about devices.
enum Opening {
    None,
    /// Those that the flags or the scene ask for.
    Usual,
    Chosen(DeviceChoice),
}

pub struct Editor {
    pub document: Document,
    /// Why the text is not what is shown, and what is amiss with that which is.
    pub error: Option<String>,
    pub warnings: Vec<Problem>,
    pub news: Vec<News>,
    setup: Setup,
    /// Of the scene that is shown, when it is first loaded.
    time: f64,
    store: Arc<Store>,
    loader: Option<Loader>,
    is_stale: bool,
    devices: Opening,
    watcher: Watcher,
    /// That the world was made from, unless that is still another document's.
    shown: Option<(Arc<str>, Files)>,
}

impl Editor {
    pub fn new(origin: Origin, setup: Setup, time: f64, needs_devices: bool) -> Self {
        Self {
            document: Document::new(origin),
            error: None,
            warnings: Vec::new(),
            news: Vec::new(),
            setup,
            time,
            store: Arc::new(Store::keeping()),
            loader: None,
            is_stale: true,
            devices: if needs_devices { Opening::Usual } else { Opening::None },
            watcher: Watcher::default(),
            shown: None,
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Protects the files that the scene reads.
    pub fn guard(&self) -> Guard {
        self.setup.guard(&self.store.input_files())
    }

    /// As [`Document::save`] does. Of the scene's input files, only its own may be replaced.
    pub fn save(&mut self, file: Option<PathBuf>) -> anyhow::Result<PathBuf> {
        let mut inputs = self.store.input_files();
        // No scene names another, so these are the files that this one has been saved as.
        inputs.retain(|input| !matches!(Origin::of(input.clone()), Origin::Scene(_)));
        self.document.save(file, &self.setup.guard(&inputs))
    }

    /// The bookmark to start at, which later loads need not have.
    pub fn take_camera(&mut self) -> Option<String> {
        self.setup.camera.take()
    }

    pub fn is_busy(&self) -> bool {
        self.loader.is_some() || self.is_stale || self.watcher.is_stirred() || self.document.has_draft_due()
    }

    pub fn is_loading(&self) -> bool {
        self.loader.is_some()
    }

    /// Of a load that has taken long enough to be worth a word.
    pub fn progress(&self) -> Option<Progress> {
        self.loader
            .as_ref()
            .filter(|loader| loader.started.elapsed() > Duration::from_millis(400))
            .map(|_| self.store.progress())
    }

    /// Whether the world's outline fits the text. It does not while the file on disk is broken.
    pub fn is_editable(&self) -> bool {
        self.shown.is_some() && (self.error.is_none() || self.document.is_edited())
    }

    pub fn switch_devices(&mut self, choice: DeviceChoice, remotes: Vec<String>) {
        self.setup.remotes.addresses = remotes;
        (self.devices, self.is_stale) = (Opening::Chosen(choice), true);
    }

    /// Call this after each change to the document.
    pub fn refresh(&mut self) {
        self.is_stale = true;
    }

    /// Gives a world that has come in, and whether it is this document's first.
    pub fn poll(&mut self, director: Option<&Director>, patience: Duration) -> Option<(Loaded, bool)> {
        self.news.extend(self.document.keep_draft(false).err().map(Err));
        if self.loader.is_none() {
            self.is_stale |= self.watcher.has_settled() && self.may_have_changed();
            if std::mem::take(&mut self.is_stale)
                && let Err(error) = self.start(director)
            {
                self.error = Some(format!("{error:#}"));
            }
        }
        let outcome = self.loader.as_ref()?.wait(patience)?;
        self.loader = None;
        self.watcher.watch(self.store.files().into_keys().chain(self.document.file()));
        match outcome {
            Ok(loaded) => self.take_in(loaded),
            Err(error) => {
                self.error = Some(format!("{error:#}"));
                None
            }
        }
    }

    /// A file that was missing may be there by now.
    fn may_have_changed(&self) -> bool {
        let has_faults = self.error.is_some() || !self.warnings.is_empty();
        has_faults
            || self.document.has_changed_on_disk()
            || self.shown.as_ref().is_none_or(|(_, files)| store::have_changed(files))
    }

    fn take_in(&mut self, mut loaded: Loaded) -> Option<(Loaded, bool)> {
        let (is_first, was_faulty) = (self.shown.is_none(), self.error.take().is_some());
        if is_first {
            self.is_stale |= self.document.settle(&loaded.text, &mut self.news);
        }
        if loaded.warnings != self.warnings {
            self.warnings = std::mem::take(&mut loaded.warnings);
            session::warn(&self.warnings);
        }
        if loaded.devices.is_some() && matches!(self.devices, Opening::Usual) {
            self.devices = Opening::None;
        }
        let source = Some((loaded.text.clone(), self.store.files()));
        // If not, a file that is none of its own has woken it.
        let is_new = source != self.shown || was_faulty || loaded.devices.is_some();
        self.shown = source;
        is_new.then_some((loaded, is_first))
    }

    fn start(&mut self, director: Option<&Director>) -> anyhow::Result<()> {
        let files = self.shown.iter().flat_map(|(_, files)| files.keys().cloned());
        self.watcher.watch(files.chain(self.document.file()));
        let (source, own) = (self.document.source(&mut self.news)?, director.filter(|_| self.shown.is_some()));
        let (committer, devices) = match &self.devices {
            Opening::None => (director.map(|director| director.committer().clone()), None),
            Opening::Usual => (None, None),
            Opening::Chosen(choice) => (None, Some(choice.clone())),
        };
        // A choice is tried only once: if it fails, the devices that are there stay.
        if devices.is_some() {
            self.devices = Opening::None;
        }
        self.loader = Some(Loader::start(Job {
            source,
            path: self.document.path.clone(),
            setup: self.setup.clone(),
            store: self.store.clone(),
            memory_in_use: match (own, director) {
                (Some(own), _) => own.world.unshared_memory(),
                (None, Some(other)) => other.world.memory_budget().used(),
                (None, None) => 0,
            },
            time: own.map_or(self.time, |director| director.world.time()),
            heirlooms: own.map(|director| director.world.heirlooms()).unwrap_or_default(),
            committer,
            devices,
        })?);
        Ok(())
    }
}
