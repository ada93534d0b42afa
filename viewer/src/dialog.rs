//! Native file dialogs, run on another thread so that the window stays responsive.

use crate::actions::DialogKind;
use anyhow::{Result, ensure};
use rfd::FileDialog;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

/// Nobody cancels a dialog this quickly, so a faster return means that none was shown.
const MIN_CANCEL_TIME: Duration = Duration::from_millis(250);

pub struct Dialog {
    pub kind: DialogKind,
    receiver: Receiver<(Option<PathBuf>, Duration)>,
}

impl Dialog {
    /// Opens a dialog that starts in the folder of `scene`.
    pub fn open(kind: DialogKind, scene: &Path) -> Result<Self> {
        let scene = std::path::absolute(scene)?;
        let (sender, receiver) = channel();
        let show = move || {
            let started = Instant::now();
            let dialog = FileDialog::new().set_directory(scene.parent().unwrap_or(&scene));
            let extensions = Vec::from_iter(tandem_formats::model_extensions().chain(["ron"]));
            let file = match kind {
                DialogKind::Open => dialog.add_filter("Scenes and models", &extensions).pick_file(),
                DialogKind::Sky => dialog.add_filter("Panoramas", &["hdr", "exr", "jpg", "jpeg", "png"]).pick_file(),
                DialogKind::SaveAs => dialog
                    .add_filter("Scenes", &["ron"])
                    .set_file_name(scene.file_name().unwrap_or_default().to_string_lossy())
                    .save_file(),
            };
            drop(sender.send((file, started.elapsed())));
        };
        // On macOS, only the main thread may show a dialog.
        if cfg!(target_os = "macos") {
            show();
        } else {
            std::thread::Builder::new().name("dialog".into()).spawn(show)?;
        }
        Ok(Self { kind, receiver })
    }

    /// Returns `None` while the dialog is open. After that, the result is the chosen file, or `None` if it was
    /// cancelled.
    pub fn poll(&self) -> Option<Result<Option<PathBuf>>> {
        self.receiver.try_recv().ok().map(|(file, elapsed)| {
            ensure!(
                file.is_some() || elapsed > MIN_CANCEL_TIME,
                "this desktop has no file dialog; install xdg-desktop-portal or zenity"
            );
            Ok(file)
        })
    }
}
