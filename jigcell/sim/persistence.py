"""Saves a simulated world in a folder and loads it again, so that a stopped run can be resumed."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from jigcell.config import InputError, Rig, load_rig, save_rig
from jigcell.config.files import read_json, write_atomically, write_json
from jigcell.geometry import Pose
from jigcell.sim.appearance import Appearance, Mat
from jigcell.sim.cut import load_cut, save_cut
from jigcell.sim.faults import FaultKind
from jigcell.sim.physics import Physics
from jigcell.sim.scenario import Scenario
from jigcell.sim.simulation import Simulation, build_simulation
from jigcell.sim.table import Landing

_MAX_MB = 10
_PICTURE = "picture.png"


class _Recipe(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    seed: NonNegativeInt
    cuts: NonNegativeInt
    physics: Physics
    scenario: Scenario = Field(alias="muddle")
    fault_rate: float
    fault_kinds: tuple[FaultKind, ...] = tuple(FaultKind)
    mat: Mat = "black"
    picture: Literal["none", "generated", "file"] = "none"
    card_edges: bool = False
    loads: bool = False


class _State(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    time_s: float
    counts: tuple[int, int, int]
    faults: dict[str, int]
    bodies: list[tuple[float, float, float, float, int]]
    proud: dict[int, float] = {}
    """For each piece that stands proud, by how much."""
    covered: tuple[float, float, float, float] | None = None
    boxed: list[NonNegativeInt] = []
    loads: tuple[int, float] = (1, 0.0)
    """How many there have been, and the time of the last."""


def save_world(
    simulation: Simulation,
    seed: int,
    scenario: Scenario,
    fault_rate: float,
    folder: Path,
    fault_kinds: Sequence[FaultKind] | None = None,
) -> None:
    """Save what never changes during a run. Without `fault_kinds`, every kind of fault may strike."""
    folder.mkdir(exist_ok=True)
    # A simulation notifies nobody, so the copy leaves out that section, which may hold secrets.
    save_rig(Rig.model_validate(simulation.rig.model_dump()), folder / "rig.yaml")
    for number, cut in enumerate(simulation.cuts):
        save_cut(cut, folder / f"cut-{number}.json")
    recipe: dict[str, object] = {
        "physics": asdict(simulation.table.physics),
        "muddle": asdict(scenario),
        "fault_rate": fault_rate,
    }
    looks = simulation.appearance
    if not looks.is_grey:
        kind = looks.picture if isinstance(looks.picture, str) else "file"
        recipe |= {"mat": looks.mat, "picture": kind, "card_edges": looks.card_edges}
    if not isinstance(looks.picture, str):
        write_atomically(folder / _PICTURE, cv2.imencode(".png", looks.picture)[1].tobytes())
    if simulation.owner:
        recipe["loads"] = True
    if fault_kinds:
        recipe["fault_kinds"] = list(fault_kinds)
    write_json(folder / "recipe.json", {"seed": seed, "cuts": len(simulation.cuts), **recipe})


def save_state(simulation: Simulation, folder: Path) -> None:
    """Save the counts and every piece's pose. A piece on the nozzle is saved where it would land."""
    head = simulation.mechanism
    rests = [
        head.table.landing(body) if body is head.held else Landing(body.pose, body.level, body.proud)
        for body in simulation.bodies
    ]
    poses = [(rest.pose, rest.level) for rest in rests]
    state = _State(
        time_s=simulation.machine_time_s,
        counts=(head.picks, head.presses, head.collisions),
        faults=dict(head.injected),
        bodies=[(at.position.real, at.position.imag, at.turn.real, at.turn.imag, level) for at, level in poses],
        proud={index: rest.proud for index, rest in enumerate(rests) if rest.proud},
        covered=head.covered,
    )
    if owner := simulation.owner:
        state.boxed, state.loads = (
            [simulation.bodies.index(body) for body in owner.box],
            (owner.loads, owner.last_load_s),
        )
    write_json(folder / "state.json", state.model_dump(), compact=True)


def load_world(folder: Path, *, as_begun: bool = False) -> tuple[Simulation, int, float]:
    """Return the world as last saved (or as it began), its seed and its fault rate."""
    try:
        recipe = _Recipe.model_validate(read_json(folder / "recipe.json", "simulated world", _MAX_MB))
        state = _State.model_validate(read_json(folder / "state.json", "simulated world", _MAX_MB))
    except ValidationError:
        raise InputError(f"The simulated world in {folder} is damaged. Start a new run.") from None
    cuts = [load_cut(folder / f"cut-{number}.json") for number in range(recipe.cuts)]
    rig = load_rig(folder / "rig.yaml")
    simulation = build_simulation(
        cuts,
        recipe.seed,
        rig=rig,
        physics=recipe.physics,
        scenario=recipe.scenario,
        appearance=_appearance(recipe, folder),
        loads=recipe.loads,
    )
    simulation.mechanism.kinds = recipe.fault_kinds or tuple(FaultKind)
    if as_begun:
        return simulation, recipe.seed, recipe.fault_rate
    if len(state.bodies) != len(simulation.bodies) or max(state.boxed, default=0) >= len(state.bodies):
        raise InputError(f"The simulated world in {folder} does not match its cuts. Start a new run.")
    for index, (x_mm, y_mm, cos, sin, level) in enumerate(state.bodies):
        simulation.bodies[index].place(Pose(complex(x_mm, y_mm), complex(cos, sin)), level, state.proud.get(index, 0.0))
    if owner := simulation.owner:
        present, owner.box = [*simulation.table.bodies, *owner.box], [simulation.bodies[index] for index in state.boxed]
        simulation.table.bodies[:] = [body for body in present if body not in owner.box]
        owner.loads, owner.last_load_s = state.loads
    head = simulation.mechanism
    head.covered = state.covered
    head.picks, head.presses, head.collisions = state.counts
    head.injected.update(state.faults)
    simulation.clock.sleep(state.time_s)
    return simulation, recipe.seed, recipe.fault_rate


def _appearance(recipe: _Recipe, folder: Path) -> Appearance:
    if recipe.picture != "file":
        return Appearance(recipe.mat, recipe.picture, recipe.card_edges)
    path = folder / _PICTURE
    encoded = np.fromfile(path, np.uint8) if path.is_file() else np.empty(0, np.uint8)
    if not encoded.size or (picture := cv2.imdecode(encoded, cv2.IMREAD_COLOR)) is None:
        raise InputError(f"The simulated world's picture {path} is missing or damaged. Start a new run.")
    return Appearance(recipe.mat, np.asarray(picture, np.uint8), recipe.card_edges)
