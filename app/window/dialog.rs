//! The desktop's own file dialogs, beside which the window stays alive.

use super::actions::Question;
use anyhow::{Result, ensure};
use rfd::FileDialog;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

/// Nobody cancels as soon as this, so there was no dialog.
const TOO_SOON: Duration = Duration::from_millis(250);

pub struct Dialog {
    pub question: Question,
    answer: Receiver<(Option<PathBuf>, Duration)>,
}

impl Dialog {
    /// It starts beside that scene.
    pub fn open(question: Question, scene: &Path) -> Result<Self> {
        let (scene, (sender, answer)) = (std::path::absolute(scene)?, channel());
        let ask = move || {
            let (started, dialog) = (Instant::now(), FileDialog::new().set_directory(scene.parent().unwrap_or(&scene)));
            let openable = Vec::from_iter(tandem_world::model_extensions().chain(["ron"]));
            let file = match question {
                Question::Open => dialog.add_filter("Scenes and models", &openable).pick_file(),
                Question::Sky => dialog.add_filter("Panoramas", &["hdr", "exr", "jpg", "jpeg", "png"]).pick_file(),
                Question::SaveAs => dialog
                    .add_filter("Scenes", &["ron"])
                    .set_file_name(scene.file_name().unwrap_or_default().to_string_lossy())
                    .save_file(),
            };
            drop(sender.send((file, started.elapsed())));
        };
        // There, only the main thread may show one.
        if cfg!(target_os = "macos") {
            ask();
        } else {
            std::thread::Builder::new().name("dialog".into()).spawn(ask)?;
        }
        Ok(Self { question, answer })
    }

    /// Once it is closed: the file, unless it was cancelled.
    pub fn answer(&self) -> Option<Result<Option<PathBuf>>> {
        self.answer.try_recv().ok().map(|(file, time)| {
            ensure!(
                file.is_some() || time > TOO_SOON,
                "this desktop has no file dialog; install xdg-desktop-portal or zenity"
            );
            Ok(file)
        })
    }
}
