"""The cell's state machine, with its policies and its journal. Start at `machine`."""

from jigcell.cell.journal import Journal, read_journal
from jigcell.cell.machine import Cell
from jigcell.cell.run_state import RunState
from jigcell.cell.states import State
from jigcell.cell.summary import summarise

__all__ = ["Cell", "Journal", "RunState", "State", "read_journal", "summarise"]
