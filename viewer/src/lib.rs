//! Internal to tandem: the interactive window and its editor. The main thread reads input, animates the scene and
//! presents frames. Other threads load scenes and render.

mod actions;
mod app;
mod background_render;
mod camera_controller;
mod control_list;
mod debug_views;
mod desktop;
mod dialog;
mod editor;
mod edits;
mod frame_buffer;
mod frame_controller;
mod frame_history;
mod input;
mod loader;
mod new_files;
mod options;
mod outline_tree;
mod panels;
mod perform;
mod picking;
mod previews;
mod projection;
mod recent_files;
mod screen;
mod screenshot;
mod selection;
#[cfg(test)]
mod tests;
mod title;
mod ui_state;
mod viewer;

pub use options::{Options, Setup, Summary};
pub use screen::{check_display, show_error};

use actions::Action;
use anyhow::{Result, bail};
use app::App;
use dialog::Dialog;
use screen::Screen;
use std::time::{Duration, Instant};
use tandem_output::console;
use ui_state::UiOutput;

/// Input is read at this interval, and whenever a frame arrives.
const TICK: Duration = Duration::from_millis(10);
/// The window opens at the scene's image size if the scene loads within this time, and otherwise at `DEFAULT_SIZE`.
const STARTUP_TIMEOUT: Duration = Duration::from_millis(1000);
const DEFAULT_SIZE: [u32; 2] = [1280, 720];

/// Runs the window until it is closed. Call [`check_display`] first.
pub fn open(options: &Options) -> Result<Summary> {
    let mut app = App::new(options);
    app.poll_world(STARTUP_TIMEOUT)?;
    check_startup_error(&app)?;
    let size = app.viewer.as_ref().map(|viewer| viewer.frame_controller.last_request().1.size());
    let size = options
        .setup
        .settings
        .size
        .unwrap_or(app.ui_state.window_size_for(size.unwrap_or(DEFAULT_SIZE), options.ui_scale.unwrap_or(1.0)));
    let mut screen = Screen::open(&app.title.text(), size, options.ui_scale)?;
    app.ui_state.scale = screen.scale;
    let quit_key = if options.has_panels { "Ctrl+Q" } else { "Esc" };
    console::eprint(&format!(
        "W A S D Q E move, arrows or a drag look, a click selects, H lists all keys, {quit_key} quits"
    ));
    let interrupted = (options.catch_signals)()?;
    let result = run(&mut app, &mut screen, || interrupted.is_requested());
    drop(screen);
    let summary = app.close();
    result.map(|()| summary)
}

/// Fails if the first scene is broken and there is a terminal to report that in. Without one, the window shows the
/// error, and the user can open another scene.
fn check_startup_error(app: &App) -> Result<()> {
    match &app.editor.error {
        Some(error) if app.viewer.is_none() && app.options.has_terminal => bail!("{error}"),
        _ => Ok(()),
    }
}

/// The event loop.
fn run(app: &mut App, screen: &mut Screen, is_interrupted: impl Fn() -> bool) -> Result<()> {
    let mut last_tick = Instant::now();
    let mut needs_layout = true;
    while screen.is_open() && !is_interrupted() && !app.is_quitting {
        screen.scale = app.ui_state.scale;
        let input = screen.read_input(app.dialog.as_ref().is_some_and(Dialog::is_in_window));
        let mut ui_output = UiOutput::default();
        let mut needs_painting = needs_layout || screen.is_layout_due() || !input.events.is_empty();
        if needs_painting {
            screen.lay_out(&input, |ui| panels::show(ui, app, &mut ui_output));
        }
        screen.viewport = ui_output.viewport.unwrap_or(screen.viewport);
        app.viewport_size = screen.viewport_size();
        // Shortcuts come after the panels' actions, so that Ctrl+S saves what has just been typed.
        ui_output
            .actions
            .extend(input.shortcuts.iter().filter_map(|&(key, modifiers)| Action::from_key(key, modifiers)));
        needs_layout = !ui_output.actions.is_empty();
        let is_camera_moving =
            app.update_camera(&input, &ui_output, std::mem::replace(&mut last_tick, Instant::now()).elapsed());
        for action in std::mem::take(&mut ui_output.actions) {
            app.request(action);
        }
        needs_layout |= app.perform_queued();
        if ui_output.is_released {
            app.end_gesture();
        }
        needs_layout |= app.poll_world(Duration::ZERO)? | app.poll_background_tasks() | app.apply_edits();
        check_startup_error(app)?;
        let is_catching_up = needs_layout;

        if app.submit_frames() {
            let has_image = app.poll_image(TICK)?;
            needs_painting = needs_painting || has_image;
            needs_layout = needs_layout || (has_image && app.ui_state.shows_live_stats());
        } else if !needs_painting && !needs_layout {
            if app.is_idle() && !is_camera_moving && screen.is_settled() {
                needs_painting = screen.wait_for_event();
                last_tick = Instant::now();
            } else {
                app.pause_timing();
                std::thread::sleep(TICK);
            }
        }
        if let Some(text) = app.title.update() {
            screen.set_title(&text);
            needs_layout = true;
        }
        screen.list_controls(is_catching_up || !app.is_settled())?;
        if needs_painting {
            app.present(screen)?;
        } else {
            screen.pump_events();
        }
    }
    Ok(())
}
