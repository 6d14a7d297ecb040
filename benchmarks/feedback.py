"""What feedback adds: the same puzzles with no feedback, with the paper's loop, and with beliefs.

python -m benchmarks.feedback [--size 6x8] [--noises MM...] [--seeds FIRST LAST] [--jobs N] [--plot FILE]

The pieces are blank cardboard. The arm is that of `tests.cell.blind_arm`: the seating search and the contact physics
are real, but there is no camera or machine. `benchmarks.assembling cardboard-noisy` runs the whole simulator.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from jigcell.app.options import WorldOptions
from jigcell.app.world import make_world
from jigcell.config import InputError
from jigcell.options import PolicyName
from tests.cell.blind_arm import assemble_blind

BLANK = str(Path(__file__).parent / "worlds" / "blank.yaml")
LOOPS = {
    "No feedback": ({"feedback": False}, "#8a8a8a", "s:"),
    "Frame first (the paper)": ({"policy": PolicyName.FRAME_FIRST}, "#d9730d", "^--"),
    "Beliefs": ({"policy": PolicyName.BELIEFS}, "#1261a0", "o-"),
}
"""Each loop's settings, and the colour and style of its line."""


def run(size: str, loop: str, noise_mm: float, seed: int) -> tuple[bool, float]:
    """Whether the puzzle was finished, and the picks a piece. A run that is refused before a pick has none."""
    world = make_world(WorldOptions(size=[size], seed=seed, outline_noise=noise_mm, world=BLANK))
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = assemble_blind(world, Path(folder), **LOOPS[loop][0])
        except InputError:
            return False, np.nan
    complete = result.summary["status"] == "complete"
    if complete and not result.whole:
        print(f"{loop}, {noise_mm} mm, seed {seed}: a false claim")
    return complete and result.whole, world.mechanism.picks / len(world.bodies)


def plot(noises_mm: list[float], results: dict, title: str) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    finished, tries = figure.subplots(1, 2, sharex=True)
    for loop, (_, colour, style) in LOOPS.items():
        whole, picks = np.array([results[loop, noise_mm] for noise_mm in noises_mm]).transpose(2, 0, 1)
        finished.plot(noises_mm, whole.mean(axis=1), style, color=colour, label=loop, clip_on=False)
        tries.plot(noises_mm, np.nanmedian(picks, axis=1), style, color=colour)
    finished.set(title="Puzzles finished", ylim=(0, 1.03))
    finished.yaxis.set_major_formatter(PercentFormatter(1))
    tries.set(title="Tries a piece, finished or not (median)", ylim=(0, None))
    for axes in (finished, tries):
        axes.set(xlabel="Noise in the outlines (mm)", xticks=noises_mm)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=len(LOOPS), frameon=False)
    figure.suptitle(title, fontsize="medium")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="6x8")
    parser.add_argument("--noises", type=float, nargs="+", default=[0.15, 0.25, 0.3, 0.35, 0.4], metavar="MM")
    parser.add_argument("--seeds", type=int, nargs=2, default=(641, 645), metavar=("FIRST", "LAST"))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--plot", type=Path, default=Path("feedback.png"), metavar="FILE")
    args = parser.parse_args()
    seeds, results = range(args.seeds[0], args.seeds[1] + 1), {}
    with ProcessPoolExecutor(args.jobs) as pool:
        started = {
            key: [pool.submit(run, args.size, *key, seed) for seed in seeds] for key in product(LOOPS, args.noises)
        }
        for (loop, noise_mm), runs in started.items():
            results[loop, noise_mm] = [each.result() for each in runs]
            whole, picks = zip(*results[loop, noise_mm], strict=True)
            print(f"{loop}, {noise_mm} mm: {sum(whole)} of {len(runs)}, {np.nanmedian(picks):.2f} tries", flush=True)
    title = f"A blank {args.size} in simulated cardboard, {len(seeds)} puzzles a point"
    plot(args.noises, results, title).savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
