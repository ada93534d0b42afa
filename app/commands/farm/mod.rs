//! `tandem farm`: renders on a Slurm cluster. It keeps no state of its own: the files on disk say what is done, and
//! Slurm's queue says what is in progress.

mod plan;
mod script;
mod slurm;

use crate::console;
use crate::flags::Farm;
use crate::signals::{self, Interrupted};
use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use plan::{Plan, Step};
use slurm::QueuedTask;
use std::time::{Duration, Instant};

/// How often the output files are checked.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const POLLS_PER_QUEUE_CHECK: u32 = 10;
/// NFS can keep reporting a new file as missing for up to a minute.
const FILE_SYSTEM_DELAY: Duration = Duration::from_secs(75);

pub fn run(flags: &Farm) -> Result<()> {
    slurm::check_arguments(&flags.sbatch)?;
    slurm::check_arguments(&flags.merge_sbatch)?;
    let plan = Plan::new(flags)?;
    plan.refresh_listings();
    if plan.missing(Step::Merge).is_empty() {
        console::eprint(&format!("nothing is left to do; to render it again, delete {}", plan.folder.display()));
        return Ok(());
    }
    if flags.dry_run {
        let scripts = plan.steps().iter().flat_map(|&step| script::array_scripts(&plan, step, &plan.missing(step)));
        for script in scripts {
            console::print(&String::from_utf8_lossy(&script?))?;
        }
        return Ok(());
    }
    submit(&plan)?;
    if flags.no_wait { Ok(()) } else { watch(&plan) }
}

/// Submits the render tasks that are neither done nor queued, and then the merges that depend on them.
fn submit(plan: &Plan) -> Result<()> {
    // Read the queue before the disk, so that a task that finishes in between is still seen.
    let (queue, conflicting_jobs) = slurm::queue(plan)?;
    let out = plan.out.display();
    let conflicting_jobs = Vec::from_iter(conflicting_jobs).join(" ");
    ensure!(
        conflicting_jobs.is_empty(),
        "jobs of another scene or other flags would replace {out}; `scancel {conflicting_jobs}` ends them"
    );
    let (merging, rendering): (Vec<_>, Vec<_>) = queue.into_iter().partition(|task| task.step == Step::Merge);
    // The queued merges would not wait for the render tasks that are about to be submitted.
    slurm::cancel(&merging)?;
    std::fs::create_dir_all(&plan.folder).with_context(|| format!("{}: cannot be made", plan.folder.display()))?;
    for damaged in plan
        .tasks(Step::Render)
        .map(|task| plan.part_path(task))
        .filter(|part| part.exists() && !tandem_api::internal::is_part(part))
    {
        std::fs::remove_file(&damaged)
            .with_context(|| format!("{}: is damaged, and cannot be removed", damaged.display()))?;
    }
    let mut tasks = plan.missing(Step::Render);
    tasks.retain(|&task| rendering.iter().all(|queued| queued.task != task));
    let failure_markers = tasks.iter().map(|&task| plan.failure_marker(Step::Render, task));
    for marker in failure_markers.chain(plan.tasks(Step::Merge).map(|task| plan.failure_marker(Step::Merge, task))) {
        // Most of the markers do not exist.
        let _ = std::fs::remove_file(marker);
    }
    let mut jobs = Vec::from_iter(rendering.iter().map(|queued| queued.job));
    for script in script::array_scripts(plan, Step::Render, &tasks) {
        jobs.push(slurm::submit(&script?, plan, Step::Render, &[])?);
    }
    jobs.sort_unstable();
    jobs.dedup();
    if plan.steps().contains(&Step::Merge) {
        for script in script::array_scripts(plan, Step::Merge, &plan.missing(Step::Merge)) {
            slurm::submit(&script?, plan, Step::Merge, &jobs)?;
        }
    }
    let count = plan.tasks(Step::Render).len();
    let queued = rendering.len();
    let done = count.saturating_sub(tasks.len() + queued);
    console::eprint(&format!("submitted {} of {count} tasks; {done} were done and {queued} under way", tasks.len()));
    Ok(())
}

/// Shows progress until every frame is finished, the jobs have failed, or the user interrupts.
fn watch(plan: &Plan) -> Result<()> {
    let count = plan.tasks(Step::Render).len() as u32;
    let interrupted = signals::stop_token()?;
    let bar = ProgressBar::new(count.into())
        .with_style(ProgressStyle::with_template("{wide_bar} {pos} of {len} tasks{msg}")?);
    let mut queue_empty_since = None;
    for poll in 0.. {
        // Ignore errors, since Slurm may be too busy to answer for a while.
        let queue =
            if poll % POLLS_PER_QUEUE_CHECK == 0 { slurm::queue(plan).ok().map(|(tasks, _)| tasks) } else { None };
        if let Some(queue) = &queue {
            bar.set_message(describe_queue(queue));
            queue_empty_since = queue.is_empty().then(|| queue_empty_since.unwrap_or_else(Instant::now));
        }
        if queue_empty_since.is_some() {
            plan.refresh_listings();
        }
        let missing_frames = plan.missing(Step::Merge);
        let missing_tasks = plan.missing(Step::Render);
        let done = u64::from(count) - missing_tasks.len() as u64;
        if bar.is_hidden() && done != bar.position() {
            console::eprint(&format!("{done} of {count} tasks are done"));
        }
        bar.set_position(done);
        let has_failed = queue_empty_since.is_some_and(|since: Instant| {
            since.elapsed() > FILE_SYSTEM_DELAY || missing_frames.iter().all(|&frame| plan.has_failed(frame))
        });
        if missing_frames.is_empty() || interrupted.is_requested() || has_failed {
            bar.finish_and_clear();
            return report_outcome(plan, &missing_frames, &missing_tasks, interrupted.is_requested());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn describe_queue(queue: &[QueuedTask]) -> String {
    if queue.is_empty() {
        return ", waiting for their files".into();
    }
    let running = queue.iter().filter(|task| task.is_running).count();
    format!(", {running} running, {} waiting", queue.len() - running)
}

fn report_outcome(plan: &Plan, missing_frames: &[u32], missing_tasks: &[u32], is_interrupted: bool) -> Result<()> {
    let frames = plan.tasks(Step::Merge);
    let [first, last] = [frames.start, frames.end - 1].map(|frame| plan.image_path(frame));
    let reason = |step: Step, tasks: &[u32]| match tasks
        .iter()
        .map(|&task| plan.log_path(step, task))
        .find(|log| log.exists())
    {
        Some(log) => format!("see {}", log.display()),
        None => "it was cancelled before it began".into(),
    };
    match (missing_frames, missing_tasks) {
        ([], _) if first == last => console::eprint(&format!("saved {}", first.display())),
        ([], _) => console::eprint(&format!("saved {} to {}", first.display(), last.display())),
        _ if is_interrupted => bail!(Interrupted("the jobs go on, and the same command watches them again".into())),
        (_, []) => bail!("the merge did not finish; {}", reason(Step::Merge, missing_frames)),
        _ => bail!(
            "{} of the tasks did not finish; {}. The same command redoes only those",
            missing_tasks.len(),
            reason(Step::Render, missing_tasks)
        ),
    }
    Ok(())
}
