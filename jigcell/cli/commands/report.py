"""`jigcell report`."""

from jigcell.cli.folders import RunArgument, claimed
from jigcell.cli.terminal import say
from jigcell.config.errors import InputError
from jigcell.outputs import outputs_of_run


def report(folder: RunArgument) -> None:
    """Write a run's report.html again from its journal, even if the run was killed or is still going.

    The report is one file that opens in any browser, with a replay of the assembly.
    """
    from jigcell.cell import RunState, read_journal
    from jigcell.cell.pieces import match_inventory
    from jigcell.console.report import REPORT, write_report
    from jigcell.events import start_of

    events = read_journal(folder)
    run_state = RunState.of(events)
    matches = match_inventory(run_state.inventory) if run_state.corners else None
    try:
        with claimed(folder, outputs_of_run(start_of(events).command), [REPORT]):
            say(f"Wrote {write_report(folder, events, matches)}")
    except OSError as error:
        raise InputError(f"Cannot write the report in {folder}: {error.strerror}. Check the folder.") from None
