"""The window with a GPU beside the CPU. Run under the simulated driver."""

import re

import test_window


class HybridWindow(test_window.WindowCase):
    def test_both_devices_draw(self):
        before = self.open("--device", "hybrid", size=(128, 72))
        self.assertRegex(self.title(), r"cuda:0 \d+% cpu \d+%")
        self.hold("a")
        self.assertGreater(test_window.change(before, self.settled(unlike=before)), 3)
        self.assertTrue(all(device["tiles"] for device in self.quit()["devices"]))

    def test_a_device_is_switched_off_and_on_while_it_runs(self):
        self.open("--device", "hybrid", "--bounces", "0", size=(280, 300))
        self.xdotool("key F3 sleep 0.5")
        for shares in [r"Mrays/s, cpu 100%", r"cuda:0 \d+% cpu \d+%"]:
            self.xdotool("mousemove 60 256 sleep 0.3 mousedown 1 sleep 0.1 mouseup 1")
            test_window.wait_for(lambda shares=shares: re.search(shares, self.title()))
