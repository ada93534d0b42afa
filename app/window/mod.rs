//! The window. This thread reads input, poses the scene and shows pictures; others load scenes and draw them.

mod actions;
mod app;
mod desktop;
mod dialog;
mod director;
mod editor;
mod input;
mod panels;
mod perform;
mod pilot;
mod screen;
mod screenshot;
mod title;
mod views;

pub use screen::show_error;

use crate::flags::Flags;
use crate::stats::StatsFile;
use crate::{console, signals};
use actions::Action;
use anyhow::{Result, bail};
use app::App;
use screen::Screen;
use std::time::{Duration, Instant};
use tandem_output::Guard;

/// Input is read this often, and whenever a picture arrives.
const TICK: Duration = Duration::from_millis(10);
/// The picture has the scene's size if that is known within this time, and else at this one.
const LONGEST_UNSEEN: Duration = Duration::from_millis(1000);
const USUAL_SIZE: [u32; 2] = [1280, 720];

pub fn open(flags: &Flags) -> Result<()> {
    screen::check_display()?;
    // The scene's other files are not known yet, so this is checked again at the end.
    StatsFile::claim(flags.stats.as_deref(), &mut Guard::protecting(&flags.setup.scene))?;
    let mut app = App::new(flags);
    app.take_in_world(LONGEST_UNSEEN)?;
    check_start(&app)?;
    let size = app.viewer.as_ref().map(|viewer| viewer.director.subject().1.size());
    let size =
        flags.setup.size.unwrap_or(app.layout.room_for(size.unwrap_or(USUAL_SIZE), flags.ui_scale.unwrap_or(1.0)));
    let mut screen = Screen::open(&app.title.text(), size, flags.ui_scale)?;
    let quit_key = if flags.no_panels { "Esc" } else { "Ctrl+Q" };
    console::say(&format!(
        "W A S D Q E move, arrows or a drag look, a click selects, H lists all keys, {quit_key} quits"
    ));
    let interrupted = signals::catch()?;
    let outcome = run(&mut app, &mut screen, || interrupted.is_requested());
    drop(screen);
    let stats = app.close();
    outcome?;
    StatsFile::claim(flags.stats.as_deref(), &mut app.editor.guard())?.write(&stats)?;
    app.editor.error.filter(|_| app.viewer.is_none()).map_or(Ok(()), |error| {
        console::say(&format!("error: {error}"));
        // It has been on the screen already.
        std::process::exit(1)
    })
}

/// One who has a terminal is told there that the scene is broken. Others see it in the window, and can open another.
fn check_start(app: &App) -> Result<()> {
    match &app.editor.error {
        Some(error) if app.viewer.is_none() && !console::is_unwatched() => bail!("{error}"),
        _ => Ok(()),
    }
}

fn run(app: &mut App, screen: &mut Screen, is_interrupted: impl Fn() -> bool) -> Result<()> {
    let (mut last_tick, mut has_news) = (Instant::now(), true);
    while screen.is_open() && !is_interrupted() && !app.is_quitting {
        let reading = screen.read();
        let mut requests = panels::Requests::default();
        let mut needs_painting = has_news || screen.is_due() || !reading.events.is_empty();
        if needs_painting {
            screen.lay_out(&reading, |ui| panels::show(ui, app, &mut requests));
        }
        screen.picture_area = requests.picture_area.unwrap_or(screen.picture_area);
        // After the panels' own, so that Ctrl+S saves what has just been typed.
        requests.actions.extend(reading.shortcuts.iter().filter_map(|&(key, modifiers)| Action::of(key, modifiers)));
        has_news = !requests.actions.is_empty();
        let is_steering = app.steer(&reading, &requests, std::mem::replace(&mut last_tick, Instant::now()).elapsed());
        std::mem::take(&mut requests.actions).into_iter().for_each(|action| app.perform(action, screen));
        if requests.is_released {
            app.editor.document.end_gesture();
        }
        has_news |= app.take_in_world(Duration::ZERO)? | app.take_in_news();
        check_start(app)?;

        if app.direct(screen.picture_size()) {
            let has_picture = app.take_in_picture(TICK)?;
            (needs_painting, has_news) =
                (needs_painting || has_picture, has_news || (has_picture && app.layout.has_any()));
        } else if !needs_painting && !has_news {
            if app.is_idle() && !is_steering && screen.is_settled() {
                needs_painting = screen.rest();
                last_tick = Instant::now();
            } else {
                app.pause_timing();
                std::thread::sleep(TICK);
            }
        }
        if let Some(text) = app.title.update() {
            screen.set_title(&text);
            has_news = true;
        }
        if needs_painting {
            app.show_on(screen)?;
        } else {
            screen.take_in_events();
        }
    }
    Ok(())
}
