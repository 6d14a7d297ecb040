"""Saves a simulated world in a folder and loads it again, so that a stopped run can be resumed."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from jigcell.config import InputError, load_rig, save_rig
from jigcell.config.files import read_json, write_json
from jigcell.geometry import Pose
from jigcell.sim.cut import load_cut, save_cut
from jigcell.sim.faults import FaultKind
from jigcell.sim.physics import Physics
from jigcell.sim.scenario import Scenario
from jigcell.sim.simulation import Simulation, build_simulation

_MAX_MB = 10


class _Recipe(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    seed: NonNegativeInt
    cuts: NonNegativeInt
    physics: Physics
    scenario: Scenario = Field(alias="muddle")
    fault_rate: float
    fault_kinds: tuple[FaultKind, ...] = tuple(FaultKind)


class _State(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    time_s: float
    counts: tuple[int, int, int]
    faults: dict[str, int]
    bodies: list[tuple[float, float, float, float, int]]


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
    save_rig(simulation.rig, folder / "rig.yaml")
    for number, cut in enumerate(simulation.cuts):
        save_cut(cut, folder / f"cut-{number}.json")
    recipe = {"physics": asdict(simulation.table.physics), "muddle": asdict(scenario), "fault_rate": fault_rate}
    if fault_kinds:
        recipe["fault_kinds"] = list(fault_kinds)
    write_json(folder / "recipe.json", {"seed": seed, "cuts": len(simulation.cuts), **recipe})


def save_state(simulation: Simulation, folder: Path) -> None:
    """Save the counts and every piece's pose. A piece on the nozzle is saved where it would land."""
    head = simulation.mechanism
    poses = [head.table.landing(body) if body is head.held else (body.pose, body.level) for body in simulation.bodies]
    state = _State(
        time_s=simulation.clock.now_s() - head.counting_from_s,
        counts=(head.picks, head.presses, head.collisions),
        faults=dict(head.injected),
        bodies=[(at.position.real, at.position.imag, at.turn.real, at.turn.imag, level) for at, level in poses],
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
    simulation = build_simulation(cuts, recipe.seed, rig=rig, physics=recipe.physics, scenario=recipe.scenario)
    simulation.mechanism.kinds = recipe.fault_kinds or tuple(FaultKind)
    if as_begun:
        return simulation, recipe.seed, recipe.fault_rate
    if len(state.bodies) != len(simulation.bodies):
        raise InputError(f"The simulated world in {folder} does not match its cuts. Start a new run.")
    for body, (x_mm, y_mm, cos, sin, level) in zip(simulation.bodies, state.bodies, strict=True):
        body.place(Pose(complex(x_mm, y_mm), complex(cos, sin)), level)
    head = simulation.mechanism
    head.picks, head.presses, head.collisions = state.counts
    head.injected.update(state.faults)
    simulation.clock.sleep(state.time_s)
    return simulation, recipe.seed, recipe.fault_rate
