//! The open scene. Its text is the single source of truth: an edit changes the text, and the world follows. A value that
//! can be changed in place is, and anything else is reloaded, as when a file changes on disk. Both give the same world,
//! so what is saved is always what was shown.

mod document;
mod draft;
mod watcher;

pub use document::{BUILT_IN, Document, DocumentOrigin};

use crate::frame_controller::FrameController;
use crate::loader::{LoadJob, LoadResult, Loader};
use crate::options::Setup;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tandem_formats::asset_cache::{self, FileStamps, Progress};
use tandem_formats::{AssetCache, Diagnostic};
use tandem_output::{Guard, console};
use tandem_renderer::{DeviceChoice, Notify};
use tandem_world::World;
use watcher::Watcher;

/// A message or an error to show to the user.
pub type Message = anyhow::Result<String>;

/// Which devices the next load opens, if any.
enum DeviceRequest {
    Keep,
    /// The devices that the options or the scene ask for.
    FromSettings,
    Chosen(DeviceChoice),
}

pub struct Editor {
    pub document: Document,
    /// Why the current text failed to load, and so is not what is displayed.
    pub error: Option<String>,
    /// The warnings from loading the displayed scene.
    pub warnings: Vec<Diagnostic>,
    pub messages: Vec<Message>,
    /// Is told of servers that connect and disconnect.
    pub server_watcher: Notify,
    setup: Setup,
    /// The scene time for the first load.
    start_time: f64,
    cache: Arc<AssetCache>,
    loader: Option<Loader>,
    needs_reload: bool,
    device_request: DeviceRequest,
    watcher: Watcher,
    /// The revision of the text that the latest load was started with.
    loading_revision: u64,
    /// `None` until this document has loaded.
    displayed: Option<Displayed>,
}

/// What the displayed world corresponds to.
#[derive(PartialEq)]
struct Displayed {
    text_revision: u64,
    files: FileStamps,
}

impl Editor {
    pub fn new(
        origin: DocumentOrigin,
        setup: Setup,
        server_watcher: Notify,
        start_time: f64,
        needs_devices: bool,
    ) -> Self {
        Self {
            document: Document::new(origin, setup.state_folder.clone()),
            error: None,
            warnings: Vec::new(),
            messages: Vec::new(),
            server_watcher,
            setup,
            start_time,
            cache: Arc::new(AssetCache::retaining()),
            loader: None,
            needs_reload: true,
            device_request: if needs_devices { DeviceRequest::FromSettings } else { DeviceRequest::Keep },
            watcher: Watcher::default(),
            loading_revision: 0,
            displayed: None,
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Returns a guard that protects the scene's input files.
    pub fn guard(&self) -> Guard {
        self.setup.guard(&self.cache.input_files())
    }

    /// Calls [`Document::save`]. Of the scene's input files, only the scene file itself may be overwritten.
    pub fn save(&mut self, file: Option<PathBuf>) -> anyhow::Result<PathBuf> {
        let mut inputs = self.cache.input_files();
        // No scene refers to another, so any scenes among the inputs are files that this one has been saved as.
        inputs.retain(|input| !matches!(DocumentOrigin::from_path(input.clone()), DocumentOrigin::Scene(_)));
        self.document.save(file, &self.setup.guard(&inputs))
    }

    /// Takes the starting bookmark, which only the first load has to contain.
    pub fn take_start_bookmark(&mut self) -> Option<String> {
        self.setup.camera.take()
    }

    pub fn is_busy(&self) -> bool {
        !self.is_settled() || self.watcher.has_pending_events() || self.document.is_draft_dirty()
    }

    /// Whether every edit has reached the displayed world, or has ended in an error.
    pub fn is_settled(&self) -> bool {
        self.loader.is_none() && !self.needs_reload && !self.document.text().has_changes()
    }

    pub fn is_loading(&self) -> bool {
        self.loader.is_some()
    }

    /// Returns the progress of a load, once it has taken long enough to be worth showing.
    pub fn progress(&self) -> Option<Progress> {
        self.loader
            .as_ref()
            .filter(|loader| loader.started.elapsed() > Duration::from_millis(400))
            .map(|_| self.cache.progress())
    }

    /// Whether the world's outline matches the text. It does not while the file on disk is broken.
    pub fn is_editable(&self) -> bool {
        self.displayed.is_some() && (self.error.is_none() || self.document.is_edited())
    }

    pub fn switch_devices(&mut self, choice: DeviceChoice, remotes: Vec<String>) {
        self.setup.remotes = remotes;
        self.device_request = DeviceRequest::Chosen(choice);
        self.needs_reload = true;
    }

    pub fn request_reload(&mut self) {
        self.needs_reload = true;
    }

    /// Edits that are made during a load wait for its world.
    pub fn has_edits_to_apply(&self) -> bool {
        self.loader.is_none() && self.document.text().has_changes()
    }

    /// Applies the edits to the displayed world, and requests a reload if any needs one. Returns whether the world may
    /// have changed.
    pub fn apply_edits(&mut self, world: &mut World) -> bool {
        let changes = self.document.take_changes();
        let is_world_current = self.error.is_none() && !self.needs_reload;
        let (Some(displayed), true) = (&mut self.displayed, is_world_current) else {
            self.needs_reload = true;
            return false;
        };
        let text = self.document.text();
        for (applied_count, path) in changes.paths.iter().enumerate() {
            if tandem_formats::apply_edit(world, text, path, &self.cache).is_err() {
                self.needs_reload = true;
                return applied_count > 0;
            }
        }
        displayed.text_revision = text.revision();
        // Only a load can correct the warnings' line numbers.
        self.needs_reload = changes.has_moved_lines && !self.warnings.is_empty();
        true
    }

    /// Starts a reload if one is needed. Returns a newly loaded world, if there is one, and whether it is this
    /// document's first.
    pub fn poll(&mut self, controller: Option<&FrameController>, timeout: Duration) -> Option<(LoadResult, bool)> {
        if let Err(error) = self.document.autosave_draft() {
            self.messages.push(Err(error));
        }
        if self.loader.is_none() {
            self.needs_reload |= self.watcher.take_settled_events() && self.may_have_changed();
            if std::mem::take(&mut self.needs_reload)
                && let Err(error) = self.start_load(controller)
            {
                self.error = Some(format!("{error:#}"));
            }
        }
        let result = self.loader.as_ref()?.wait(timeout)?;
        self.loader = None;
        self.watcher.watch(self.cache.files().into_keys().chain(self.document.file()));
        match result {
            Ok(loaded) => self.accept(loaded),
            Err(error) => {
                self.error = Some(format!("{error:#}"));
                None
            }
        }
    }

    /// Any error or warning counts as a possible change, since a file that was missing may exist by now.
    fn may_have_changed(&self) -> bool {
        let has_problems = self.error.is_some() || !self.warnings.is_empty();
        has_problems
            || self.document.has_changed_on_disk()
            || self.displayed.as_ref().is_none_or(|displayed| asset_cache::have_changed(&displayed.files))
    }

    fn accept(&mut self, mut loaded: LoadResult) -> Option<(LoadResult, bool)> {
        let is_first = self.displayed.is_none();
        let had_error = self.error.take().is_some();
        if is_first {
            self.needs_reload |= self.document.finish_first_load(&loaded.text, &mut self.messages);
        }
        if loaded.warnings != self.warnings {
            self.warnings = std::mem::take(&mut loaded.warnings);
            for warning in &self.warnings {
                console::warn(warning);
            }
        }
        if loaded.devices.is_some() && matches!(self.device_request, DeviceRequest::FromSettings) {
            self.device_request = DeviceRequest::Keep;
        }
        let source = Some(Displayed { text_revision: self.loading_revision, files: self.cache.files() });
        // Otherwise the reload has found nothing new, as when an unrelated file in a watched folder has changed.
        let is_new = source != self.displayed || had_error || loaded.devices.is_some();
        self.displayed = source;
        is_new.then_some((loaded, is_first))
    }

    fn start_load(&mut self, controller: Option<&FrameController>) -> anyhow::Result<()> {
        let files = self.displayed.iter().flat_map(|displayed| displayed.files.keys().cloned());
        self.watcher.watch(files.chain(self.document.file()));
        let source = self.document.source(&mut self.messages);
        // The load includes every edit so far.
        self.document.take_changes();
        self.loading_revision = self.document.text().revision();
        let source = source?;
        let same_scene = if self.displayed.is_some() { controller } else { None };
        let (committer, devices) = match &self.device_request {
            DeviceRequest::Keep => (controller.map(|controller| controller.committer().clone()), None),
            DeviceRequest::FromSettings => (None, None),
            DeviceRequest::Chosen(choice) => (None, Some(choice.clone())),
        };
        // A choice of devices is tried only once. If it fails, the current devices stay in use.
        if devices.is_some() {
            self.device_request = DeviceRequest::Keep;
        }
        self.loader = Some(Loader::start(LoadJob {
            source,
            path: self.document.path.clone(),
            setup: self.setup.clone(),
            server_watcher: self.server_watcher.clone(),
            cache: self.cache.clone(),
            memory_in_use: match (same_scene, controller) {
                (Some(controller), _) => controller.world.unshared_memory(),
                (None, Some(other)) => other.world.memory_budget().used(),
                (None, None) => 0,
            },
            time: same_scene.map_or(self.start_time, |controller| controller.world.time()),
            bvh_cache: same_scene.map(|controller| controller.world.bvh_cache()).unwrap_or_default(),
            committer,
            devices,
        })?);
        Ok(())
    }
}
