"""Shorthands for putting a profile's driver on the test bench."""

from functools import cache

from jigcell.config import load_profile
from jigcell.testing.bench import Bench, with_settings

profile = cache(load_profile)


def changed(rig, **sections):
    """`rig`, or the profile of that name, with some keys of some sections replaced."""
    return with_settings(profile(rig) if isinstance(rig, str) else rig, **sections)


GRBLS = {
    "grbl": profile("grbl-servo"),
    "grblhal": profile("grbl"),
    "fluidnc": changed("grbl", arm={"options": {"firmware": "fluidnc"}}),
}


def texts(b, level):
    """What `doctor` would say of the arm at that level."""
    return " ".join(check.text for check in b.arm.examine() if check.level == level)


def bench(rig, *, built_as=None, home=True, **sections):
    return Bench.build(changed(rig, **sections), home=home, built_as=built_as and changed(built_as))
