//! The desktop's own file dialogs, beside which the window stays alive.

use super::actions::DialogKind;
use anyhow::{Result, ensure};
use rfd::FileDialog;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

/// Nobody cancels as soon as this, so there was no dialog.
const MIN_CANCEL_TIME: Duration = Duration::from_millis(250);

pub struct Dialog {
    pub kind: DialogKind,
    receiver: Receiver<(Option<PathBuf>, Duration)>,
}

impl Dialog {
    /// It starts beside that scene.
    pub fn open(kind: DialogKind, scene: &Path) -> Result<Self> {
        let (scene, (sender, receiver)) = (std::path::absolute(scene)?, channel());
        let show = move || {
            let (started, dialog) = (Instant::now(), FileDialog::new().set_directory(scene.parent().unwrap_or(&scene)));
            let extensions = Vec::from_iter(tandem_world::model_extensions().chain(["ron"]));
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
        // There, only the main thread may show one.
        if cfg!(target_os = "macos") {
            show();
        } else {
            std::thread::Builder::new().name("dialog".into()).spawn(show)?;
        }
        Ok(Self { kind, receiver })
    }

    /// Once it is closed: the file, unless it was cancelled.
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
