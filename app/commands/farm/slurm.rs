//! Wrappers for Slurm's `sbatch`, `squeue` and `scancel`.

use super::plan::{Plan, Step};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

/// A task that is pending or running.
pub struct QueuedTask {
    pub job: u64,
    pub step: Step,
    pub task: u32,
    pub is_running: bool,
}

fn run(command: &mut Command, input: &[u8]) -> Result<String> {
    let name = command.get_program().display().to_string();
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            anyhow::bail!("there is no `{name}` here; run this where Slurm is, or add --dry-run")
        }
        child => child.with_context(|| format!("cannot run `{name}`"))?,
    };
    // Ignore a failed write: if the command stops reading early, its own error says why.
    if let Some(mut stdin) = child.stdin.take() {
        let _ = stdin.write_all(input);
    }
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "`{name}` has failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn starts_with_any(argument: &OsString, flags: &[&str]) -> bool {
    flags.iter().any(|flag| argument.as_encoded_bytes().starts_with(flag.as_bytes()))
}

pub fn check_arguments(arguments: &[OsString]) -> Result<()> {
    let is_reserved =
        arguments.iter().any(|argument| starts_with_any(argument, &["--job-name", "-J", "--array", "-a"]));
    ensure!(
        !is_reserved,
        "--sbatch and --merge-sbatch cannot set a job's name or array, by which the farm finds its tasks"
    );
    Ok(())
}

/// Submits a job, and returns its ID. It starts once the `dependencies` have ended, whether or not they succeeded.
pub fn submit(script: &[u8], plan: &Plan, step: Step, dependencies: &[u64]) -> Result<u64> {
    let mut command = Command::new("sbatch");
    command.current_dir(&plan.folder).arg("--parsable").args(&plan.resources(step).sbatch_arguments);
    if !dependencies.is_empty() {
        command.arg(format!(
            "--dependency=afterany{}",
            String::from_iter(dependencies.iter().map(|job| format!(":{job}")))
        ));
    }
    let output = run(&mut command, script)?;
    let job_id = output.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok());
    job_id.with_context(|| format!("`sbatch` has given no job's number, but {output:?}"))
}

/// Returns the plan's queued tasks, recognised by their job names, and the IDs of other plans' jobs that write the same
/// output.
pub fn queue(plan: &Plan) -> Result<(Vec<QueuedTask>, BTreeSet<String>)> {
    const STATES: &str = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED,STOPPED,COMPLETING";
    let listing = run(
        Command::new("squeue").args(["--me", "--all", "--array", "--noheader", STATES, "--format=%F %K %T %j"]),
        &[],
    )?;
    let parse_line = |line: &str| {
        let [job, index, state, name] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let task = name
            .rsplit('-')
            .next()?
            .parse::<u32>()
            .ok()?
            .checked_mul(Plan::ARRAY_SIZE)?
            .checked_add(index.parse().ok()?)?;
        let step = *plan.steps().iter().find(|&&step| name == plan.job_name(step, task))?;
        let queued =
            QueuedTask { job: job.parse().ok()?, step, task, is_running: matches!(state, "RUNNING" | "COMPLETING") };
        plan.tasks(step).contains(&task).then_some(queued)
    };
    let conflicting_jobs = listing.lines().filter(|line| line.contains(&plan.job_prefix) && !line.contains(&plan.name));
    Ok((
        listing.lines().filter_map(parse_line).collect(),
        conflicting_jobs.filter_map(|line| line.split(' ').next()).map(Into::into).collect(),
    ))
}

pub fn cancel(tasks: &[QueuedTask]) -> Result<()> {
    let jobs = tasks.iter().map(|queued| format!("{}_{}", queued.job, queued.task % Plan::ARRAY_SIZE));
    if tasks.is_empty() { Ok(()) } else { run(Command::new("scancel").arg("--quiet").args(jobs), &[]).map(drop) }
}
