"""What every routine that moves pieces has to hand."""

from collections.abc import Callable
from dataclasses import dataclass

from jigcell.calibration import Station
from jigcell.events import Recorder
from jigcell.manipulation.foreign_objects import ObjectGuard
from jigcell.manipulation.nozzle import Nozzle
from jigcell.manipulation.pick_and_place import PickAndPlace
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.localizer import PieceLocalizer
from jigcell.vision.raster import Image

ImageSink = Callable[[str, Image], None]
"""Saves a picture under that name in the run's folder."""


@dataclass(frozen=True)
class ManipulationContext:
    station: Station
    inventory: PieceInventory
    record: Recorder
    keep: ImageSink
    localizer: PieceLocalizer
    nozzle: Nozzle
    pick_and_place: PickAndPlace
    guard: ObjectGuard

    @classmethod
    def of(
        cls, station: Station, inventory: PieceInventory, record: Recorder, keep: ImageSink
    ) -> "ManipulationContext":
        localizer, nozzle = PieceLocalizer(station, inventory, record), Nozzle(station)
        pick_and_place = PickAndPlace(station.rig, inventory, record, localizer, nozzle)
        return cls(
            station,
            inventory,
            record,
            keep,
            localizer,
            nozzle,
            pick_and_place,
            ObjectGuard(station, inventory, localizer),
        )
