//! The window's title, which is its only text.

use super::painter::Picture;
use crate::session::describe_work;
use std::time::{Duration, Instant};
use tandem_renderer::Tally;

/// Figures are means over at least this long, so that they can be read.
const INTERVAL: Duration = Duration::from_millis(400);
const ANNOUNCEMENT: Duration = Duration::from_secs(4);

pub struct Title {
    name: String,
    figures: Option<String>,
    announcement: Option<(String, Instant)>,
    shown: String,
    /// Since the figures were last worked out.
    since: Instant,
    frames: u32,
    busy: Duration,
    earlier_tallies: Vec<Tally>,
    /// Of the newest picture.
    tallies: Vec<Tally>,
    samples: u32,
}

impl Title {
    pub fn new(scene: Option<&str>) -> Self {
        Self {
            name: scene.map_or("tandem".into(), |scene| format!("tandem - {scene}")),
            figures: None,
            announcement: None,
            shown: String::new(),
            since: Instant::now(),
            frames: 0,
            busy: Duration::ZERO,
            earlier_tallies: Vec::new(),
            tallies: Vec::new(),
            samples: 0,
        }
    }

    pub fn count(&mut self, picture: &Picture) {
        (self.frames, self.busy) = (self.frames + 1, self.busy + picture.time);
        (self.tallies, self.samples) = (picture.tallies.clone(), picture.samples);
    }

    pub fn announce(&mut self, news: String) {
        self.announcement = Some((news, Instant::now()));
    }

    /// The text, if it has changed.
    pub fn update(&mut self) -> Option<String> {
        if self.frames > 0 && (self.figures.is_none() || self.since.elapsed() > INTERVAL) {
            let mut recent = self.tallies.clone();
            for (tally, earlier) in recent.iter_mut().zip(&self.earlier_tallies) {
                (tally.tiles, tally.rays) = (tally.tiles - earlier.tiles, tally.rays - earlier.rays);
            }
            let rate = f64::from(self.frames) / self.busy.as_secs_f64();
            self.figures =
                Some(format!("{rate:.1} frames/s, {} spp, {}", self.samples, describe_work(&recent, self.busy)));
            (self.since, self.frames, self.busy, self.earlier_tallies) =
                (Instant::now(), 0, Duration::ZERO, self.tallies.clone());
        }
        self.announcement.take_if(|(_, since)| since.elapsed() > ANNOUNCEMENT);
        let text = self.text();
        (text != self.shown).then(|| {
            self.shown.clone_from(&text);
            text
        })
    }

    pub fn text(&self) -> String {
        let parts = [Some(&self.name), self.figures.as_ref(), self.announcement.as_ref().map(|(news, _)| news)];
        parts.into_iter().flatten().cloned().collect::<Vec<_>>().join(" | ")
    }
}
