"""Drives the window's panels by the names of their controls, with real clicks and keys."""

import json
import subprocess
import tempfile
from pathlib import Path

from test_window import WindowCase, wait_for


def centre(control):
    left, top, right, bottom = control["box"]
    return round((left + right) / 2), round((top + bottom) / 2)


class PanelCase(WindowCase):
    def open_with_panels(self, *arguments, size, **options):
        # In a folder of its own, since the window watches the scene's.
        self.control_file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "controls.json"
        self.env["TANDEM_CONTROLS"] = str(self.control_file)
        picture = self.open(*arguments, size=size, panels=True, **options)
        del self.env["TANDEM_CONTROLS"]
        return picture

    def state(self, after=-1):
        """Waits until the window has seen more than that many inputs, and has caught up with them."""

        def current():
            state = json.loads(self.control_file.read_text())
            return state["inputs"] > after and not state["busy"] and state

        return wait_for(current)

    def controls(self, name=None, group=None, role=None):
        wanted = {key: value for key, value in {"name": name, "group": group, "role": role}.items() if value}
        found = [control for control in self.state()["controls"] if wanted.items() <= control.items()]
        return [control for control in found if control["role"] not in ("GenericContainer", "TextRun", "Window")]

    def find(self, name=None, group=None, role=None, index=0):
        """`group` is the label of a row. A control that is below the side panel's end is scrolled to."""
        while True:
            control = wait_for(lambda: self.controls(name, group, role)[index:])[0]
            timeline = self.controls("timeline")
            if not group or not timeline or control["box"][3] < timeline[0]["box"][1] - 4:
                return control
            self.xdotool(f"mousemove {self.size[0] - 290} {timeline[0]['box'][1] - 20:.0f} click 5 sleep 0.4")

    def send(self, command, inputs=1):
        before = self.state()["inputs"]
        self.xdotool(command)
        self.state(after=before + inputs - 1)

    def click_at(self, place):
        self.send(f"mousemove {place[0]} {place[1]} sleep 0.1 mousedown 1 mouseup 1")

    def click(self, name=None, **where):
        self.click_at(centre(self.find(name, **where)))

    def menu(self, *names):
        """A submenu's name ends in an arrow."""
        for name in names:
            items = wait_for(lambda name=name: self.controls(f"{name} ⏵") or self.controls(name))
            self.click_at(centre(items[-1]))

    def key(self, keys):
        # A key that follows its own last press within one frame is taken for auto-repeat.
        self.send(f"key {keys} sleep 0.1", inputs=len(keys.split("+")))

    def type_text(self, text):
        """Replaces the text of the field that has the focus."""
        self.key("ctrl+a")
        subprocess.run(["xdotool", "type", "--delay", "2", "--", text], env=self.env, check=True)

    def fill(self, text, name=None, **where):
        self.click(name, **where)
        self.type_text(text)
        self.xdotool("sleep 0.3")
        self.key("Return")

    def drag(self, name, offset, **where):
        x, y = centre(self.find(name, **where))
        steps = " ".join(f"mousemove {x + offset[0] * n // 3} {y + offset[1] * n // 3} sleep 0.2" for n in (1, 2, 3))
        self.send(f"mousemove {x} {y} sleep 0.2 mousedown 1 sleep 0.2 {steps} mouseup 1")

    def choose_file(self, path):
        """In the window's own dialog, whose last text field is the file's name."""
        wait_for(lambda: self.controls("Show Hidden"))
        fields = self.controls(role="TextInput")
        label = self.find_label("File:")
        self.click_at(
            centre(
                min(
                    fields,
                    key=lambda field: abs(centre(field)[1] - centre(label)[1]) + abs(field["box"][0] - label["box"][2]),
                )
            )
        )
        self.type_text(str(path))
        self.xdotool("sleep 0.3")
        self.key("Return")

    def find_label(self, text):
        return wait_for(lambda: [label for label in self.controls(role="Label") if label["value"] == text])[0]
