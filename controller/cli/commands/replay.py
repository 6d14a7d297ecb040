"""`jigcell replay`."""

from collections import Counter

import typer

from controller.cli.folders import RunArgument
from controller.cli.terminal import Exit, progress, say

_MOST_SHOWN = 10


def replay(folder: RunArgument) -> None:
    """Make a run's decisions again from its journal, with no rig, and check that they come out the same.

    Exits 1 if any differs, as it may under another release of jigcell.
    """
    from controller.cell import read_journal
    from controller.cell.replay import replay as decisions_of

    records = read_journal(folder)
    kinds, differing = Counter[str](), []
    with progress() as report:
        for decision in decisions_of(records):
            report("Replaying", decision.number, len(records))
            kinds[decision.recorded["kind"]] += 1
            if decision.differences:
                differing.append(decision)
    for decision in differing[:_MOST_SHOWN]:
        say(f"Record {decision.number} ({decision.recorded['kind']}) differs in: {', '.join(decision.differences)}.")
    say(
        f"{kinds.total() - len(differing)} of {kinds.total()} decisions came out the same "
        f"(matchings {kinds['matched']}, plans {kinds['plan']}, choices of piece {kinds['chosen']})."
    )
    raise typer.Exit(Exit.INCOMPLETE if differing else Exit.DONE)
