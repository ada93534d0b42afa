//! The statistics overlay: a frame time graph, stage times and per-device figures.

use crate::actions::Action;
use crate::app::App;
use crate::debug_views::{HEAT_COLORS, MAX_HEAT_STEPS, ViewMode, device_color};
use crate::frame_history::{FrameHistory, HISTORY_FRAMES};
use egui::{Color32, Grid, Rect, Sense, Ui, pos2, vec2};
use std::time::Duration;
use tandem_renderer::{FrameTimes, device_stats};

/// The number of recent frames that the figures are averaged over.
const AVERAGED_FRAMES: usize = 15;
/// A stage of a frame: its name, its colour, and how to read its time.
type Stage = (&'static str, u32, fn(&FrameTimes) -> Duration);
const STAGES: [Stage; 5] = [
    ("commit", 0x88_8888, |times| times.commit),
    ("upload", 0xd6_5db1, |times| times.upload),
    ("G-buffer", 0x00_c9a7, |times| times.gbuffer),
    ("trace", 0x2f_8fff, |times| times.trace),
    ("post", 0xff_9f1c, |times| times.post),
];

fn color(packed: u32) -> Color32 {
    let [_, red, green, blue] = packed.to_be_bytes();
    Color32::from_rgb(red, green, blue)
}

fn swatch(ui: &mut Ui, packed: u32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(rect, 0.0, color(packed));
}

pub fn show(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let Some(viewer) = &app.viewer else { return };
    graph(ui, &app.frame_history, viewer.frame_controller.budget().unwrap_or_default());
    let mut times = FrameTimes::default();
    let mut device_stats = Vec::new();
    let count = app.frame_history.newest_first().len().clamp(1, AVERAGED_FRAMES);
    for (frame_times, frame_stats) in app.frame_history.newest_first().take(AVERAGED_FRAMES) {
        times += *frame_times;
        device_stats::add(&mut device_stats, frame_stats);
    }
    let tiles = device_stats::total_tiles(&device_stats);
    let rays = device_stats::total_rays(&device_stats);
    let rate = |rays: u64| {
        format!("{:.1} Mrays/s", 1e-6 * rays as f64 / (times.trace + times.gbuffer).as_secs_f64().max(1e-9))
    };
    Grid::new("statistics").min_col_width(10.0).spacing(vec2(8.0, 0.0)).show(ui, |ui| {
        let row = |ui: &mut Ui, tint: u32, name: &str, value: String| {
            swatch(ui, tint);
            ui.label(name);
            ui.label(value);
            ui.end_row();
        };
        for (name, tint, time) in STAGES {
            row(ui, tint, name, format!("{:.1} ms", 1e3 * time(&times).as_secs_f64() / count as f64));
        }
        let [width, height] = app.image.size;
        let blank = 0x1b_1b1b;
        row(ui, blank, "picture", format!("{width}×{height}, {} spp", app.image.samples));
        row(ui, blank, "rays", rate(rays));
        if let Some(memory) = memory_stats::memory_stats() {
            row(ui, blank, "memory", format!("{} MiB", memory.physical_mem >> 20));
        }
        for name in &app.known_devices {
            let index = viewer.device_names.iter().position(|active| active == name);
            swatch(ui, index.map_or(blank, device_color));
            if ui.checkbox(&mut index.is_some(), name).changed() {
                actions.push(Action::ToggleDevice(name.clone()));
            }
            let stats = device_stats.iter().find(|device| device.name == *name && index.is_some());
            ui.label(
                stats.map_or(String::new(), |stats| {
                    format!("{}%, {}", 100 * stats.tiles / tiles.max(1), rate(stats.rays))
                }),
            );
            ui.end_row();
        }
    });
    if app.ui_state.view_mode == ViewMode::HeatMap {
        ui.horizontal(|ui| {
            ui.label("0");
            for tint in HEAT_COLORS {
                swatch(ui, tint);
            }
            ui.label(format!("{MAX_HEAT_STEPS} nodes and leaves"));
        });
    }
}

/// Draws a stacked bar of stage times for each frame. The horizontal line marks the frame budget.
fn graph(ui: &mut Ui, history: &FrameHistory, budget: Duration) {
    let (area, _) = ui.allocate_exact_size(vec2(2.0 * HISTORY_FRAMES as f32, 64.0), Sense::hover());
    let painter = ui.painter_at(area);
    painter.rect_filled(area, 0.0, Color32::from_gray(10));
    for (age, (times, _)) in history.newest_first().enumerate() {
        let right = area.right() - 2.0 * age as f32;
        let mut bottom = area.bottom();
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
