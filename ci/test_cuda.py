"""Choosing and losing GPUs, and what they are given to do. Run under the simulated driver, which CUDASIM_* steer.

SHARED names the folder that has Sponza.
"""

import json
import os
import re
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pictures import BINARY, ROOT, RenderError, agree, render

SPONZA = Path(os.environ["SHARED"], "peers/scenes/sponza.ron")
# Warp instructions for each ray on Sponza, which docs/performance.md has too. They may grow by a hundredth.
INSTRUCTIONS = 342
# A job is 28 launches, and the first frame has a job for each GPU, however the later ones are split.
FAULTS = [
    ("init", "starting the CUDA driver failed"),
    *((f"module:{count}", "loading the kernels failed: .*failed by CUDASIM_FAIL") for count in [1, 2, 5]),
    *((f"alloc:{count}", "out of memory") for count in [1, 2, 4, 9, 17]),
    *((f"launch:{count}", "starting a frame failed") for count in [1, 2, 3, 12, 28, 29, 40, 56]),
    *((f"kernel:{count}", "illegal memory access") for count in [1, 2, 3, 12, 28, 29, 40, 56]),
]


def environment(tuning="specialised", **settings):
    simulator = {f"CUDASIM_{name.upper()}": str(it) for name, it in settings.items()}
    return os.environ | simulator | {"TANDEM_CUDA": tuning, "VK_DRIVER_FILES": "none"}


def draw(device, flags="", **settings):
    return render([BINARY], f"--size 70x40 --spp 4 --device {device} {flags}", environment(**settings))


def counted(work, **settings):
    """What the work gives, or its error, and the simulator's counts."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            outcome = work(stats=f"{folder}/counts.json", **settings)
        except RenderError as error:
            outcome = error
        # A driver that never starts writes none.
        return outcome, None if settings.get("fail") == "init" else json.loads(Path(folder, "counts.json").read_text())


def in_parallel(work, cases):
    with ThreadPoolExecutor(2) as pool:
        return zip(cases, list(pool.map(work, cases)), strict=True)


def notes(drawn):
    return [line for line in drawn.messages.splitlines() if line.startswith("note: ")]


class Cuda(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.on_cpu = draw("cpu")

    def test_every_gpu_and_the_cpu_draw_one_picture(self):
        drawn = draw("auto", devices=3)
        self.assertEqual(
            [name for name, tiles in drawn.tiles().items() if tiles], ["cuda:0", "cuda:1", "cuda:2", "cpu"]
        )
        self.assertTrue(agree(drawn, self.on_cpu))
        self.assertAlmostEqual(drawn.stats["rays"] / self.on_cpu.stats["rays"], 1, delta=0.002)

    def test_gpus_can_be_named(self):
        for names in ["cuda:1", "cuda:0,cuda:2", "cuda:2,cpu"]:
            drawn, counts = counted(lambda names=names, **settings: draw(names, **settings), devices=3)
            self.assertEqual(list(drawn.tiles()), names.split(","))
            busy = [f"cuda:{number}" for number, launches in enumerate(counts["launches_by_device"]) if launches]
            self.assertEqual(busy, re.findall(r"cuda:\d", names))
        with self.assertRaisesRegex(RenderError, "exit 1: .*there is no cuda:2"):
            draw("cuda:0,cuda:2", devices=2)

    def test_coincident_faces_look_the_same_on_both_devices(self):
        emitters = ", ".join(f'"{index}": Emissive(radiance: ({index}, 1, 0))' for index in range(12))
        nodes = ", ".join(f'(shape: Quad(), material: "{index}")' for index in range(12))
        with tempfile.TemporaryDirectory() as folder:
            scene = Path(folder, "a.ron")
            scene.write_text(f"Scene(materials: {{{emitters}}}, nodes: [{nodes}])")
            on_cpu, on_gpu = (render([BINARY, scene], f"--size 32x32 --device {device}") for device in ["cpu", "cuda"])
        self.assertTrue(agree(on_gpu, on_cpu))
        self.assertEqual(max(on_gpu.radiance), 11)

    def test_a_directional_bake_under_a_sky_is_the_cpus(self):
        nodes = "(shape: Quad(size: (4, 4))), (shape: Sphere(radius: 0.5), position: (0, 0.5, 0))"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.ron").write_text(f"Scene(sky: Uniform(color: (1, 1, 1)), nodes: [{nodes}])")
            shown = []
            for device in ["cpu", "cuda"]:
                flags = f"--out {device} --size 32 --spp 4 --directional --no-denoise --device {device}".split()
                subprocess.run([BINARY, "bake", "a.ron", *flags], cwd=folder, env=environment(), check=True)
                shown.append(render([BINARY, Path(folder, device)], "--size 48x27 --spp 2 --device cpu"))
        self.assertTrue(agree(*shown))

    def test_a_gpu_gives_the_same_bytes_however_it_is_scheduled(self):
        # Past 9 bounces a wave reuses its counters, and with little memory its waves are small.
        setups = [{}, {"threads": 1}, {"tuning": "general"}, {"memory_mb": 4}]
        (_, first), *others = in_parallel(lambda setup: draw("cuda", "--bounces 20 --frame-spp 4", **setup), setups)
        self.assertTrue(agree(first, draw("cpu", "--bounces 20")))
        for setup, drawn in others:
            self.assertTrue((drawn.radiance, drawn.stats["rays"]) == (first.radiance, first.stats["rays"]), setup)

    def test_a_high_bounce_limit_costs_only_the_bounces_that_paths_take(self):
        def launches(bounces):
            drawn, counts = counted(lambda **settings: draw("cuda", f"--bounces {bounces} --frame-spp 4", **settings))
            return drawn, sum(counts["launches_by_device"])

        (high, high_launches), (higher, higher_launches) = map(launches, [255, 1024])
        print(f"\n{high_launches} launches at 255 bounces, and {higher_launches} at 1024")
        self.assertTrue((higher.radiance, higher.stats["rays"]) == (high.radiance, high.stats["rays"]))
        self.assertEqual(higher_launches, high_launches)
        self.assertLess(high_launches, 3 * 255 / 2)

    def test_a_specialised_kernel_that_fails_to_compile_does_not_cost_the_gpu(self):
        expected = draw("cuda")
        for tuning in ["specialised", ""]:
            drawn = draw("cuda", fail="module:1", tuning=tuning)
            self.assertTrue(drawn.radiance == expected.radiance)
            self.assertFalse(any("failed" in note for note in notes(drawn)))

    def test_a_fault_while_a_long_job_is_fed_to_the_gpu_is_one_line(self):
        on_cpu = draw("cpu", "--bounces 64")
        for fault in ["launch:3", "launch:25", "kernel:20"]:
            drawn, counts = counted(lambda **settings: draw("hybrid", "--bounces 64", **settings), fail=fault)
            self.assertEqual((len(notes(drawn)), counts["totals"]["leaked_allocations"]), (1, 0), fault)
            self.assertTrue(agree(drawn, on_cpu))

    def test_many_small_meshes_share_their_allocations_and_their_copies(self):
        nodes = ", ".join(
            f'(shape: Quad(cells: ({1 + x}, {1 + z})), material: "{(x + z) % 3}", position: ({x}, 0, {z}))'
            for x in range(25)
            for z in range(20)
        )
        materials = ", ".join(f'"{index}": Emissive(radiance: ({index}, 1, 0))' for index in range(3))
        with tempfile.TemporaryDirectory() as folder:
            scene = Path(folder, "a.ron")
            scene.write_text(f"Scene(materials: {{{materials}}}, nodes: [{nodes}])")

            def run(device, **settings):
                return render([BINARY, scene], f"--size 48x32 --spp 1 --device {device}", environment(**settings))

            drawn, counts = counted(lambda **settings: run("cuda", **settings))
            self.assertTrue(agree(drawn, run("cpu")))
        totals = counts["totals"]
        print(f"\n500 meshes take {totals['allocations']} allocations and {totals['htod_calls']} copies")
        self.assertLess(max(totals["allocations"], totals["htod_calls"]), 150)
        self.assertEqual(totals["leaked_allocations"], 0)

    def test_no_driver_function_is_exported(self):
        symbols = subprocess.run(["readelf", "-sW", BINARY], capture_output=True, text=True, check=True).stdout
        defined = re.findall(r"(?m)(\w+) +(\w+) +\d+ cu[A-Z]\w+$", symbols)
        self.assertEqual([it for it in defined if it[0] != "LOCAL" and it[1] != "HIDDEN"], [])

    def test_no_fit_gpu_is_one_line_for_auto_and_otherwise_an_error(self):
        for settings, reason in [({"compute": 6.1}, "too old: compute capability 6.1"), ({"devices": 0}, "no GPU")]:
            self.assertEqual([reason in note for note in notes(draw("auto", **settings))], [True])
            for device in ["cuda", "hybrid"]:
                with self.assertRaisesRegex(RenderError, f"exit 1: .*{reason}"):
                    draw(device, **settings)

    def test_a_fault_at_any_moment_is_one_line_and_leaks_nothing(self):
        def run(case):
            device, cards, (fault, _) = case
            # A specialised kernel that fails would be tried again.
            tuning = "general" if fault.startswith("module") else "specialised"
            return counted(lambda **settings: draw(device, **settings), devices=cards, fail=fault, tuning=tuning)

        cases = [(*setup, fault) for setup in [("hybrid", 2), ("cuda", 2), ("cuda", 1)] for fault in FAULTS]
        for (device, cards, (fault, reason)), (drawn, counts) in in_parallel(run, cases):
            with self.subTest(device=device, cards=cards, fault=fault):
                self.assertEqual(counts["totals"]["leaked_allocations"] if counts else 0, 0)
                if cards == 1 or (device, fault) == ("cuda", "init"):
                    self.assertRegex(str(drawn), f"(?s)exit 1: .*{reason}")
                else:
                    self.assertEqual([bool(re.search(reason, note)) for note in notes(drawn)], [True], notes(drawn))
                    self.assertTrue(agree(drawn, self.on_cpu))

    def test_a_screen_survives_the_loss_of_the_gpu_that_has_its_film(self):
        build = "cargo test --workspace --test suite --no-run --message-format=json"
        built = subprocess.run(build.split(), cwd=ROOT, capture_output=True, text=True, check=True).stdout
        program = re.findall(r'"executable":"([^"]*/suite-[^"]*)"', built)[-1]

        def run(fault):
            def test(**settings):
                command, env = [program, "screen::", "--ignored", "--nocapture"], environment(**settings)
                return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)

            return counted(test, devices=2, fail=fault)

        faults = [f"alloc:{count}" for count in range(1, 50, 6)]
        faults += [f"{kind}:{count}" for kind in ["launch", "kernel"] for count in [1, 14, 28, 29, 30, 31, 58, 64]]
        for fault, (ran, counts) in in_parallel(run, ["", *faults]):
            with self.subTest(fault):
                self.assertIn("1 passed", ran.stdout, ran.stderr)
                self.assertEqual((ran.stdout.count("note: "), counts["totals"]["leaked_allocations"]), (bool(fault), 0))

    def test_a_fault_while_pixels_are_on_their_way_loses_no_frame(self):
        def bench(fault):
            command = [BINARY, *"bench --size 16x16 --frames 3 --bounces 1 --device hybrid".split()]
            return subprocess.run(
                command, env=environment("general", fail=fault), capture_output=True, text=True, check=False
            )

        for fault, ran in in_parallel(bench, [f"launch:{count}" for count in range(9, 40, 4)]):
            self.assertEqual(ran.returncode, 0, (fault, ran.stderr))

    def test_losing_the_only_card_saves_the_picture_and_a_checkpoint_of_whole_blocks(self):
        flags = "--size 32x16 --spp 16 --frame-spp 2 --bounces 1 --layers normal --resume".split()

        def run(folder, name, fault=""):
            command = [BINARY, *flags, "--device", "cuda", "--checkpoint", name, "--screenshot", f"{name}.exr"]
            env = environment("general", fail=fault)
            return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)

        with tempfile.TemporaryDirectory() as folder:
            run(folder, "whole")
            for count in range(30, 48, 3):
                lost = run(folder, str(count), f"launch:{count}")
                self.assertEqual((lost.returncode, f"saved {count}.exr" in lost.stderr), (1, True), lost.stderr)
                self.assertRegex(run(folder, str(count)).stderr, "going on from [1-9]")
                self.assertEqual(Path(folder, f"{count}.exr").read_bytes(), Path(folder, "whole.exr").read_bytes())

    def test_a_file_is_summed_and_denoised_on_the_gpu(self):
        def fetched(spp):
            flags = f"--size 32x32 --spp {spp} --frame-spp 1 --bounces 1 --denoise=builtin"
            drawn, counts = counted(
                lambda **settings: render([BINARY], f"{flags} --device cuda", environment(**settings))
            )
            self.assertTrue(agree(drawn, render([BINARY], f"{flags} --device cpu")))
            return counts["totals"]["dtoh_bytes"]

        # Each batch returns only the ray counts of its two jobs.
        self.assertEqual(fetched(6) - fetched(3), 3 * 2 * 8)

    def test_a_frame_is_the_same_alone_and_in_a_sequence(self):
        def frames(folder, numbers, flags):
            command = [BINARY, ROOT / "scenes/carnival.ron", *f"--size 32x16 --spp 3 --bounces 2 {flags}".split()]
            command += ["--device", "cuda", "--frames", numbers, "--screenshot", f"{numbers}-#.exr"]
            subprocess.run(command, cwd=folder, env=environment(), capture_output=True, check=True)
            return Path(folder, f"{numbers}-1.exr").read_bytes()

        for flags in ["", "--glow 0.1 --layers normal,depth", "--noise 0.1"]:
            with tempfile.TemporaryDirectory() as folder:
                self.assertTrue(frames(folder, "0..3", flags) == frames(folder, "1..2", flags), flags)

    def test_a_small_card_takes_a_few_samples_at_a_time(self):
        flags = "--size 16x16 --spp 128 --bounces 1"
        small, large = (render([BINARY], f"{flags} --device cuda", environment(memory_mb=size)) for size in [1, 64])
        self.assertTrue(small.radiance == large.radiance)

    def test_a_scene_that_is_too_large_says_what_it_needs(self):
        def sponza(device, **settings):
            return render([BINARY, SPONZA], f"--size 32x18 --spp 1 --device {device}", environment(**settings))

        drawn, counts = counted(lambda **settings: sponza("auto", **settings), memory_mb=8)
        self.assertTrue(agree(drawn, sponza("cpu")) and counts["totals"]["leaked_allocations"] == 0)
        (note,) = notes(drawn)
        needed = float(re.search(r"cuda:0: .*the scene needs ([\d.]+) MiB, and the card has 8.0 MiB free", note)[1])
        with self.assertRaisesRegex(RenderError, "(?s)exit 1: .*the scene needs"):
            sponza("cuda", memory_mb=int(needed))
        self.assertTrue(agree(sponza("cuda", memory_mb=int(needed) + 2), drawn))

    def test_warps_stay_full_on_sponza_and_do_no_more_work_than_they_did(self):
        def sponza(**settings):
            return render([BINARY, SPONZA], "--size 256x144 --spp 1 --bounces 4 --device cuda", environment(**settings))

        drawn, counts = counted(sponza, tuning="")

        def total(*keys):
            return sum(it[keys[0]][keys[1]] if keys[1:] else it[keys[0]] for it in counts["kernels"].values())

        each = total("warp_instructions") / drawn.stats["rays"]
        efficiency = total("thread_instructions") / total("warp_instructions") / 32
        sectors = sum(total(f"global_{kind}", "sectors") for kind in ["loads", "stores", "atomics"])
        traffic = 32 * sectors / drawn.stats["rays"]
        print(f"\n{each:.1f} warp instructions and {traffic:.0f} bytes a ray, SIMT {efficiency:.1%}")
        self.assertLessEqual(each, 1.01 * INSTRUCTIONS)
        self.assertGreaterEqual(efficiency, 0.6)
        self.assertEqual([total(kind, "warp") for kind in ["f64", "div_rem_64", "ieee_div", "ieee_sqrt"]], [0] * 4)

    def test_a_screen_gets_back_only_its_pixels(self):
        def bench(**settings):
            command = [BINARY, *"bench --size 64x32 --frames 1 --bounces 0 --device cuda".split()]
            subprocess.run(command, env=environment(**settings), capture_output=True, check=True)

        frames, ray_count_bytes = 3 * 4, 8
        self.assertEqual(counted(bench)[1]["totals"]["dtoh_bytes"], frames * (64 * 32 * 4 + ray_count_bytes))

    def test_devices_are_listed(self):
        command = [BINARY, "--list-devices"]
        listed = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout
        self.assertEqual([line.split()[0] for line in listed.splitlines()], ["cpu", "cuda:0", "vulkan"])
