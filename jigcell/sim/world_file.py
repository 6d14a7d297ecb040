"""The kinds of simulated world, and the file that varies one. docs/simulator.md describes both."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from jigcell.config.section import Lower, Section
from jigcell.sim.appearance import Appearance, Mat
from jigcell.sim.physics import Physics

_STREAM = 200
"""The number of the random stream for what a file leaves open, chosen to differ from the simulation's."""
_THICKNESS_MM, _CAPTURE_MM, _VACUUM_S = (1.5, 2.3), (0.13, 0.38), (0.1, 0.4)
_CREEP_MM, _SNUG_SHARE, _CLING_SHARE = 0.1, 0.1, 0.02


class WorldFile(Section):
    format: Literal[1] = 1
    base: Annotated[Literal["ideal", "cardboard"], Lower] = "cardboard"
    picture: str = ""
    """`generated`, `none` or a file. Without it, the base decides."""
    mat: Annotated[Mat, Lower] | None = None
    thickness_mm: Annotated[float, Field(ge=0.8, le=3.5)] | None = None
    capture_mm: Annotated[float, Field(ge=0.02, le=0.6)] | None = None
    creep_mm: Annotated[float, Field(ge=0, le=2)] | None = None
    snug_share: Annotated[float, Field(ge=0, le=1)] | None = None
    table_high_mm: Annotated[float, Field(ge=-20, le=20)] = 0.0

    @property
    def picture_kind(self) -> Literal["generated", "none", "file"]:
        word = self.picture.lower() or ("generated" if self.base == "cardboard" else "none")
        return "generated" if word == "generated" else "none" if word == "none" else "file"

    def physics(self, seed: int) -> Physics:
        physics = Physics(table_high_mm=self.table_high_mm)
        if self.base == "cardboard":
            rng = np.random.default_rng([seed, _STREAM])
            thickness_mm, capture_mm, vacuum_s = (
                rng.uniform(*span) for span in (_THICKNESS_MM, _CAPTURE_MM, _VACUUM_S)
            )
            physics = replace(
                _with_capture(physics, capture_mm),
                thickness_mm=thickness_mm,
                self_centring=False,
                creep_mm=_CREEP_MM,
                snug_share=_SNUG_SHARE,
                cling_share=_CLING_SHARE,
                vacuum_s=vacuum_s,
                rich_lens=True,
            )
        given = self.model_dump(include={"thickness_mm", "creep_mm", "snug_share"}, exclude_none=True)
        return _with_capture(replace(physics, **given), self.capture_mm or physics.nudge_mm)

    def appearance(self) -> Appearance:
        """Without the picture, if that is a file."""
        cardboard = self.base == "cardboard"
        picture: Literal["generated", "none"] = "generated" if self.picture_kind == "generated" else "none"
        return Appearance(self.mat or ("green" if cardboard else "black"), picture, card_edges=cardboard)


def _with_capture(physics: Physics, capture_mm: float) -> Physics:
    return replace(physics, nudge_mm=capture_mm, nudge_deg=physics.nudge_deg * capture_mm / physics.nudge_mm)
