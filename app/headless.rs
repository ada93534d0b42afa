//! Rendering to a file.

use crate::console;
use crate::flags::Flags;
use crate::output::{self, PictureFile};
use crate::session::{Session, describe_work};
use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

const DEFAULT_SPP: u32 = 64;
const BAR_STEPS: u64 = 10_000;

pub fn render(flags: &Flags, picture: &PictureFile) -> Result<()> {
    let path = picture.path();
    ensure!(
        flags.stats.as_deref().map(output::resolve) != Some(output::resolve(path)),
        "{}: --screenshot and --stats name the same file",
        path.display()
    );
    output::check_writable(path)?;
    let (mut session, _) = Session::start(flags, DEFAULT_SPP)?;

    let stop = console::catch_ctrl_c()?;
    let bar = ProgressBar::new(BAR_STEPS)
        .with_style(ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}, {eta} left")?);
    bar.set_message("0 spp");
    bar.enable_steady_tick(Duration::from_millis(250));
    let summary = |session: &Session| {
        format!(
            "{} spp, {}",
            session.renderer.samples(),
            describe_work(session.renderer.tallies(), session.render_time())
        )
    };
    while let samples @ 1.. = session.next_frame(session.renderer.next_block())
        && session.draw(samples, &stop)?
        && !stop.is_requested()
    {
        bar.set_position((session.progress() * BAR_STEPS as f64) as u64);
        bar.set_message(summary(&session));
    }
    bar.finish_and_clear();

    let frame = session.renderer.frame();
    picture.save(session.renderer.film(), [frame.width, frame.height])?;
    session.write_stats()?;
    let outcome = if stop.is_requested() { "interrupted; saved" } else { "saved" };
    console::say(&format!(
        "{outcome} {} after {:.1} s: {}",
        path.display(),
        session.render_time().as_secs_f64(),
        summary(&session)
    ));
    Ok(())
}
