"""A still window is denoised by Open Image Denoise, whose library TANDEM_OIDN must name."""

from pictures import ROOT
from test_window import WindowCase, change

ROOM = ROOT / "scenes/gallery/room.ron"


class WindowDenoiser(WindowCase):
    def test_it_takes_over_from_the_built_in_denoiser_and_again_after_a_move(self):
        def picture(*flags):
            shown = self.open(ROOM, "--device", "cpu", *flags)
            self.quit()
            return shown

        built_in = picture("--denoise=builtin")
        still = self.open(ROOM, "--device", "cpu")
        self.assertGreater(change(built_in, still), 0.5)
        self.hold("a")
        moved = self.settled(unlike=still)
        self.xdotool("key r")
        # The built-in denoiser would remember the way there.
        self.assertLess(change(self.settled(unlike=moved), still), 0.5 * change(built_in, still))
        self.assertNotIn("not installed", (self.folder / "log").read_text())
        self.quit()
