"""An owner who goes through `jigcell setup`, and finds all as it should be."""

import json
import time
from contextlib import contextmanager

from tests.console.served import PATIENCE_S, Served, request
from tests.emulator import emulating

LAST = "The rig is ready"
TROUBLE = ("This needs mending first", "Stopped")


class Setup(Served):
    """The setup page's routes."""

    def __init__(self, *args):
        super().__init__("setup", *args)
        self.answered, self._before = 0, None

    def status(self):
        return json.loads(request(self.url, "GET", "/api/setup")[2])

    def prompt(self):
        """The next prompt that has not been answered."""
        return self.until(lambda s: s["prompt"] and s["prompt"]["number"] > self.answered and not s["moving"])["prompt"]

    def send(self, name, **body):
        return self.post(name, prompt=self.prompt()["number"], **body)

    def reply(self, choice="next", text=""):
        number = self.prompt()["number"]
        assert self.post("reply", prompt=number, choice=choice, text=text) == 204
        self.answered = number

    def open(self, step):
        number = self.prompt()["number"]
        assert self.post("open", prompt=number, step=step) == 204
        self.answered = number

    def stop(self):
        self.answered = (self.status()["prompt"] or {"number": self.answered})["number"]
        assert self.post("stop") == 204

    def usual_choice(self, mount="head"):
        """The answer to the open prompt. The owner stands where the emulator's +x is to the right."""
        prompt, (before, self._before) = self.prompt(), (self._before, self.status()["pose"])
        title, choices = prompt["title"], prompt["choices"]
        assert title not in TROUBLE, prompt["checks"]
        if title.startswith("Which way"):
            dx, dy = (now - then for now, then in zip(self._before[:2], before[:2], strict=True))
            return "right" if dx > 0 else "left" if dx < 0 else "away" if dy > 0 else "towards"
        return mount if mount in choices else prompt["primary"] if prompt["primary"] in choices else next(iter(choices))

    def go_to(self, title, mount="head"):
        """Answer as usual until a prompt with that title comes, and return it."""
        deadline_s = time.monotonic() + 5 * PATIENCE_S
        while not (prompt := self.prompt())["title"].startswith(title):
            assert time.monotonic() < deadline_s, prompt
            self.reply(self.usual_choice(mount))
        return prompt


@contextmanager
def setting_up(*args):
    setup = Setup(*args)
    try:
        yield setup
    finally:
        setup.close()


@contextmanager
def rehearsing(folder, *emulator_options):
    """Yields the page of a setup that has no rig file yet. It will be `folder / "rig.yaml"`."""
    with (
        emulating(folder / "emulator", "--speed", 1000, *emulator_options),
        setting_up(folder / "rig.yaml", "--emulator", folder / "emulator") as setup,
    ):
        yield setup
