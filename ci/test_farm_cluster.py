"""`tandem farm` where a real cluster differs from one machine, with scripts in place of Slurm's commands."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from pictures import BINARY
from test_window import wait_for

# It keeps each job's arguments and script, and runs nothing.
SBATCH = """#!/bin/sh
job=$(($(ls "$CLUSTER" | grep -c script) + 1))
echo "$@" >"$CLUSTER/$job.arguments"
cat >"$CLUSTER/$job.script"
echo $job
"""
# It lists the tasks in the file `queue` that have one of the states that are asked for.
SQUEUE = """#!/bin/sh
states=$(echo "$@" | sed 's/.*--states=\\([^ ]*\\).*/\\1/; s/,/|/g')
echo >>"$CLUSTER/queries"
grep -E " ($states) " "$CLUSTER/queue" || true
"""
FARM = "farm --size 8x8 --spp 2 --parts 2 --device cpu --threads 1 --out a.png"


class Cluster(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in [("sbatch", SBATCH), ("squeue", SQUEUE), ("scancel", "#!/bin/sh\n"), ("queue", "")]:
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o755)
        self.env = os.environ | {"CLUSTER": str(self.folder), "PATH": f"{self.folder}:{os.environ['PATH']}"}

    def farm(self, flags=""):
        command = [BINARY, *FARM.split(), *flags.split()]
        process = subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def run_task(self, job, index):
        env = self.env | {"SLURM_ARRAY_TASK_ID": str(index)}
        return subprocess.run(["sh", self.folder / f"{job}.script"], env=env, check=False).returncode

    def watch_until_the_queue_was_empty(self):
        process = self.farm()
        wait_for(lambda: (self.folder / "queries").exists() and (self.folder / "queries").stat().st_size >= 2)
        time.sleep(1)
        self.assertIsNone(process.poll())
        return process

    def test_files_that_show_up_after_the_queue_is_empty_are_a_success(self):
        process = self.watch_until_the_queue_was_empty()
        self.assertEqual([self.run_task(*task) for task in [(1, 0), (1, 1), (2, 0)]], [0, 0, 0])
        self.assertEqual(process.wait(30), 0)

    def test_a_failure_is_reported_without_that_wait(self):
        process = self.watch_until_the_queue_was_empty()
        self.assertEqual([self.run_task(*task) for task in [(1, 0), (2, 0)]], [0, 1])
        self.assertEqual(process.wait(30), 1)
        self.assertIn("1 of the tasks did not finish", process.stderr.read())

    def test_a_task_that_is_completing_is_not_submitted_again(self):
        self.assertEqual(self.farm("--no-wait").wait(30), 0)
        name = (self.folder / "1.script").read_text().split("--job-name=")[1].split()[0]
        (self.folder / "queue").write_text(f"1 0 COMPLETING {name}\n")
        self.assertIn("submitted 1 of 2 tasks; 0 were done and 1 under way", self.farm("--no-wait").stderr.read())

    def test_a_merge_asks_for_all_of_a_tasks_resources_or_for_its_own(self):
        flags = "--no-wait --gpus 1 --sbatch=--partition=gpu --sbatch=--cpus-per-gpu=4"
        for extra, job, arguments, has_gpu in [
            ("", 2, "--partition=gpu --cpus-per-gpu=4", True),
            ("--merge-sbatch=--partition=cpu", 4, "--parsable --partition=cpu --dependency", False),
        ]:
            self.assertEqual(self.farm(f"{flags} {extra}").wait(30), 0)
            self.assertIn(arguments, (self.folder / f"{job}.arguments").read_text())
            self.assertEqual("--gres=gpu:1" in (self.folder / f"{job}.script").read_text(), has_gpu)
