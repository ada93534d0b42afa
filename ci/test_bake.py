"""Bakes on each device and on a server, in the Khronos validator and in the window. Run under the simulated driver."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pictures import BINARY, ROOT, agree, render
from test_remote import ENVIRONMENT, Servers
from test_window import WindowCase, change, wait_for

SHARED = Path(os.environ["SHARED"])
CORNELL = SHARED / "conformance/scenes/cornell.ron"
VALIDATE = """const [validator, file] = process.argv.slice(1);
require(validator).validateBytes(new Uint8Array(require('fs').readFileSync(file)))
    .then(report => console.log(JSON.stringify(report.issues.messages)))"""


def bake(scene, folder, flags):
    command = [BINARY, "bake", scene, "--out", folder, *flags.split()]
    run = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    assert run.returncode == 0, run.stderr
    return run.stderr


def blocks(scene):
    """Each colour's sum in 4 by 4 blocks."""
    sums = [0.0] * 48
    for at, value in enumerate(render([BINARY, scene], "--device cpu --size 64x64 --spp 512").radiance):
        sums[(at // 3 // 64 // 16 * 4 + at // 3 % 64 // 16) * 3 + at % 3] += value
    return sums


class Bakes(Servers):
    def test_the_cornell_box_is_within_three_percent_on_each_device(self):
        traced = blocks(CORNELL)
        for device in ["cpu", "cuda"]:
            self.assertIn(device, bake(CORNELL, self.place, f"--size 256 --device {device}"))
            worst = max(abs(found / true - 1) for found, true in zip(blocks(self.place), traced, strict=True))
            print(f"{device}: {worst:.2%} at worst")
            self.assertLess(worst, 0.03)

    def test_a_gpu_and_a_server_bake_and_show_what_the_cpu_does(self):
        scene, flags = ROOT / "scenes/gallery/relief.ron", "--size 48 --spp 8 --directional --no-denoise"
        remote = f"none --remote {self.serve()[1]}"

        def shown(device):
            return render([BINARY, self.place], f"--size 48x27 --spp 2 --device {device}", ENVIRONMENT)

        bake(scene, self.place, f"{flags} --device cpu")
        on_cpu = shown("cpu")
        for device in ["hybrid", "cuda", remote]:
            bake(scene, self.place, f"{flags} --device {device}")
            self.assertTrue(agree(shown(device), on_cpu), device)

    def test_a_bake_goes_on_after_a_kill_and_is_saved_on_ctrl_c(self):
        flags = ["--size", "32", "--time", "900", "--device", "cpu", "--checkpoint", "state", "--resume"]
        process, _ = self.spawn([BINARY, "bake", CORNELL, "--out", "b", *flags])
        wait_for((self.place / "state").exists)
        process.kill()
        process, log = self.spawn([BINARY, "bake", CORNELL, "--out", "b", *flags])
        wait_for(lambda: "going on from" in log())
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(60), 130)
        self.assertIn("interrupted; saved b", log())
        self.assertGreater(sum(render([BINARY, self.place / "b"], "--device cpu --spp 1").radiance), 100)

    def test_every_kind_of_material_passes_the_validator(self):
        gallery = ["principled", "nested", "thin-glass", "relief", "emitters", "room"]
        scenes = [ROOT / f"scenes/gallery/{name}.ron" for name in gallery] + [ROOT / "scenes/trellis.ron"]
        for name in ["AlphaBlendModeTest", "Fox", "NegativeScaleTest", "TextureTransformTest"]:
            scenes.append(next((SHARED / "assets/gltf" / name).rglob(f"{name}.gl*")))

        def messages(scene):
            folder = self.place / scene.stem
            bake(scene, folder, "--size 256 --spp 1 --preview --light occlusion --face-camera --device cpu")
            command = ["node", "-e", VALIDATE, os.environ["GLTF_VALIDATOR"], folder / "baked.glb"]
            return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

        with ThreadPoolExecutor(2) as pool:
            for scene, found in zip(scenes, pool.map(messages, scenes), strict=True):
                # An engine makes its own tangents.
                faults = [it for it in found if it["severity"] < 2 and "TANGENT_SPACE" not in it["code"]]
                self.assertEqual(faults, [], scene.name)


class Walk(WindowCase):
    def test_the_folder_opens_in_the_window(self):
        bake(CORNELL, self.folder / "baked", "--size 64 --device cpu")
        before = self.open("baked", "--device", "cpu")
        self.hold("w")
        self.assertGreater(change(before, self.settled(unlike=before)), 3)
        self.quit()
