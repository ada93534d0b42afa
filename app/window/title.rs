//! The window's title, which says what the panels would if they are hidden.

use crate::session::describe_work;
use std::time::{Duration, Instant};
use tandem_renderer::{Picture, Tally};

/// Figures are means over at least this long, so that they can be read.
const INTERVAL: Duration = Duration::from_millis(400);
const ANNOUNCEMENT: Duration = Duration::from_secs(6);

pub struct Title {
    pub name: String,
    figures: Option<String>,
    announcement: Option<Announcement>,
    shown: String,
    /// Since the figures were last worked out.
    since: Instant,
    frames: u32,
    busy: Duration,
    tallies: Vec<Tally>,
    /// Of the newest picture.
    quality: String,
    is_finished: bool,
}

pub struct Announcement {
    pub text: String,
    pub is_error: bool,
    since: Instant,
}

impl Title {
    pub fn new() -> Self {
        Self {
            name: "tandem".into(),
            figures: None,
            announcement: None,
            shown: String::new(),
            since: Instant::now(),
            frames: 0,
            busy: Duration::ZERO,
            tallies: Vec::new(),
            quality: String::new(),
            is_finished: false,
        }
    }

    pub fn count(&mut self, picture: &Picture) {
        if picture.tallies.iter().all(|tally| tally.tiles == 0) {
            return;
        }
        (self.frames, self.busy) = (self.frames + 1, self.busy + picture.times.busy());
        Tally::add(&mut self.tallies, &picture.tallies);
        let [width, height] = picture.size;
        let size = if picture.size == picture.full_size { String::new() } else { format!(" at {width}x{height}") };
        (self.quality, self.is_finished) = (format!("{} spp{size}", picture.samples), picture.is_finished);
    }

    pub fn announce(&mut self, text: String, is_error: bool) {
        self.announcement = Some(Announcement { text, is_error, since: Instant::now() });
    }

    pub fn announcement(&self) -> Option<&Announcement> {
        self.announcement.as_ref()
    }

    pub fn figures(&self) -> &str {
        self.figures.as_deref().unwrap_or_default()
    }

    /// The text, if it has changed.
    pub fn update(&mut self) -> Option<String> {
        if self.frames > 0 && (self.figures.is_none() || self.is_finished || self.since.elapsed() > INTERVAL) {
            let (rate, work) =
                (f64::from(self.frames) / self.busy.as_secs_f64(), describe_work(&self.tallies, self.busy));
            self.figures = Some(format!("{rate:.1} frames/s, {}, {work}", self.quality));
            (self.since, self.frames, self.busy, self.tallies) = (Instant::now(), 0, Duration::ZERO, Vec::new());
        }
        self.announcement.take_if(|news| news.since.elapsed() > ANNOUNCEMENT);
        let text = self.text();
        (text != self.shown).then(|| {
            self.shown.clone_from(&text);
            text
        })
    }

    pub fn text(&self) -> String {
        let parts = [Some(&self.name), self.figures.as_ref(), self.announcement.as_ref().map(|news| &news.text)];
        parts.into_iter().flatten().cloned().collect::<Vec<_>>().join(" | ")
    }
}
