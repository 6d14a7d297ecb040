"""Islands: groups of pieces that surely join each other, wherever in the puzzle they belong.

They are merged as in Kruskal's algorithm, the surest joins first (Gallagher, "Jigsaw puzzles with pieces of unknown
orientation", 2012). A merge is judged by every pair of sides that it brings together, and never overlaps.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import count

from jigcell.solver.costs import Costs
from jigcell.solver.grid import HOLE, STEPS, WALL, Grid, moved, side_towards, slot_at, unpack
from jigcell.solver.loops import join_beliefs
from jigcell.solver.rectangle import border_cost
from jigcell.solver.sections import section_patches
from jigcell.solver.weak import median_score

# Chosen by trial on the benchmarks of docs/solver.md.
_LIKELY = 0.5
_SURE = 0.95
_LOOP_GAINS, _LONE_GAINS = (-5.0, 5.0), (4.0, 16.0)
"""Nats that a seam must gain to follow a join on a loop, or a lone one: for a few pieces, and for a block of four."""
_MIN_GAINS = (40.0, 16.0)
"""Nats that two islands must gain along their seam to be merged, in successive passes. A typical join gains 10."""
_MIN_MARGIN = 6.0
"""Nats by which an island's best place must beat its second best."""
_PLACES_TRIED = 4
_CLASH_COST = 10.0
_MAX_CLASH_SHARE = 0.1
"""Two islands may claim a few of the same slots, up to this share of the smaller."""
_FLAT_SHARE = 0.25
"""The part of a flat side's odds that counts for one place against a wall, since any wall would do."""

_Place = tuple[int, int, int]
"""Where an island would go: another island's number, and the slot and top id that its own first piece would get."""


class Islands:
    """A partition of pieces into rigid patches, each a `Grid` in coordinates of its own."""

    def __init__(self, costs: Costs, patches: Iterable[Grid]) -> None:
        self._costs = costs
        self.patches: dict[int, Grid] = {}
        self._numbers = count()
        self._home: dict[int, tuple[int, int]] = {}
        """Each piece's island and slot."""
        self._walled: int | None = None
        self._inside: set[int] = set()
        """The island that has walls, if any, and the slots within them."""
        for patch in patches:
            self._add(dict(patch))

    def largest_first(self) -> list[Grid]:
        return sorted(self.patches.values(), key=len, reverse=True)

    def join(self, a: int, b: int, min_gain: float, min_block_gain: float) -> None:
        """Merge the islands of two sides so that these meet, if the whole seam gains enough."""
        (size, a), (_, b) = sorted((len(self.patches[self._home[side >> 2][0]]), side) for side in (a, b))
        number, place = self._home[a >> 2][0], self._place(a, b)
        flat = self._costs.table.flat
        # A stretch of frame has only one join to offer, however long it is.
        on_frame = any(flat[side_towards(a, turn)] and flat[side_towards(b, -turn)] for turn in (1, -1))
        if place[0] != number and self._gain(number, place) >= (min_gain if size < 4 or on_frame else min_block_gain):
            self._merge(number, place)

    def merge_by_seams(self) -> None:
        """Move islands to their clearly best places beside larger ones, until none is left to move."""
        for min_gain in _MIN_GAINS:
            moving = True
            while moving:
                moving = False
                for number in sorted(self.patches, key=lambda number: -len(self.patches[number])):
                    if number != self._walled and len(self.patches[number]) > 1:
                        moving |= self._move_to_best_place(number, min_gain)

    def merge_into(self, grid: Grid) -> Grid:
        """A copy of one puzzle's grid without its holes, into which every island with a clear place has moved."""
        self._walled = self._add({slot: top_id for slot, top_id in grid.items() if top_id != HOLE})
        self._inside = {slot for slot, top_id in grid.items() if top_id != WALL}
        self.merge_by_seams()
        return self.patches[self._walled]

    def _move_to_best_place(self, number: int, min_gain: float) -> bool:
        places = self._places_by_joins(number, min_gain / 2) | self._places_by_walls(number)
        ranked = sorted(((self._gain(number, place), place) for place in places), reverse=True)
        if not ranked or ranked[0][0] < max([min_gain, *(gain + _MIN_MARGIN for gain, _ in ranked[1:2])]):
            return False
        self._merge(number, ranked[0][1])
        return True

    def _places_by_joins(self, number: int, min_votes: float) -> set[_Place]:
        """The few places for which the island's open sides vote most, each with what its candidate joins gain."""
        patch, votes = self.patches[number], Counter[_Place]()
        for slot, top_id in patch.items():
            for side in (side_towards(top_id, d) for d, step in enumerate(STEPS) if slot + step not in patch):
                for mate, score in self._costs.mates[side].items():
                    if score > self._costs.neutral:
                        break
                    other, there = self._home.get(mate >> 2, (number, 0))
                    host = self.patches[other]
                    wanted = len(host) >= len(patch) if self._walled is None else other == self._walled
                    if wanted and other != number and there + STEPS[(mate - host[there]) % 4] not in host:
                        votes[self._place(side, mate)] += round(self._costs.neutral - score)
        return {place for place, gain in votes.most_common(_PLACES_TRIED) if gain > min_votes}

    def _places_by_walls(self, number: int) -> set[_Place]:
        """Every place in which the island's longest straight border would lie along a wall."""
        if self._walled is None:
            return set()
        host, lines = self.patches[self._walled], dict[tuple[int, int], list[int]]()
        for slot, top_id in self.patches[number].items():
            for direction in range(4):
                if self._costs.table.flat[side := side_towards(top_id, direction)]:
                    lines.setdefault((direction, unpack(slot)[1 + direction % 2]), []).append(side)
        longest = max(lines.values(), key=len, default=[])
        return {
            self._place_in(self._walled, slot, direction, longest[len(longest) // 2])
            for slot in (self._inside - host.keys() if len(longest) > 1 else ())
            for direction, step in enumerate(STEPS)
            if host.get(slot + step) == WALL
        }

    def _place(self, side: int, mate: int) -> _Place:
        """Where the island of `side` goes if that is joined to `mate`."""
        other, there = self._home[mate >> 2]
        direction = (mate - self.patches[other][there]) % 4
        return self._place_in(other, there + STEPS[direction], direction + 2, side)

    def _place_in(self, other: int, slot: int, direction: int, side: int) -> _Place:
        """Where the island of `side` goes if its piece lies in this slot of another, with it facing this way."""
        number, here = self._home[side >> 2]
        first = next(iter(self.patches[number]))
        pair = {at: self.patches[number][at] for at in (first, here)}
        return other, *next(iter(moved(pair, here, slot, side_towards(side, -direction)).items()))

    def _moved(self, number: int, place: _Place) -> Grid:
        return moved(self.patches[number], next(iter(self.patches[number])), *place[1:])

    def _gain(self, number: int, place: _Place) -> float:
        """What the sides that would meet gain in all, less the cost of overlaps and of borders that disagree."""
        host, arriving, costs = self.patches[place[0]], self._moved(number, place), self._costs
        clashes = self._clashes(place[0], arriving)
        stuck = any(self._is_fixed(arriving, slot) and self._is_fixed(host, slot) for slot in clashes)
        if stuck or len(clashes) > _MAX_CLASH_SHARE * len(arriving):
            return -math.inf
        gain = -_CLASH_COST * len(clashes)
        for slot in arriving.keys() - clashes:
            for direction, step in enumerate(STEPS):
                other = host.get(slot + step)
                if other == WALL:
                    side = side_towards(arriving[slot], direction)
                    gain += _FLAT_SHARE * (costs.table.inside[side] - costs.table.border[side])
                elif other is not None and slot + step not in clashes:
                    gain -= costs.join(side_towards(arriving[slot], direction), side_towards(other, direction + 2))
        if place[0] != self._walled and len(arriving) > 2 and gain > 0:
            gain -= border_cost(costs, host | arriving) - border_cost(costs, host) - border_cost(costs, arriving)
        return gain

    def _clashes(self, other: int, arriving: Grid) -> set[int]:
        """The arriving slots that the other island has filled, or that lie outside its walls."""
        outside = arriving.keys() - self._inside if other == self._walled else set()
        return outside | (arriving.keys() & self.patches[other].keys())

    def _is_fixed(self, patch: Grid, slot: int) -> bool:
        """Whether a slot cannot be emptied: it is not within the walls, or holds a cell of a built section."""
        return patch.get(slot, WALL) == WALL or patch[slot] >> 2 in self._costs.built

    def _merge(self, number: int, place: _Place) -> None:
        """Where two pieces claim one slot, one of them was merged wrongly, so both are set loose unless built."""
        host, arriving = self.patches[place[0]], self._moved(number, place)
        del self.patches[number]
        for slot in sorted(self._clashes(place[0], arriving)):
            for patch in (arriving, host):
                if not self._is_fixed(patch, slot):
                    self._add({slot: patch.pop(slot)})
        host |= arriving
        self._home.update({top_id >> 2: (place[0], slot) for slot, top_id in arriving.items()})

    def _add(self, patch: Grid) -> int:
        number = next(self._numbers)
        self.patches[number] = patch
        self._home.update({top_id >> 2: (number, slot) for slot, top_id in patch.items() if top_id >= 0})
        return number


def find_islands(costs: Costs) -> list[Grid]:
    """The islands of two or more pieces, the largest first. Joins on closed loops go first, and lone ones last."""
    beliefs = join_beliefs(costs)
    loose = ({slot_at(0, 0, 0): 4 * piece} for piece in sorted(costs.present - costs.built))
    islands = Islands(costs, [*section_patches(costs), *loose])
    looped = (-beliefs.in_loop).argsort(kind="stable")[: (beliefs.in_loop > _LIKELY).sum()]
    for a, b in beliefs.joins[looped].tolist():
        islands.join(a, b, *_LOOP_GAINS)
    patches = islands.largest_first()
    islands = Islands(costs.with_typical(median_score(costs, *patches)), patches)
    islands.merge_by_seams()
    for a, b in beliefs.joins[beliefs.probability > _SURE].tolist():
        islands.join(a, b, *_LONE_GAINS)
    islands.merge_by_seams()
    return [patch for patch in islands.largest_first() if len(patch) > 1]
