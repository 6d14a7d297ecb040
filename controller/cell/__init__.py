"""The state machine and its journal."""

from controller.cell.journal import Journal, read_journal
from controller.cell.ledger import Ledger
from controller.cell.machine import Cell
from controller.cell.operator import ChangedMind, Operator, Order, Question
from controller.cell.states import State
from controller.cell.summary import summarise

__all__ = [
    "Cell",
    "ChangedMind",
    "Journal",
    "Ledger",
    "Operator",
    "Order",
    "Question",
    "State",
    "read_journal",
    "summarise",
]
