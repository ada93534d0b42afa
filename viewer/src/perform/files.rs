//! The actions that open, save and render files, and that choose the devices.

use super::ActionResult;
use crate::actions::{Action, Command};
use crate::app::App;
use crate::background_render::{BackgroundRender, Limit, RenderRequest, RenderSource};
use crate::dialog::{Choice, Dialog, DialogKind};
use crate::editor::{DocumentOrigin, Editor};
use crate::edits::TextureChoice;
use crate::options::{Options, Setup};
use anyhow::{Context, Result, anyhow, ensure};
use std::path::PathBuf;
use tandem_output::resolve;
use tandem_renderer::DeviceChoice;

/// The size of a snapshot, as a multiple of the viewport's.
const SNAPSHOT_SCALE: u32 = 3;
const SNAPSHOT_SAMPLES: u32 = 128;

/// Splits device names into a choice of local devices and the addresses of remote ones.
fn device_choice(names: &[String], options: &Options) -> Result<(DeviceChoice, Vec<String>)> {
    let (remote, local): (Vec<_>, Vec<_>) =
        names.iter().cloned().partition(|name| options.setup.remotes.contains(name));
    let local = if local.is_empty() && !remote.is_empty() { "none".into() } else { local.join(",") };
    Ok((local.parse().ok().context("one device has to stay on")?, remote))
}

impl App<'_> {
    /// Writes the draft before the document is closed. If that fails, the first attempt is an error and the second goes
    /// ahead.
    fn prepare_to_close(&mut self) -> Result<()> {
        let result = self.editor.document.flush_draft();
        if std::mem::replace(&mut self.has_warned_of_lost_edits, result.is_err()) {
            return Ok(());
        }
        result.map_err(|error| anyhow!("{error:#}; save them, or do this again to go on"))
    }

    pub(super) fn quit(&mut self) -> Result<()> {
        self.prepare_to_close()?;
        self.is_quitting = true;
        Ok(())
    }

    pub(super) fn open(&mut self, origin: DocumentOrigin) -> Result<()> {
        // Opening it again would bring its unsaved edits back.
        if let (DocumentOrigin::New, DocumentOrigin::New) = (&origin, self.editor.document.origin()) {
            self.queue.push_back(Action::Revert);
            return Ok(());
        }
        self.prepare_to_close()?;
        let setup = Setup { camera: None, ..self.editor.setup().clone() };
        let editor = Editor::new(origin, setup, self.editor.server_watcher.clone(), 0.0, self.viewer.is_none());
        if self.viewer.is_some() {
            self.pending_editor = Some(editor);
        } else {
            self.editor = editor;
        }
        Ok(())
    }

    pub(super) fn save(&mut self, file: Option<PathBuf>) -> ActionResult {
        ensure!(self.editor.is_editable() && self.editor.error.is_none(), "a scene that does not load is not saved");
        let file = self.editor.save(file)?;
        self.editor.request_reload();
        self.recent_files.add(&file);
        Ok(Some(format!("saved {}", resolve(&file).display())))
    }

    /// The file in the render dialog. A relative name is in the scene's folder.
    pub fn render_file(&self) -> PathBuf {
        let scene = &self.editor.document.path;
        match self.ui_state.render_form.file.trim() {
            "" => scene.with_extension("png"),
            name => scene.with_file_name("").join(name),
        }
    }

    pub(super) fn show_dialog(&mut self, kind: DialogKind) -> Result<()> {
        let start =
            if let DialogKind::RenderFile = kind { self.render_file() } else { self.editor.document.path.clone() };
        if self.dialog.is_none() {
            self.dialog = Some(Dialog::open(kind, &start)?);
        }
        Ok(())
    }

    pub(super) fn on_file_chosen(
        &mut self,
        kind: DialogKind,
        Choice { mut file, mut may_replace }: Choice,
    ) -> ActionResult {
        let command = match kind {
            DialogKind::Open => return self.open(DocumentOrigin::from_path(file)).map(|()| None),
            DialogKind::SaveAs => {
                if !matches!(DocumentOrigin::from_path(file.clone()), DocumentOrigin::Scene(_)) {
                    file.add_extension("ron");
                    may_replace = false;
                }
                let is_own = self.editor.document.file().is_some_and(|own| resolve(&own) == resolve(&file));
                ensure!(may_replace || is_own || !file.exists(), "{} is there already", file.display());
                return self.save(Some(file));
            }
            DialogKind::RenderFile => {
                self.ui_state.render_form.file = self.editor.document.name_for(&file)?;
                return Ok(None);
            }
            DialogKind::Import => Command::Import(file),
            DialogKind::Sky => Command::SetSky(file),
            DialogKind::Texture(slot) => {
                Command::SetTexture(slot, TextureChoice::File(self.editor.document.name_for(&file)?))
            }
        };
        self.queue.push_front(command.into());
        Ok(None)
    }

    pub(super) fn start_snapshot(&mut self) -> Result<()> {
        let Some(viewer) = &self.viewer else { return Ok(()) };
        let settings = self.editor.setup().settings.over_scene(&viewer.frame_controller.world.settings);
        self.start_render(RenderRequest {
            size: self.viewport_size.map(|side| side * SNAPSHOT_SCALE),
            limit: Limit::Samples(SNAPSHOT_SAMPLES),
            denoise: settings.denoise.unwrap_or(true),
            layers: Vec::new(),
            frame_count: None,
            file: None,
            may_replace: false,
        })
    }

    pub(super) fn start_render(&mut self, request: RenderRequest) -> Result<()> {
        ensure!(self.background_render.is_none(), "a render is running already");
        let viewer = self.viewer.as_ref().context("there is no scene to render")?;
        let world = &viewer.frame_controller.world;
        // The scene's own camera may move, and it is what a script would render.
        let follows_scene = request.file.is_some() && viewer.camera_controller.view(world).is_none();
        let source = RenderSource {
            text: self.editor.document.text().as_str().into(),
            path: self.editor.document.path.clone(),
            setup: self.editor.setup().clone(),
            devices: device_choice(&viewer.device_names, self.options)?.0,
            view: (!follows_scene).then(|| viewer.view()),
            time: world.time(),
            memory_in_use: world.memory_budget().used(),
            guard: self.editor.guard(),
        };
        self.background_render = Some(BackgroundRender::start(request, source)?);
        Ok(())
    }

    pub(super) fn toggle_device(&mut self, name: &str) -> Result<()> {
        let Some(viewer) = &self.viewer else { return Ok(()) };
        let is_enabled = |known: &&String| viewer.device_names.contains(known) != (**known == name);
        let enabled = Vec::from_iter(self.known_devices.iter().filter(is_enabled).cloned());
        let (local, remote) = device_choice(&enabled, self.options)?;
        self.editor.switch_devices(local, remote);
        Ok(())
    }
}
