"""The rig file: its schema, its loader and the shipped profiles."""

from jigcell.config.errors import InputError
from jigcell.config.loading import PROFILES, load_profile, load_rig, profile_text, save_rig
from jigcell.config.rig import Rig

__all__ = ["PROFILES", "InputError", "Rig", "load_profile", "load_rig", "profile_text", "save_rig"]
