use crate::window::actions::Action;
use crate::window::app::App;
use crate::window::views::{HEAT_COLORS, HOTTEST, Sight, device_color};
use egui::{Color32, Grid, Rect, Sense, Ui, pos2, vec2};
use std::collections::VecDeque;
use std::time::Duration;
use tandem_renderer::{Picture, Tally, Times};

const FRAMES: usize = 120;
/// The frames that the figures are means of.
const RECENT: usize = 15;
/// Its name, its colour and its time.
type Stage = (&'static str, u32, fn(&Times) -> Duration);
const STAGES: [Stage; 5] = [
    ("commit", 0x88_8888, |times| times.commit),
    ("upload", 0xd6_5db1, |times| times.upload),
    ("surfaces", 0x00_c9a7, |times| times.surfaces),
    ("trace", 0x2f_8fff, |times| times.trace),
    ("develop", 0xff_9f1c, |times| times.develop),
];

/// The last frames, newest first.
#[derive(Default)]
pub struct History(VecDeque<(Times, Vec<Tally>)>);

impl History {
    pub fn record(&mut self, picture: &Picture) {
        self.0.push_front((picture.times, picture.tallies.clone()));
        self.0.truncate(FRAMES);
    }
}

fn color(packed: u32) -> Color32 {
    let [_, red, green, blue] = packed.to_be_bytes();
    Color32::from_rgb(red, green, blue)
}

fn swatch(ui: &mut Ui, packed: u32) {
    let (place, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(place, 0.0, color(packed));
}

pub fn show(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let Some(viewer) = &app.viewer else { return };
    graph(ui, &app.history, viewer.director.budget().unwrap_or_default());
    let (mut times, mut tallies, count) = (Times::default(), Vec::new(), app.history.0.len().clamp(1, RECENT));
    for (own, work) in app.history.0.iter().take(RECENT) {
        times += *own;
        Tally::add(&mut tallies, work);
    }
    let (tiles, rays) = Tally::total(&tallies);
    let rate = |rays: u64| {
        format!("{:.1} Mrays/s", 1e-6 * rays as f64 / (times.trace + times.surfaces).as_secs_f64().max(1e-9))
    };
    Grid::new("figures").min_col_width(10.0).spacing(vec2(8.0, 0.0)).show(ui, |ui| {
        let row = |ui: &mut Ui, tint: u32, name: &str, value: String| {
            swatch(ui, tint);
            ui.label(name);
            ui.label(value);
            ui.end_row();
        };
        STAGES.iter().for_each(|(name, tint, time)| {
            row(ui, *tint, name, format!("{:.1} ms", 1e3 * time(&times).as_secs_f64() / count as f64))
        });
        let ([width, height], blank) = (app.picture.size, 0x1b_1b1b);
        row(ui, blank, "picture", format!("{width}×{height}, {} spp", app.picture.samples));
        row(ui, blank, "rays", rate(rays));
        memory_stats::memory_stats()
            .iter()
            .for_each(|memory| row(ui, blank, "memory", format!("{} MiB", memory.physical_mem >> 20)));
        for name in &app.known_devices {
            let number = viewer.devices.iter().position(|own| own == name);
            swatch(ui, number.map_or(blank, device_color));
            actions
                .extend(ui.checkbox(&mut number.is_some(), name).changed().then(|| Action::ToggleDevice(name.clone())));
            let own = tallies.iter().find(|tally| tally.name == *name && number.is_some());
            ui.label(
                own.map_or(String::new(), |own| format!("{}%, {}", 100 * own.tiles / tiles.max(1), rate(own.rays))),
            );
            ui.end_row();
        }
    });
    if app.layout.sight == Sight::Heat {
        ui.horizontal(|ui| {
            ui.label("0");
            HEAT_COLORS.into_iter().for_each(|tint| swatch(ui, tint));
            ui.label(format!("{HOTTEST} nodes and leaves"));
        });
    }
}

/// Each frame's stages on top of each other. The line across it is the budget.
fn graph(ui: &mut Ui, history: &History, budget: Duration) {
    let (area, _) = ui.allocate_exact_size(vec2(2.0 * FRAMES as f32, 64.0), Sense::hover());
    let painter = ui.painter_at(area);
    painter.rect_filled(area, 0.0, Color32::from_gray(10));
    for (age, (times, _)) in history.0.iter().enumerate() {
        let (right, mut bottom) = (area.right() - 2.0 * age as f32, area.bottom());
        for (_, tint, time) in STAGES {
            let top = bottom - (0.5 * area.height() * time(times).div_duration_f32(budget)).round();
            painter.rect_filled(Rect::from_min_max(pos2(right - 2.0, top), pos2(right, bottom)), 0.0, color(tint));
            bottom = top;
        }
    }
    painter.hline(area.x_range(), area.center().y, (1.0, Color32::WHITE));
    painter.text(
        area.left_top(),
        egui::Align2::LEFT_TOP,
        format!("budget {:.0} ms", 1e3 * budget.as_secs_f32()),
        egui::FontId::proportional(11.0),
        Color32::WHITE,
    );
}
