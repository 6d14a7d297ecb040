"""Guided assembly of real photos, with no page. The answers come from the set's `truth.json`."""

import json
import math
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jigcell.app.box import NO_BOX
from jigcell.app.guide import warnings_before_assembly
from jigcell.app.guide_photos import solve_photos
from jigcell.cell import Cell, Journal, RunState, summarise
from jigcell.cell.pieces import match_inventory
from jigcell.config.table import CellSettings
from jigcell.console.guide.import_photos import PhotoSet, found_events
from jigcell.console.guide.page import Guide
from jigcell.console.guide.person import HumanManipulator
from jigcell.events import RunStarted
from jigcell.matching import match
from jigcell.options import Metric
from jigcell.vision.dataset import find_pieces

STEPS = (-1j, 1, 1j, -1)
"""Up, right, down and left, as column + i row."""


@dataclass(frozen=True)
class Box:
    found: list
    """The event that brings each piece into a run."""
    places: list[complex]
    """Each piece's true column + i row."""
    tops: list[int]
    """Each piece's side that faces up."""

    def is_true(self, join):
        steps = (self.places[other // 4] - self.places[side // 4] for side, other in (join, join[::-1]))
        return [STEPS[(side - self.tops[side // 4]) % 4] for side in join] == list(steps)


def photographed(puzzle: Path) -> Box:
    detections, truth = find_pieces([puzzle / "images"]), json.loads((puzzle / "truth.json").read_text())["pieces"]
    found, places = found_events(PhotoSet.first(detections), lambda name, image: None), []
    for seen in detections.pieces:
        here = (true for true in truth if true["image"] == Path(seen.image).name)
        true = min(here, key=lambda true: math.dist((true["x"], true["y"]), (seen.x, seen.y)))
        places.append(complex(true["col"], true["row"]))
    return Box(found, places, _tops(match_inventory(RunState.of(found).inventory).table, places))


def warnings_about(*paths):
    """What `jigcell guide` prints before its first step."""
    photos = PhotoSet.first(find_pieces(paths))
    return list(warnings_before_assembly(solve_photos(photos, NO_BOX), NO_BOX.hints))


def _tops(table, places):
    """The truth does not give every piece's turn, so it is the one that best suits the piece's true neighbours."""
    piece_at = {place: piece for piece, place in enumerate(places)}

    def nats(piece, top, tops):
        for way, step in enumerate(STEPS):
            side, other = 4 * piece + (top + way) % 4, piece_at.get(places[piece] + step)
            facing = (tops[other] + way + 2) % 4 if tops and other is not None else slice(None)
            yield (
                table.border[side]
                if other is None
                else table.cost(np.full(4, side), 4 * other + np.arange(4))[facing].min()
            )

    tops = []
    for _ in range(2):  # The first pass takes whichever side of a neighbour fits best.
        tops = [min(range(4), key=lambda top: sum(nats(piece, top, tops))) for piece in range(len(places))]
    return tops


class Puzzler(Guide):
    """Says whether each offer is right, but gives the opposite answer to a share of them.

    The pieces of the offers whose numbers are in `skips`, counted from 1, cannot be found.
    """

    def __init__(self, box: Box, wrong_share: float, seed: int, skips=()):
        super().__init__()
        self._skips = skips
        self._box, self._wrong_share, self._rng = box, wrong_share, np.random.default_rng(seed)
        self.offers = self.lifts = self.wrong_answers = 0
        self.waits_s, self._answered_s = [], None
        """How long each step took to come, after the answer to the one before."""

    def show_step(self, step):
        self.waits_s += [time.perf_counter() - self._answered_s] if self._answered_s else []
        self.offers += step["kind"] == "place"
        self.lifts += step["kind"] == "lift"
        reply = "done"
        if step["kind"] == "place" and self.offers in self._skips:
            reply = "skip"
        elif step.get("joins"):
            errs = self._rng.random() < self._wrong_share
            self.wrong_answers += errs
            reply = "fits" if all(map(self._box.is_true, step["joins"])) != errs else "does_not_fit"
        self._answered_s = time.perf_counter()
        return reply


@dataclass(frozen=True)
class Outcome:
    summary: dict
    whole: bool
    """Whether every piece is placed, and every join on the table is true."""
    puzzler: Puzzler


def assemble_guided(box, folder, metric=Metric.AUTO, wrong_share=0.0, seed=0, skips=(), **start) -> Outcome:
    puzzler, run_state = Puzzler(box, wrong_share, seed, skips), RunState()
    matcher = None if metric == Metric.AUTO else lambda matches: match(matches.pieces, metric, rectified=True)
    with closing(Journal(folder, time.monotonic, resume=False)) as journal:
        journal.listeners.append(run_state.apply)
        person = HumanManipulator(puzzler, journal.write, run_state, box.found)
        puzzler.cell = cell = Cell(person, journal, run_state, CellSettings(retries=0), person, matcher=matcher)
        cell.run(RunStarted(command="guide", mirrored=True, pieces=len(box.found), **start))
    placed = run_state.inventory.placed
    joins = (join for piece in placed for join in run_state.plan.joins_of[piece] if join[1] // 4 in placed)
    whole = len(placed) == len(box.found) and len(run_state.plan.layouts) == 1 and all(map(box.is_true, joins))
    return Outcome(summarise(run_state, cell.stopped_by, 0), whole, puzzler)
