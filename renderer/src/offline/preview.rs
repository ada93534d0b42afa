//! Shows an offline image while it is being rendered.

use super::{ImageState, OfflineSession};

pub trait Previewer: Send + Sync {
    /// Called after each batch of samples.
    fn is_due(&self) -> bool;

    /// `radiance` is the mean so far of some whole rows, with no post-processing. A film on a GPU gives its last backup.
    fn show(&self, first_row: u32, radiance: &[[f32; 3]]);
}

impl OfflineSession {
    pub(super) fn show_preview(&self, state: &ImageState) {
        if let Some(previewer) = &self.previewer
            && previewer.is_due()
        {
            previewer.show(self.bands.traced_rows(state.position.band).start, &self.render.radiance());
        }
    }
}
