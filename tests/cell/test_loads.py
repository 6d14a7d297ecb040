"""A printed puzzle that comes in loads, on a table with room for only a few loose pieces."""

import shutil
from collections import Counter
from dataclasses import replace

import pytest

from jigcell import events
from jigcell.app.frontend import Frontend
from jigcell.app.simulate import SimulatedSupply
from jigcell.cell import RunState, read_journal
from jigcell.cell.operator import Operator
from jigcell.cell.replay import replay
from jigcell.config import InputError, load_profile
from jigcell.drivers import Stopped
from jigcell.geometry import Pose
from jigcell.perception.stacks import Stacks
from jigcell.sim.faults import FaultKind
from jigcell.sim.physics import RigErrors
from jigcell.sim.simulation import build_simulation, new_cuts
from jigcell.sim.world_file import WorldFile
from tests.cells import SMALL_CAMERA, assemble, at_record, world_of
from tests.drivers.bench import changed

TABLE = {
    "assembly": {"x_mm": (-400, -270), "y_mm": (-400, -300)},
    "supply": [{"x_mm": (-400, -190), "y_mm": (-300, -200)}],
    "fiducials_mm": [],
}


def small_table(seed=1):
    file = WorldFile(thickness_mm=2.0)
    rig = changed(load_profile("grbl"), camera=SMALL_CAMERA, table=TABLE, arm={"safe_z_mm": -14})
    physics, looks = replace(file.physics(seed), vacuum_s=0.0), file.appearance()
    cuts = new_cuts([(3, 4)], seed)
    return build_simulation(cuts, seed, rig=rig, rig_errors=RigErrors(), physics=physics, appearance=looks, loads=True)


def back_in_box(world, count):
    for _ in range(count):
        world.owner.box.append(world.table.bodies.pop(0))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Nobody answers the first request for a load. After the resume a pick misses, and a stack's top is knocked."""
    world, folder = small_table(), tmp_path_factory.mktemp("loads")
    world.table.bodies.reverse()  # The assembly area's pieces were laid last.
    back_in_box(world, 3 - len(world.owner.box))
    first = assemble(world, folder, loads=True)
    first = replace(first, folder=shutil.copytree(folder, tmp_path_factory.mktemp("first") / "run"))

    def knock(_):
        top = max(world.table.bodies, key=lambda body: body.level)
        top.place(top.pose.moved(1.5 + 1j, 8), top.level)

    miss = at_record("moving", 1, lambda _: world.mechanism.due.append(FaultKind.MISSED_PICK))
    knocked = at_record("matched", 1, knock)
    listener = lambda record: (miss(record), knocked(record))  # noqa: E731
    return first, assemble(world, folder, resume=True, listener=listener, supply=SimulatedSupply(world))


def test_with_nobody_to_ask_the_cell_clears_the_load_and_stops_without_guessing_a_size(runs):
    first = runs[0]
    assert first.summary["status"] == "stopped"
    assert "needs the next load" in first.records("state")[-1]["reason"]
    assert first.summary["puzzles"] == []
    inventory = RunState.of(read_journal(first.folder)).inventory
    assert inventory.more_to_come
    assert len(inventory.loose) == 9
    assert all(pose.position.imag > -300 for pose in inventory.poses.values())


def test_the_whole_box_is_assembled_from_stacks(runs):
    run = runs[1]
    assert run.whole
    assert run.summary["status"] == "complete"
    assert run.summary["pieces"] == 12  # No stack was taken for a new piece.
    assert run.world.owner.loads == 2
    assert len(run.records("stacked")) >= 4
    assert run.world.mechanism.injected == {"missed pick": 1}
    assert run.world.mechanism.picks <= 3 * 12


def test_a_piece_is_only_moved_when_nothing_lies_on_it(runs):
    stacks, tallest = Stacks(), 0
    for event in read_journal(runs[1].folder):
        assert not (event.kind == "moving" and stacks.above(event.piece))
        stacks.apply(event)
        tallest = max(tallest, len(stacks.of(event.piece))) if event.kind == "stacked" else tallest
    assert 2 <= tallest <= 4


def test_a_run_with_stacks_replays(runs):
    decisions = list(replay(read_journal(runs[1].folder)))
    assert Counter(decision.recorded.kind for decision in decisions)["chosen"] >= 12
    assert not any(decision.differences for decision in decisions)


def test_neither_a_kill_while_stacking_nor_a_knocked_off_top_makes_a_piece_count_twice(tmp_path):
    world, stops = small_table(), []

    def stop_after_stacking():
        if any(body.level for body in world.table.bodies) and not stops:
            stops.append(len(world.table.bodies))
            raise Stopped("The power is cut, before the journal has heard of it.")

    world.mechanism.on_release = stop_after_stacking
    assert not assemble(world, tmp_path, loads=True).records("stacked")
    assert assemble(world, tmp_path, resume=True).summary["pieces"] == stops[0]

    top = max(world.table.bodies, key=lambda body: body.level)
    top.place(Pose(complex(*world.rig.table.assembly.centre_mm), top.turn), 0)
    run = assemble(world, tmp_path, resume=True)
    assert run.summary["pieces"] == stops[0]
    assert run.summary["faults"]["stack disturbed"] == 1
    assert len(RunState.of(read_journal(tmp_path)).inventory.loose) == stops[0]


def test_a_box_that_cannot_fit_is_refused_before_the_first_pick(tmp_path):
    world = small_table()
    with pytest.raises(InputError, match=r"takes about \d\d pieces of this size, and the box has 100"):
        assemble(world, tmp_path, loads=True, box_pieces=100)
    assert world.mechanism.picks == 0


def test_a_piece_that_turns_up_is_added_in_the_middle_of_a_run(tmp_path):
    world = world_of((2, 3))
    found = world.table.bodies.pop()

    class Finder(Operator, Frontend):
        asked = False

        def operator(self):
            return self

        def wants_to_add_pieces(self):
            return world.mechanism.picks >= 2 and not self.asked

        def next_load(self, request):
            self.asked, found.position = True, complex(*request.area.centre_mm)
            world.table.bodies.append(found)
            return "last"

    finder = Finder()
    run = assemble(world, tmp_path, supply=finder, frontend=finder)
    assert run.whole
    assert (run.summary["status"], run.summary["placed"]) == ("complete", 6)
    assert not run.records("resumed")


def test_stacks_follow_the_journal_and_refuse_a_contradiction():
    stacks = Stacks()
    for piece, on in ((1, 0), (2, 1)):
        stacks.apply(events.PieceStacked(piece=piece, pose=Pose(0j), on=on))
    assert (stacks.of(1), stacks.above(0), stacks.level(2)) == ([0, 1, 2], [1, 2], 2)
    with pytest.raises(ValueError, match="cannot lie on"):
        stacks.apply(events.PieceStacked(piece=3, pose=Pose(0j), on=1))
    stacks.apply(events.PieceMoving(piece=2, to=()))
    assert not stacks.is_ready(1)  # The pick may have moved it.
    stacks.apply(events.PieceLocated(piece=1, pose=Pose(0.2)))
    assert stacks.is_ready(1)
    assert stacks.of(0) == [0, 1]
