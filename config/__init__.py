"""The rig file: its schema, its loader and the shipped profiles."""

from config.errors import InputError
from config.rig import Rig

__all__ = ["InputError", "Rig"]
