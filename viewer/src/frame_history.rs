//! The stage times and device statistics of recent frames.

use std::collections::VecDeque;
use tandem_renderer::{DeviceStats, DisplayImage, FrameTimes};

pub const HISTORY_FRAMES: usize = 120;

#[derive(Default)]
pub struct FrameHistory(VecDeque<(FrameTimes, Vec<DeviceStats>)>);

impl FrameHistory {
    pub fn record(&mut self, image: &DisplayImage) {
        self.0.push_front((image.times, image.device_stats.clone()));
        self.0.truncate(HISTORY_FRAMES);
    }

    pub fn newest_first(&self) -> impl ExactSizeIterator<Item = &(FrameTimes, Vec<DeviceStats>)> {
        self.0.iter()
    }
}
