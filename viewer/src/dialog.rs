//! File dialogs. The desktop's runs on another thread, so that the window stays responsive. If the desktop has none, one
//! is drawn in the window.

use anyhow::Result;
use egui::{Align2, Context};
use egui_file::State;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};
use tandem_world::description::material::Slot;

/// Nobody cancels a dialog this quickly, so a faster return means that none was shown.
const MIN_CANCEL_TIME: Duration = Duration::from_millis(400);
const IMAGES: [&str; 13] =
    ["png", "jpg", "jpeg", "webp", "tif", "tiff", "tga", "bmp", "gif", "dds", "ktx2", "hdr", "exr"];

#[derive(Clone, Copy)]
pub enum DialogKind {
    Open,
    SaveAs,
    Import,
    Sky,
    /// For this input of the selected material.
    Texture(Slot),
    RenderFile,
}

impl DialogKind {
    fn is_for_saving(self) -> bool {
        matches!(self, Self::SaveAs | Self::RenderFile)
    }

    /// What is chosen, and its extensions.
    fn filter(self) -> (&'static str, Vec<&'static str>) {
        match self {
            Self::Open => ("Scenes and models", tandem_formats::model_extensions().chain(["ron"]).collect()),
            Self::SaveAs => ("Scenes", vec!["ron"]),
            Self::Import => ("Models", tandem_formats::model_extensions().collect()),
            Self::Sky => ("Panoramas", IMAGES.into()),
            Self::Texture(slot) if slot.input.is_volumetric() => ("OpenVDB grids", vec!["vdb"]),
            Self::Texture(_) => ("Images", IMAGES.into()),
            Self::RenderFile => ("Pictures and videos", vec!["png", "jpg", "tif", "tga", "exr", "mp4", "webm", "gif"]),
        }
    }
}

pub struct Dialog {
    pub kind: DialogKind,
    /// The file that it starts at.
    start: PathBuf,
    backend: Backend,
}

enum Backend {
    Desktop(Receiver<(Option<PathBuf>, Duration)>),
    InWindow(Box<egui_file::FileDialog>),
}

#[derive(Clone)]
pub struct Choice {
    pub file: PathBuf,
    /// Whether the user has been asked before choosing to replace a file.
    pub may_replace: bool,
}

impl Dialog {
    /// Opens a dialog in the folder of `start`. One for saving also suggests its name.
    pub fn open(kind: DialogKind, start: &Path) -> Result<Self> {
        let start = std::path::absolute(start)?;
        let (sender, receiver) = channel();
        let (description, extensions) = kind.filter();
        let dialog =
            rfd::FileDialog::new().set_directory(start.parent().unwrap_or(&start)).add_filter(description, &extensions);
        let name = start.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let show = move || {
            let started = Instant::now();
            let file = if kind.is_for_saving() { dialog.set_file_name(name).save_file() } else { dialog.pick_file() };
            drop(sender.send((file, started.elapsed())));
        };
        // On macOS, only the main thread may show a dialog.
        if cfg!(target_os = "macos") {
            show();
        } else {
            std::thread::Builder::new().name("dialog".into()).spawn(show)?;
        }
        Ok(Self { kind, start, backend: Backend::Desktop(receiver) })
    }

    fn in_window(&self) -> egui_file::FileDialog {
        let (description, extensions) = self.kind.filter();
        let is_listed = move |path: &Path| {
            extensions.iter().any(|known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)))
        };
        let dialog = if self.kind.is_for_saving() {
            egui_file::FileDialog::save_file()
                .default_filename(self.start.file_name().unwrap_or_default().to_string_lossy())
        } else {
            egui_file::FileDialog::open_file().show_new_folder(false)
        };
        let mut dialog = dialog
            .initial_path(self.start.parent().unwrap_or(&self.start))
            .title(description)
            .show_files_filter(Box::new(is_listed))
            .show_rename(false)
            .anchor(Align2::CENTER_CENTER, [0.0; 2])
            .default_size([480.0, 320.0]);
        dialog.open();
        dialog
    }

    pub fn is_in_window(&self) -> bool {
        matches!(self.backend, Backend::InWindow(_))
    }

    pub fn show(&mut self, context: &Context) {
        if let Backend::InWindow(dialog) = &mut self.backend
            && dialog.visible()
        {
            dialog.show(context);
        }
    }

    /// Returns `None` while the dialog is open. After that, the result is the choice, or `None` if it was cancelled.
    pub fn poll(&mut self) -> Option<Option<Choice>> {
        match &self.backend {
            Backend::Desktop(receiver) => match receiver.try_recv().ok()? {
                (None, elapsed) if elapsed < MIN_CANCEL_TIME => {
                    self.backend = Backend::InWindow(self.in_window().into());
                    None
                }
                (file, _) => Some(file.map(|file| Choice { file, may_replace: true })),
            },
            Backend::InWindow(dialog) => match dialog.state() {
                State::Open => None,
                State::Selected => Some(dialog.path().map(|file| Choice { file: file.into(), may_replace: false })),
                State::Closed | State::Cancelled => Some(None),
            },
        }
    }
}
