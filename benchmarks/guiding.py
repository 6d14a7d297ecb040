"""The guide on real photos, answered from each set's truth, as Markdown. Exits 1 unless every puzzle ends whole.

JIGCELL_DATA=... python -m benchmarks.guiding [--seeds FIRST LAST]

The seeds choose which answers are wrong.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.solving import data, header
from jigcell.options import Metric
from tests.guided import assemble_guided, photographed

SETS = {"touching-48": Metric.SHAPE, "fronts-1008": Metric.AUTO}
WRONG_SHARE = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(301, 303), metavar=("FIRST", "LAST"))
    first, last = parser.parse_args().seeds
    print(
        header(
            "Set", "Metric", "Wrong answers", "Whole", "Offers a piece", "Taken out", "95% of waits, s", "Longest, s"
        )
    )
    failed = False
    for name, metric in SETS.items():
        box = photographed(data() / "puzzles" / name)
        for share, seed in [(0, 0), *((WRONG_SHARE, seed) for seed in range(first, last + 1))]:
            with tempfile.TemporaryDirectory() as folder:
                outcome = assemble_guided(box, Path(folder), metric, share, seed)
            puzzler, failed = outcome.puzzler, failed or not outcome.whole
            print(
                f"| {name} | {metric} | {puzzler.wrong_answers} | {'yes' if outcome.whole else 'no'} | "
                f"{puzzler.offers / len(box.found):.3f} | {puzzler.lifts} | {np.quantile(puzzler.waits_s, 0.95):.2f} | "
                f"{max(puzzler.waits_s):.1f} |",
                flush=True,
            )
    sys.exit(failed)


if __name__ == "__main__":
    main()
