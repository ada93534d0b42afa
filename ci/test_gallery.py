"""The gallery's commands on each device, and Open Image Denoise. It needs the simulated driver and TANDEM_OIDN."""

import os
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

from gallery import entries
from pictures import BINARY, ROOT, RenderError, agree, differing_share, render

SMALL = "--size 48x27 --no-guiding"
# In these, the last bit of a direction decides which prism or tiny mirror a path meets, so devices draw other samples.
CHAOTIC = {"fractals.jpg", "city.jpg", "prisms-whole.jpg", "prisms-range.jpg", "prisms-hill.jpg"}
# Each bounce inside rippled glass multiplies a rounding error, so only the first few of its paths can be the same.
CHAOTIC_AFTER_BOUNCES = {"relief.jpg": 4}


def squared_error(picture, truth):
    return sum((min(a, 1) - min(b, 1)) ** 2 for a, b in zip(picture.radiance, truth.radiance, strict=True))


def brightness(picture):
    return sum(min(value, 2) for value in picture.radiance)


def stills():
    return [arguments for _, arguments in entries() if arguments[0] != "bench"]


def draw_small(arguments, device, env=None):
    """A still of the gallery, small and not denoised."""
    scene, *flags = (word for word in arguments[:-2] if word != "--denoise")
    flags = " ".join(flags).replace("--spp 4096", "--spp 40")
    flags += f" {SMALL}" if "--spp" in flags else f" {SMALL} --spp 8"
    return render([BINARY, ROOT / scene], f"{flags} --device {device}", env)


def assert_is_the_cpus(case, arguments, drawn, on_cpu, device, env=None):
    if bounces := CHAOTIC_AFTER_BOUNCES.get(arguments[-1]):
        shallow = [draw_small(arguments, f"{each} --bounces {bounces}", env) for each in (device, "cpu")]
        case.assertTrue(agree(*shallow), differing_share(*shallow))
    if bounces or arguments[-1] in CHAOTIC:
        other_seed = draw_small(arguments, "cpu --seed 1")
        case.assertLess(squared_error(drawn, on_cpu), 0.5 * squared_error(other_seed, on_cpu))
        case.assertAlmostEqual(brightness(drawn) / brightness(on_cpu), 1, delta=0.01)
    else:
        case.assertTrue(agree(drawn, on_cpu), differing_share(drawn, on_cpu))


class Gallery(unittest.TestCase):
    def test_every_still_is_the_same_on_each_device(self):
        def draw(arguments):
            return [draw_small(arguments, device) for device in ["cpu", "cuda", "hybrid"]]

        with ThreadPoolExecutor(2) as pool:
            for arguments, (on_cpu, *others) in zip(stills(), pool.map(draw, stills()), strict=True):
                with self.subTest(arguments[-1]):
                    self.assertNotRegex(on_cpu.messages, r"warning: .*\.ron")
                    self.assertGreater(sum(on_cpu.radiance), 1)
                    for device, drawn in zip(["cuda", "hybrid"], others, strict=True):
                        assert_is_the_cpus(self, arguments, drawn, on_cpu, device)

    def test_every_flight_saves_the_frame_that_is_shown(self):
        for picture, arguments in (entry for entry in entries() if entry[1][0] == "bench"):
            with self.subTest(picture.name), tempfile.TemporaryDirectory() as folder:
                command = [BINARY, *arguments[:-1], f"{folder}/{arguments[-1]}", *SMALL.split(), "--device", "hybrid"]
                subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
                self.assertIn(picture.name, os.listdir(folder))

    def test_the_page_has_each_picture_and_each_scene(self):
        self.assertEqual({picture for picture, _ in entries()}, set((ROOT / "docs/gallery").iterdir()))
        named = {ROOT / word for _, arguments in entries() for word in arguments if word.endswith(".ron")}
        self.assertEqual(named, {ROOT / "scenes/prisms.ron", *(ROOT / "scenes/gallery").glob("*.ron")})


class OpenImageDenoise(unittest.TestCase):
    def draw(self, flags, **env):
        return render(
            [BINARY, ROOT / "scenes/gallery/room.ron"], f"--size 96x54 --device cpu {flags}", os.environ | env
        )

    def test_it_is_used_when_it_is_there(self):
        truth, plain, denoised, own = map(
            self.draw, ["--spp 1024", "--spp 4", "--spp 4 --denoise", "--spp 4 --denoise=builtin"]
        )
        self.assertIn("denoising with Open Image Denoise", denoised.messages)
        self.assertFalse(agree(denoised, own))
        self.assertLess(2 * squared_error(denoised, truth), squared_error(plain, truth))

    def test_a_library_that_is_named_must_load(self):
        with self.assertRaisesRegex(RenderError, "(?s)exit 1: .*TANDEM_OIDN: cannot load"):
            self.draw("--spp 1 --denoise", TANDEM_OIDN=__file__)
