"""The first release's `config`. See compat/README.md."""

from jigcell.config import PROFILES, InputError, Rig, load_profile, load_rig, profile_text, save_rig

__all__ = ["PROFILES", "InputError", "Rig", "load_profile", "load_rig", "profile_text", "save_rig"]
