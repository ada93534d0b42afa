"""The window with a GPU beside the CPU. Run under the simulated driver."""

import test_window


class HybridWindow(test_window.WindowCase):
    def test_both_devices_draw(self):
        before = self.open("--device", "hybrid", size=(128, 72))
        self.assertRegex(self.title(), r"cuda:0 \d+% cpu \d+%")
        self.hold("a")
        self.assertGreater(test_window.change(before, self.settled(unlike=before)), 3)
        self.assertTrue(all(device["tiles"] for device in self.quit()["devices"]))
