"""A person at the guide's page, who knows where each piece belongs."""

import cmath
import math

import numpy as np
import pytest

from jigcell.geometry.curves import as_curve

expect = pytest.importorskip("playwright.sync_api").expect

DOUBLE_TAP = """([selector, apartMs]) => new Promise((resolve) => {
  const { x, y, width, height } = document.querySelector(selector).getBoundingClientRect();
  const tap = () => document.elementFromPoint(x + 0.9 * width, y + height / 2).click();
  tap();
  setTimeout(() => resolve(tap()), apartMs);
})"""


def truth_of(scene, cols):
    return [{"x": x, "y": y, "row": n // cols, "col": n % cols} for n, (x, y) in enumerate(scene.centres())]


class Person:
    """Finds each ringed piece in the photo, and goes by what the page says alone.

    Each entry of `truth` has a piece's x and y, its row and col, and its `image` if photos differ in their layout.
    """

    def __init__(self, served, page, truth):
        self.served, self.page, self.truth = served, page, truth
        self.known, self.laid, self.lifted, self.step = {}, {}, [], {"number": None}
        self.hurried = False
        """If so, answers go straight to the server, since the page takes fewer than two a second."""
        page.goto(served.url)

    def look(self):
        answered = self.step["number"]
        self.step = self.served.until(lambda status: status["step"] and status["step"]["number"] != answered)["step"]
        if seen := self.step.get("seen"):
            self.known[self.step["piece"]] = self.find(seen["name"], seen["ring_px"])
        if not self.hurried:
            self.read()
        return self.step

    def read(self):
        """Wait until the page shows the step, and would take an answer."""
        self.page.wait_for_selector(f"body[data-step='{self.step['number']}']")
        if "piece" in self.step:
            expect(self.page.locator("#title")).to_contain_text(f"piece {self.step['piece']}")

    def find(self, photo, ring_px):
        where = as_curve(np.array(ring_px)).mean()
        here = (piece for piece in self.truth if piece.get("image", photo) == photo)
        return min(here, key=lambda piece: abs(complex(piece["x"], piece["y"]) - where))

    def place_of(self, piece):
        return complex(self.known[piece]["col"], self.known[piece]["row"])

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def reply(self, reply):
        if self.hurried:
            assert self.served.post("reply", step=self.step["number"], reply=reply) == 204
        else:
            self.page.locator(f"[data-reply='{reply}']").click()

    def is_right(self):
        piece = self.step["piece"]
        return all(abs(self.place_of(piece) - self.place_of(side // 4)) == 1 for _, side in self.step["joins"])

    def answer(self):
        step = self.step
        if step["kind"] == "lift":
            self.lifted.append(step["piece"])
            self.reply("done")
        elif self.is_right():
            self.laid[step["piece"]] = step
            self.reply("fits" if step["joins"] else "done")
        else:
            self.reply("does_not_fit")

    def go_on_until(self, wanted=lambda step: False):
        """Answer until a step is wanted, or is the last. The page then shows it."""
        while self.look()["kind"] != "finish" and not wanted(self.step):
            self.answer()
        self.read()
        return self.step

    def finish(self):
        self.go_on_until()
        expect(self.page.locator("#title")).to_have_text("The puzzle is complete")
        self.press("Finish")
        expect(self.page.get_by_role("link", name="Save the report")).to_be_visible()
        self.press("Close jigcell")
        assert self.served.finish()[0] == 0

    def upload(self, kind, *paths):
        with self.page.expect_file_chooser() as chooser:
            self.page.locator(f"[data-photos='{kind}']").get_by_role("button", name="Choose").click()
        chooser.value.set_files(paths)

    def card(self, name):
        return self.page.locator("#findings li", has_text=name)

    def check_instructions(self):
        """Every turn and every row and column must have been the truth's, with the whole puzzle one way up."""
        assert len(self.laid) == len(self.truth)
        offs = [step["turn_deg"] - self.known[piece]["rotation_deg"] for piece, step in self.laid.items()]
        way_up = 1j ** round(offs[0] / 90)
        assert max(abs(cmath.phase(cmath.rect(1, math.radians(off)) / way_up)) for off in offs) < math.radians(12)
        assert len({complex(s["col"], s["row"]) - way_up * self.place_of(piece) for piece, s in self.laid.items()}) == 1
