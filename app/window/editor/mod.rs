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
use tandem_renderer::DeviceChoice;
use tandem_world::store::{self, Files, Progress};
use tandem_world::{Problem, Store};
use watcher::Watcher;

pub struct Editor {
    pub document: Document,
    /// Why the text is not what is shown, and what is amiss with that which is.
    pub error: Option<String>,
    pub warnings: Vec<Problem>,
    /// For the user to be told.
    pub news: Vec<String>,
    setup: Setup,
    /// Of the scene that is shown, when it is first loaded.
    time: f64,
    store: Arc<Store>,
    loader: Option<Loader>,
    is_stale: bool,
    /// To be opened with the next load; `Some(None)` for those that the flags or the scene ask for.
    devices: Option<Option<DeviceChoice>>,
    watcher: Watcher,
    /// That the world was made from, unless that is still another document's.
    shown: Option<(Arc<str>, Files)>,
}

impl Editor {
    pub fn new(origin: Origin, setup: Setup, time: f64, needs_devices: bool) -> Self {
        let (error, warnings, news, loader, watcher, shown) = Default::default();
        let (document, store, devices) =
            (Document::new(origin), Arc::new(Store::keeping()), needs_devices.then_some(None));
        Self { document, error, warnings, news, setup, time, store, loader, is_stale: true, devices, watcher, shown }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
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

    pub fn has_files(&self) -> bool {
        self.shown.as_ref().is_none_or(|(_, files)| !files.is_empty())
    }

    pub fn switch_devices(&mut self, choice: DeviceChoice) {
        (self.devices, self.is_stale) = (Some(Some(choice)), true);
    }

    /// Call this after each change to the document.
    pub fn refresh(&mut self) {
        self.is_stale = true;
    }

    /// Gives a world that has come in, and whether it is this document's first.
    pub fn poll(&mut self, director: Option<&Director>, patience: Duration) -> Option<(Loaded, bool)> {
        self.news.extend(self.document.keep_draft(false));
        if self.loader.is_none() && self.watcher.has_settled() {
            let has_faults = self.error.is_some() || !self.warnings.is_empty();
            let have_changed = self.shown.as_ref().is_none_or(|(_, files)| store::have_changed(files));
            self.is_stale |= self.document.has_changed_on_disk() || has_faults || have_changed;
        }
        if self.loader.is_none() && std::mem::take(&mut self.is_stale) {
            self.error = self.start(director).err().map(|error| format!("{error:#}")).or(self.error.take());
        }
        let outcome = self.loader.as_ref()?.wait(patience)?;
        let (files, was_faulty) = (self.store.files(), self.error.take().is_some());
        self.loader = None;
        self.watcher.watch(files.keys().cloned().chain(self.document.file()).collect::<Vec<PathBuf>>());
        let mut loaded = outcome.map_err(|error| self.error = Some(format!("{error:#}"))).ok()?;
        let is_first = self.shown.is_none();
        if is_first {
            self.is_stale |= self.document.settle(&loaded.text, &mut self.news);
        }
        if loaded.warnings != self.warnings {
            self.warnings = std::mem::take(&mut loaded.warnings);
            session::warn(&self.warnings);
        }
        self.devices.take_if(|_| loaded.devices.is_some());
        // A file that is none of its own has woken it.
        let is_same =
            self.shown.replace((loaded.text.clone(), files)) == self.shown && !was_faulty && loaded.devices.is_none();
        (!is_same).then_some((loaded, is_first))
    }

    fn start(&mut self, director: Option<&Director>) -> anyhow::Result<()> {
        self.watcher.watch(
            self.document
                .file()
                .into_iter()
                .chain(self.shown.iter().flat_map(|(_, files)| files.keys().cloned()))
                .collect(),
        );
        let (source, own) = (self.document.source(&mut self.news)?, director.filter(|_| self.shown.is_some()));
        self.loader = Some(Loader::start(Job {
            source,
            path: self.document.path.clone(),
            setup: self.setup.clone(),
            store: self.store.clone(),
            time: own.map_or(self.time, |director| director.world.time()),
            heirlooms: own.map(|director| director.world.heirlooms()).unwrap_or_default(),
            committer: director.filter(|_| self.devices.is_none()).map(|director| director.committer().clone()),
            devices: self.devices.take_if(|it| it.is_some()).flatten(),
        })?);
        Ok(())
    }
}
