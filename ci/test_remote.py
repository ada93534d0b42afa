"""Real servers and clients, as processes on loopback. Run under the simulated driver."""

import base64
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from array import array
from pathlib import Path

from pictures import BINARY, ROOT, Render, RenderError, agree, differing_share, render
from test_signals import cpu_seconds
from test_window import WindowCase, change, wait_for

TOKEN = "a token for the tests"
ENVIRONMENT = os.environ | {"TANDEM_TOKEN": TOKEN}
TRELLIS = [BINARY, ROOT / "scenes/trellis.ron"]
CARNIVAL = [BINARY, ROOT / "scenes/carnival.ron"]


class Servers(unittest.TestCase):
    def setUp(self):
        super().setUp()
        self.place = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spawn(self, command, env=ENVIRONMENT):
        """The process, and a function that gives what it has printed."""
        log = self.enterContext(tempfile.NamedTemporaryFile())
        process = self.enterContext(subprocess.Popen(command, stderr=log, cwd=self.place, env=env))
        self.addCleanup(process.kill)
        return process, Path(log.name).read_text

    def serve(self, flags="--device cpu", address="127.0.0.1:0", env=ENVIRONMENT):
        process, log = self.spawn([BINARY, "serve", "--threads", "1", "--listen", address, *flags.split()], env)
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
        wait_for(lambda: cpu_seconds(again) > 0.3)
        client.send_signal(signal.SIGINT)
        self.assertEqual(client.wait(60), 130)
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
        with self.assertRaisesRegex(RenderError, "has it the same --tls"):
            render(TRELLIS, f"--device cpu --remote {self.serve()[1]} --tls {self.place}/own.crt", ENVIRONMENT)

    def test_by_default_a_server_lets_in_only_its_own_user(self):
        own = {name: value for name, value in os.environ.items() if name != "TANDEM_TOKEN"}
        own["XDG_STATE_HOME"] = str(self.place / "state")
        address = self.serve(env=own)[1]
        flags = f"--size 16x16 --spp 1 --device none --remote {address}"
        self.assertTrue(render([BINARY], flags, own).tiles()[address])
        self.assertEqual((self.place / "state/tandem/token").stat().st_mode & 0o077, 0)
        with self.assertRaisesRegex(RenderError, "needs a token"):
            render([BINARY], flags, own | {"XDG_STATE_HOME": str(self.place / "another")})

        if os.geteuid() == 0:
            # A real other user, who knows where the token is.
            self.place.chmod(0o777)
            command = [shutil.copy(BINARY, self.place), *flags.split(), "--screenshot", "a.png"]
            ran = subprocess.run(command, cwd=self.place, env=own, user=65534, capture_output=True, check=False)
            self.assertEqual((ran.returncode, b"needs a token" in ran.stderr), (1, True), ran.stderr)

    def relay(self, address):
        """Its own address, and the bytes that have passed through it."""
        listener, seen = self.enterContext(socket.create_server(("127.0.0.1", 0))), bytearray()

        def run():
            with listener.accept()[0] as client, socket.create_connection(address.split(":")) as server:
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    try:
                        data = source.recv(1 << 16)
                        (server if source is client else client).sendall(data)
                    except ConnectionError:
                        return
                    if not data:
                        return
                    seen.extend(data)

        threading.Thread(target=run, daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}", seen

    def test_a_relay_sees_neither_the_token_nor_the_scene(self):
        address, seen = self.relay(self.serve()[1])
        # A scene's sky travels uncompressed, and each of its blobs starts with Zstandard's signature.
        (self.place / "a.ron").write_text("Scene(sky: Uniform(color: (0.123, 0.456, 0.789)), nodes: [(shape: Quad())])")
        self.assert_same([BINARY, self.place / "a.ron"], "--size 48x32 --spp 2", [address], "none")
        token_in_base64 = base64.b64encode(TOKEN.encode())
        sky, zstandard = array("f", [0.123, 0.456, 0.789]).tobytes(), b"\x28\xb5\x2f\xfd"
        self.assertGreater(len(seen), 2000)
        for secret in [TOKEN.encode(), token_in_base64, sky, zstandard, b"PRI * HTTP/2"]:
            self.assertNotIn(secret, seen)

    def test_losing_the_last_server_saves_the_picture_and_a_checkpoint_that_resumes(self):
        server, address, _ = self.serve()
        flags = "--size 160x90 --frame-spp 8 --no-guiding"
        command = f"{flags} --spp 999999 --device none --remote {address} --screenshot a.pfm --stats a.json"
        client, log = self.spawn([*TRELLIS, *command.split(), "--checkpoint", "state"])
        wait_for(lambda: cpu_seconds(server) > 0.5)
        server.kill()
        self.assertEqual((client.wait(60), "saved a.pfm" in log()), (1, True), log())

        saved = self.read("a", "a")
        spp = saved.stats["spp"]
        self.assertLess(differing_share(saved, render(TRELLIS, f"{flags} --device cpu --spp {spp}")), 0.001)
        flags += f" --device cpu --spp {spp + 8}"
        resumed = render(TRELLIS, f"{flags} --checkpoint {self.place}/state --resume")
        self.assertIn(f"going on from {spp} spp", resumed.messages)
        self.assertLess(differing_share(resumed, render(TRELLIS, flags)), 0.001)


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
