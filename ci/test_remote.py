"""Real servers and clients, as processes on loopback. Run under the simulated driver."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from array import array
from pathlib import Path

from pictures import BINARY, ROOT, Render, RenderError, agree, differing_share, render
from test_window import WindowCase, change, wait_for

TOKEN = "a token for the tests"
ENVIRONMENT = os.environ | {"TANDEM_TOKEN": TOKEN}
TRELLIS = [BINARY, ROOT / "scenes/trellis.ron"]
CARNIVAL = [BINARY, ROOT / "scenes/carnival.ron"]


class Servers(unittest.TestCase):
    def setUp(self):
        super().setUp()
        self.place = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spawn(self, command):
        """The process, and a function that gives what it has printed."""
        log = self.enterContext(tempfile.NamedTemporaryFile())
        process = self.enterContext(subprocess.Popen(command, stderr=log, cwd=self.place, env=ENVIRONMENT))
        self.addCleanup(process.kill)
        return process, Path(log.name).read_text

    def serve(self, flags="--device cpu", address="127.0.0.1:0"):
        process, log = self.spawn([BINARY, "serve", "--threads", "1", "--listen", address, *flags.split()])
        return process, wait_for(lambda: re.search(r"serving .* on (\S+)\n", log()))[1], log


class Remote(Servers):
    def assert_same(self, command, flags, remotes, device="cpu", extra=""):
        shared = render(
            command, f"{flags} {extra} --device {device} " + " ".join(f"--remote {it}" for it in remotes), ENVIRONMENT
        )
        self.assertTrue(agree(shared, render(command, f"{flags} --device cpu")), flags)
        self.assertTrue(all(shared.tiles().values()) and "note" not in shared.messages, shared)

    def test_two_servers_and_a_client_give_the_local_picture(self):
        remotes = [self.serve()[1] for _ in range(2)]
        self.assert_same(TRELLIS, "--size 160x90 --spp 96", remotes)
        self.assert_same(CARNIVAL, "--size 96x54 --spp 48 --at 2.6 --shutter 0.5", remotes)

    def test_every_scene_of_the_gallery_and_every_aid_passes_the_checks(self):
        remote = [self.serve()[1]]
        for scene in sorted((ROOT / "scenes/gallery").glob("*.ron")):
            with self.subTest(scene.name):
                self.assert_same([BINARY, scene], "--size 48x32 --spp 2 --mipmaps", remote, "none")
        for flags in ["--denoise=builtin --transparent", "--mode cached", "--noise 0.05"]:
            self.assert_same(TRELLIS, f"--size 48x32 --spp 48 --frame-spp 8 {flags}", remote, "none")
        flags = f"--size 64x36 --frames 8 --real-time --resampling --device none --remote {remote[0]}"
        for scene in ["gallery/embers", "carnival"]:
            command = [BINARY, "bench", ROOT / f"scenes/{scene}.ron", *flags.split()]
            self.assertEqual(subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stderr, b"")

    def test_an_animation_with_one_server_on_a_gpu(self):
        remotes = f"--remote {self.serve('--device cuda')[1]} --remote {self.serve()[1]}"
        for name, devices in [("shared", f"none {remotes}"), ("own", "cpu")]:
            flags = f"--size 64x48 --spp 4 --frames 0..6 --fps 1 --device {devices}"
            flags += f" --screenshot {name}#.pfm --stats {name}.json"
            self.assertEqual(self.spawn([*CARNIVAL, *flags.split()])[0].wait(300), 0)
        self.assertTrue(all(device["tiles"] for device in self.read("shared0", "shared").stats["devices"]))
        self.assertTrue(all(agree(self.read(f"shared{it}", "shared"), self.read(f"own{it}", "own")) for it in range(6)))

    def read(self, picture, stats):
        pixels = array("f", (self.place / f"{picture}.pfm").read_bytes().split(b"\n", 3)[3])
        return Render(pixels, json.loads((self.place / f"{stats}.json").read_text()), "")

    def test_killing_or_freezing_a_server_loses_nothing_and_it_rejoins(self):
        (killed, first, _), (frozen, second, _) = self.serve(), self.serve()
        flags = "--size 160x90 --frame-spp 8 --no-guiding --device cpu"
        command = (
            f"{flags} --threads 1 --spp 999999 --remote {first} --remote {second} --screenshot a.pfm --stats a.json"
        )
        # With a checkpoint, Ctrl-C finishes the samples in hand.
        client, log = self.spawn([*TRELLIS, *command.split(), "--checkpoint", "state"])
        time.sleep(1)
        killed.kill()
        frozen.send_signal(signal.SIGSTOP)
        wait_for(lambda: f"{first}: " in log() and f"{second}: it has been silent" in log())
        frozen.send_signal(signal.SIGCONT)
        again = self.serve(address=first)[0]
        wait_for(lambda: f"{first} is back" in log() and f"{second} is back" in log())
        wait_for(lambda: int(Path(f"/proc/{again.pid}/stat").read_text().split()[13]) > 30)
        client.send_signal(signal.SIGINT)
        self.assertEqual(client.wait(60), 0)
        shared = self.read("a", "a")
        self.assertEqual(sum(shared.tiles().values()), 60 * shared.stats["spp"] // 8)
        self.assertLess(differing_share(shared, render(TRELLIS, f"{flags} --spp {shared.stats['spp']}")), 0.001)

    def test_a_wrong_token_and_rubbish_are_refused_and_the_server_lives_on(self):
        _, address, log = self.serve()
        with self.assertRaisesRegex(RenderError, f"exit 1: error: {address}: the token is wrong"):
            render(TRELLIS, f"--device cpu --remote {address}", os.environ | {"TANDEM_TOKEN": TOKEN.upper()})
        with socket.create_connection(address.split(":")) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\n\r\n" + bytes(range(256)))
        self.assert_same(TRELLIS, "--size 48x32 --spp 2", [address], "none")
        self.assertIn("refused: the token is wrong", log())

    def test_a_scene_that_is_too_large_for_a_server_is_drawn_without_it(self):
        address = self.serve("--device cpu --memory 1")[1]
        drawn = render(
            [BINARY, ROOT / "scenes/knots.ron"], f"--size 64x36 --time 1 --device cpu --remote {address}", ENVIRONMENT
        )
        self.assertEqual((drawn.tiles()[address], drawn.messages.count("--memory of 1 MiB")), (0, 1))

    def test_tls_is_one_flag_on_each_side(self):
        address = self.serve("--device cpu --tls own.pem")[1]
        self.assertEqual((self.place / "own.pem").stat().st_mode & 0o077, 0)
        self.assert_same(TRELLIS, "--size 48x32 --spp 2", [address], "none", f"--tls {self.place}/own.crt")
        with self.assertRaisesRegex(RenderError, "does it need --tls"):
            render(TRELLIS, f"--device cpu --remote {address}", ENVIRONMENT)


class RemoteWindow(Servers, WindowCase):
    def test_the_window_flies_on_a_server_and_goes_on_without_it(self):
        server, address, _ = self.serve()
        self.env["TANDEM_TOKEN"] = TOKEN
        before = self.open("--device", "cpu", "--threads", "1", "--remote", address)
        self.hold("a")
        moved = self.settled(unlike=before)
        server.kill()
        self.xdotool("key r")
        self.assertLess(change(before, self.settled(unlike=moved)), 2)
        self.assertTrue(all(device["tiles"] for device in self.quit()["devices"]))

    def test_a_window_with_only_a_server_says_that_it_is_gone_and_waits_for_it(self):
        server, address, _ = self.serve()
        self.env["TANDEM_TOKEN"] = TOKEN
        before = self.open("--device", "none", "--remote", address, size=(96, 54))
        server.kill()
        self.hold("a")
        wait_for(lambda: "until it is back" in self.title())
        self.serve(address=address)
        self.assertGreater(change(before, self.settled(unlike=before)), 3)
        self.quit()
