//! Keeps an offline image's film on a GPU, so that the card does not wait while the host adds up each batch.

use super::OfflineRender;
use crate::error::Error;
use std::time::{Duration, Instant};

/// The film is copied to the host this often, in case the GPU is lost.
pub const BACKUP_INTERVAL: Duration = Duration::from_secs(5);

/// Whether the film may be on a GPU.
#[derive(Clone, Copy, PartialEq)]
pub enum DeviceFilmUse {
    Never,
    /// Once that has rendered something, so that its kernels are compiled and the scene is in its memory.
    IfThereIsRoom,
    Always,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FilmFate {
    Kept,
    /// With its GPU. The image has gone back to its last backup.
    Lost,
}

impl OfflineRender {
    /// Lets later batches go to a film on the first GPU. Every batch must then cover the whole image from sample 0 on,
    /// and [`Self::leave_device`] must come before anything that reads the film.
    pub fn allow_device_film(&mut self) {
        if self.device_film_use == DeviceFilmUse::Never && !self.compositing.has_passes() {
            self.device_film_use = DeviceFilmUse::IfThereIsRoom;
        }
    }

    /// Moves the film to the GPU if it is ready, or else makes a backup if that is due.
    pub(super) fn before_batch(&mut self) -> Result<(), Error> {
        if self.pipeline.is_on_device() {
            if self.last_backup.elapsed() >= self.backup_interval {
                self.pipeline.back_up_with_moments(&self.post_settings, self.image.samples)?;
                self.last_backup = Instant::now();
            }
            return Ok(());
        }
        if self.device_film_use == DeviceFilmUse::IfThereIsRoom
            && let Some(free) = self.pipeline.scheduler.memory_for_film()
        {
            let needed = self.image.frame.pixel_count() * Self::bytes_per_pixel(&self.post_settings, self.outputs.aovs);
            self.device_film_use = if 2 * needed <= free { DeviceFilmUse::Always } else { DeviceFilmUse::Never };
        }
        if self.device_film_use == DeviceFilmUse::Always {
            self.pipeline.move_film_to_device(&self.image.frame, &self.post_settings, self.image.samples)?;
            self.last_backup = Instant::now();
        }
        Ok(())
    }

    /// If the GPU that had the film is lost, goes back to the last backup. Returns whether it did.
    pub(super) fn recover(&mut self) -> bool {
        if !self.pipeline.is_film_lost() {
            return false;
        }
        // The next GPU may have less memory.
        self.device_film_use = DeviceFilmUse::IfThereIsRoom;
        self.image.samples = self.pipeline.move_film_to_host().unwrap_or(0);
        true
    }

    /// Finishes with the GPU's film: the GPU post-processes it, or else it is copied to the host. An error means that the
    /// last device was lost, and the film with it.
    pub fn leave_device(&mut self, needs_host: bool) -> Result<FilmFate, Error> {
        if !self.pipeline.is_on_device() {
            return Ok(FilmFate::Kept);
        }
        // Only the host can say what auto-exposure has metered.
        let needs_host = needs_host || (self.compositing.tone_maps_later && self.post_settings.auto_exposure);
        let result = if self.post_settings.needs_passes() && !needs_host {
            self.try_post_process(None).map(|output| self.image.output = output)
        } else {
            self.pipeline.back_up_with_moments(&self.post_settings, self.image.samples)
        };
        let fate = if self.recover() { FilmFate::Lost } else { FilmFate::Kept };
        self.pipeline.move_film_to_host();
        result.map(|()| fate)
    }
}
