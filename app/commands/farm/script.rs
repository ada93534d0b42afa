//! Generates the shell scripts that Slurm runs. All user input is quoted, and is kept out of the `#SBATCH` lines.

use super::plan::{Plan, Step};
use anyhow::Result;
use std::ffi::{OsStr, OsString};
use std::io::Write;

/// Returns one script for each job array that the tasks fall into.
pub fn array_scripts(plan: &Plan, step: Step, tasks: &[u32]) -> Vec<Result<Vec<u8>>> {
    tasks
        .chunk_by(|a, b| a / Plan::ARRAY_SIZE == b / Plan::ARRAY_SIZE)
        .map(|tasks| array_script(plan, step, tasks))
        .collect()
}

fn quoted<T: AsRef<OsStr>>(words: impl IntoIterator<Item = T>) -> Result<Vec<u8>> {
    let words = Vec::from_iter(words);
    Ok(shlex::bytes::try_join(words.iter().map(|word| word.as_ref().as_encoded_bytes()))?)
}

fn array_script(plan: &Plan, step: Step, tasks: &[u32]) -> Result<Vec<u8>> {
    let format_run = |consecutive: &[u32]| match [consecutive[0], consecutive[consecutive.len() - 1]]
        .map(|task| task % Plan::ARRAY_SIZE)
    {
        [first, last] if first == last => first.to_string(),
        [first, last] => format!("{first}-{last}"),
    };
    let label = plan.array_label(step, tasks[0]);
    let indices = Vec::from_iter(tasks.chunk_by(|a, b| a + 1 == *b).map(format_run));
    let mut text = Vec::new();
    writeln!(text, "#!/bin/sh\n#SBATCH --job-name={}", plan.job_name(step, tasks[0]))?;
    writeln!(text, "#SBATCH --array={}\n#SBATCH --output=/dev/null", indices.join(","))?;
    if let Some(cpus) = plan.cpus {
        writeln!(text, "#SBATCH --cpus-per-task={cpus}")?;
    }
    if let Some(gpus) = plan.resources(step).gpus {
        writeln!(text, "#SBATCH --gres=gpu:{gpus}")?;
    }
    writeln!(text, "set -e")?;
    // The script redirects its own output, because in `--output` Slurm would take a `%` in the folder's name for a
    // pattern.
    text.extend([&b"task="[..], &quoted([plan.folder.join(&label)])?, b"-$SLURM_ARRAY_TASK_ID\n"].concat());
    writeln!(text, r#"exec >"$task.log" 2>&1"#)?;
    writeln!(text, r#"trap '[ $? = 0 ] || touch "$task.failed"' EXIT"#)?;
    writeln!(text, "trap 'echo cancelled, or out of time; exit 1' TERM")?;
    text.extend([&quoted([OsStr::new("cd"), plan.working_folder.as_ref()])?[..], b"\n"].concat());
    if step == Step::Render {
        let threads = if plan.cpus.is_some() { "" } else { " --threads=\"$SLURM_CPUS_ON_NODE\"" };
        let command = quoted([plan.program.as_os_str()].into_iter().chain(plan.arguments.iter().map(AsRef::as_ref)))?;
        text.extend([&b"render() {\n    "[..], &command, threads.as_bytes(), b" \"$@\"\n}\n"].concat());
    }
    writeln!(text, "case $SLURM_ARRAY_TASK_ID in")?;
    for &task in tasks {
        writeln!(text, "{})", task % Plan::ARRAY_SIZE)?;
        for command in if step == Step::Render { render_commands(plan, task) } else { merge_commands(plan, task) } {
            text.extend([&b"    "[..], &quoted(command)?, b"\n"].concat());
        }
        writeln!(text, "    ;;")?;
    }
    writeln!(text, "esac")?;
    Ok(text)
}

type Command = Vec<OsString>;

fn render_commands(plan: &Plan, task: u32) -> Vec<Command> {
    let mut command = Command::from(["render".into()]);
    let frame = task / plan.parts;
    if plan.frames.is_some() {
        command.extend(["--frames".into(), frame.to_string().into()]);
    }
    if plan.parts == 1 {
        command.extend(["--screenshot".into(), plan.out.clone().into()]);
        return vec![command, vec!["touch".into(), plan.done_marker(frame).into()]];
    }
    command.extend([
        "--samples".into(),
        format!("{:?}", plan.samples(task)).into(),
        "--screenshot".into(),
        plan.part_pattern(task).into(),
    ]);
    vec![command]
}

fn merge_commands(plan: &Plan, frame: u32) -> Vec<Command> {
    let parts = || (frame * plan.parts..(frame + 1) * plan.parts).map(|task| plan.part_path(task).into());
    let start = [plan.program.clone().into(), "merge".into(), "--out".into(), plan.image_path(frame).into()];
    vec![
        start.into_iter().chain(parts()).collect(),
        vec!["touch".into(), plan.done_marker(frame).into()],
        ["rm".into()].into_iter().chain(parts()).collect(),
    ]
}
