//! The window's title, which carries the statistics and messages even when the panels are hidden.

use std::time::{Duration, Instant};
use tandem_renderer::device_stats::{self, describe_throughput};
use tandem_renderer::{DeviceStats, DisplayImage};

/// Statistics are averaged over at least this long, so that they stay readable.
const AVERAGING_INTERVAL: Duration = Duration::from_millis(400);
const ANNOUNCEMENT_DURATION: Duration = Duration::from_secs(6);

pub struct Title {
    pub name: String,
    stats_text: Option<String>,
    announcement: Option<Announcement>,
    last_text: String,
    /// When the statistics were last updated. The next three fields are totals since then.
    interval_start: Instant,
    frame_count: u32,
    busy_time: Duration,
    device_stats: Vec<DeviceStats>,
    /// The newest frame's samples per pixel, and its size if that was reduced.
    quality: String,
    is_finished: bool,
}

pub struct Announcement {
    pub text: String,
    pub is_error: bool,
    posted_at: Instant,
}

impl Title {
    pub fn new() -> Self {
        Self {
            name: "tandem".into(),
            stats_text: None,
            announcement: None,
            last_text: String::new(),
            interval_start: Instant::now(),
            frame_count: 0,
            busy_time: Duration::ZERO,
            device_stats: Vec::new(),
            quality: String::new(),
            is_finished: false,
        }
    }

    pub fn record(&mut self, image: &DisplayImage) {
        if image.device_stats.iter().all(|device| device.tiles == 0) {
            return;
        }
        self.frame_count += 1;
        self.busy_time += image.times.serial_time();
        device_stats::add(&mut self.device_stats, &image.device_stats);
        let [width, height] = image.size;
        let size = if image.size == image.full_size { String::new() } else { format!(" at {width}x{height}") };
        self.quality = format!("{} spp{size}", image.samples);
        self.is_finished = image.is_finished;
    }

    pub fn announce(&mut self, text: String, is_error: bool) {
        self.announcement = Some(Announcement { text, is_error, posted_at: Instant::now() });
    }

    pub fn announcement(&self) -> Option<&Announcement> {
        self.announcement.as_ref()
    }

    pub fn stats_text(&self) -> &str {
        self.stats_text.as_deref().unwrap_or_default()
    }

    /// Returns the title's text, if it has changed.
    pub fn update(&mut self) -> Option<String> {
        if self.frame_count > 0
            && (self.stats_text.is_none() || self.is_finished || self.interval_start.elapsed() > AVERAGING_INTERVAL)
        {
            let rate = f64::from(self.frame_count) / self.busy_time.as_secs_f64();
            let throughput = describe_throughput(&self.device_stats, self.busy_time);
            self.stats_text = Some(format!("{rate:.1} frames/s, {}, {throughput}", self.quality));
            self.interval_start = Instant::now();
            self.frame_count = 0;
            self.busy_time = Duration::ZERO;
            self.device_stats = Vec::new();
        }
        self.announcement.take_if(|announcement| announcement.posted_at.elapsed() > ANNOUNCEMENT_DURATION);
        let text = self.text();
        if text == self.last_text {
            return None;
        }
        self.last_text.clone_from(&text);
        Some(text)
    }

    pub fn text(&self) -> String {
        let parts = [
            Some(&self.name),
            self.stats_text.as_ref(),
            self.announcement.as_ref().map(|announcement| &announcement.text),
        ];
        parts.into_iter().flatten().cloned().collect::<Vec<_>>().join(" | ")
    }
}
