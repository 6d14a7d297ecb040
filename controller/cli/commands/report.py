"""`jigcell report`."""

from config.errors import InputError
from controller.cli.folders import RunArgument, claimed
from controller.cli.terminal import say
from controller.outputs import outputs_of_run


def report(folder: RunArgument) -> None:
    """Write a run's report.html again from its journal, even if the run was killed or is still going.

    The report is one file that opens in any browser, with a replay of the assembly.
    """
    from controller.cell import Ledger, read_journal
    from controller.cell.pieces import match_stock
    from controller.console.report import REPORT, write_report

    records = read_journal(folder)
    ledger = Ledger.of(records)
    matches = match_stock(ledger.stock) if ledger.corners else None
    try:
        with claimed(folder, outputs_of_run(records[0].get("command")), [REPORT]):
            say(f"Wrote {write_report(folder, records, matches)}")
    except OSError as error:
        raise InputError(f"Cannot write the report in {folder}: {error.strerror}. Check the folder.") from None
