//! Passes each denoised image's history on to the next image of its sequence. Another thread may still be denoising
//! one when the next has been traced.

use crate::post::ImageHistory;
use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender};
use tandem_kernels::frame::Frame;

/// For each band: the number of the latest image, and where its history will arrive.
#[derive(Default)]
pub(super) struct Histories(HashMap<u32, (u32, Receiver<ImageHistory>)>);

/// One band's connections to the images before and after it.
pub(super) struct HistoryLink {
    from_previous: Option<Receiver<ImageHistory>>,
    received: Option<ImageHistory>,
    to_next: Sender<ImageHistory>,
}

impl Histories {
    /// `None` if the image has no neighbour on either side.
    pub fn link(&mut self, band: u32, number: u32, has_next: bool) -> Option<HistoryLink> {
        let previous = self.0.remove(&band).filter(|(previous, _)| previous + 1 == number);
        let (to_next, receiver) = mpsc::channel();
        if has_next {
            self.0.insert(band, (number, receiver));
        } else if previous.is_none() {
            return None;
        }
        Some(HistoryLink { from_previous: previous.map(|(_, receiver)| receiver), received: None, to_next })
    }
}

impl HistoryLink {
    /// Waits until the previous image has been post-processed, or dropped.
    pub fn receive(&mut self, frame: &Frame) {
        if self.received.is_none() {
            let previous = self.from_previous.take().and_then(|receiver| receiver.recv().ok());
            self.received = Some(previous.unwrap_or_else(|| ImageHistory::empty(frame)));
        }
    }

    pub fn received(&self) -> Option<&ImageHistory> {
        self.received.as_ref()
    }

    pub fn send(self, history: ImageHistory) {
        // There may be no next image.
        let _ = self.to_next.send(history);
    }
}
