"""`jigcell replay`."""

from collections import Counter

import typer

from jigcell.cli.folders import RunArgument
from jigcell.cli.terminal import Exit, progress, say

_MOST_SHOWN = 10


def replay(folder: RunArgument) -> None:
    """Make a run's decisions again from its journal, with no rig, and check that they come out the same.

    Exits 1 if any differs, as it may under another release of jigcell.
    """
    from jigcell.cell import read_journal
    from jigcell.cell.replay import replay as decisions_of

    events = read_journal(folder)
    kinds, differing = Counter[str](), []
    with progress() as report:
        for decision in decisions_of(events):
            report("Replaying", decision.number, len(events))
            kinds[decision.recorded.kind] += 1
            if decision.differences:
                differing.append(decision)
    for decision in differing[:_MOST_SHOWN]:
        say(f"Record {decision.number} ({decision.recorded.kind}) differs in: {', '.join(decision.differences)}.")
    say(
        f"{kinds.total() - len(differing)} of {kinds.total()} decisions came out the same "
        f"(matchings {kinds['matched']}, plans {kinds['plan']}, choices of piece {kinds['chosen']})."
    )
    raise typer.Exit(Exit.INCOMPLETE if differing else Exit.DONE)
