"""What every routine that moves pieces has to hand."""

from collections.abc import Callable
from dataclasses import dataclass

from calibration import Station
from controller.motion.carrier import Carrier
from controller.motion.eyes import Eyes
from controller.motion.foreign_objects import ObjectGuard
from controller.motion.nozzle import Nozzle
from controller.motion.stock import Recorder, Stock
from controller.vision.raster import Image

Keeper = Callable[[str, Image], None]
"""Saves a picture under that name in the run's folder."""


@dataclass(frozen=True)
class Bench:
    station: Station
    stock: Stock
    record: Recorder
    keep: Keeper
    eyes: Eyes
    nozzle: Nozzle
    carrier: Carrier
    guard: ObjectGuard

    @classmethod
    def of(cls, station: Station, stock: Stock, record: Recorder, keep: Keeper) -> "Bench":
        eyes, nozzle = Eyes(station, stock, record), Nozzle(station)
        carrier = Carrier(station.rig, stock, record, eyes, nozzle)
        return cls(station, stock, record, keep, eyes, nozzle, carrier, ObjectGuard(station, stock, eyes))
