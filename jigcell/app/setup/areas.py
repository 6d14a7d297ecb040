"""The step that shares the table between the assembly area, the supply and the fiducials."""

import math
from collections.abc import Iterator

from jigcell.app.commissioning import check_layout
from jigcell.app.setup.rig_file import Values
from jigcell.app.setup.session import Session
from jigcell.capacity import Puzzle, estimate, proposed_rig
from jigcell.capacity.estimate import MARGIN_MM
from jigcell.config import InputError, Rig
from jigcell.config.calibration import SetupRequest
from jigcell.config.section import Span
from jigcell.config.table import LARGEST_OVER_PITCH, Area
from jigcell.console.setup_page import Layout, Prompt
from jigcell.drivers import Check

# All assumed.
_ASPECT = 1.4  # A puzzle's long side over its short one.
_MAX_PIECES, _MIN_PIECES, _FEWER = 2_000, 4, 0.93  # The counts that are tried for a proposal.
_FIELD_SHARE = 0.88  # Of a picture, whose rim may be lost to tilt and distortion.
_FIDUCIAL_MM = 15.0  # From a fiducial's middle to the edge of its paper.
_HEAD_MM = 35.0  # A parked head hides so much round the nozzle from a fixed camera.


def lay_out_table(session: Session) -> None:
    file, page = session.file, session.page
    session.homed_arm(file.load())
    proposal = proposed_table(file.load())
    keeps = file.is_owners("table.assembly") or file.progress.laid_out
    values: Values = {} if keeps or not proposal else proposal

    def check(layout: Layout) -> list[Check]:
        nonlocal values
        values = _as_values(layout)
        return _checks(session, values)

    text = [
        "Loose pieces lie in the supply, and the puzzle is built in the assembly area. The fiducials are stickers by "
        "which the machine finds its place after each homing.",
        "Drag anything that is off the mat or in the way. Drag a corner to resize an area. To see where a place is, "
        "jog the nozzle, which is the red dot.",
    ]
    choices = {"next": "Use this layout"} | ({"propose": "Propose again"} if proposal else {})
    while True:
        page.overview.layout = layout_of(file.preview(values)).model_dump()
        prompt = Prompt(
            "Lay out the table", text, choices, live_checks=_checks(session, values), jog=["x", "y"], show=["areas"]
        )
        if session.ask(prompt, check).choice == "propose":
            values = proposal or {}
        elif problems := [each for each in _checks(session, values) if each.level == "problem"]:
            page.notify(problems[0].text)
            values = values if _is_valid(session, values) else {}
        else:
            break
    file.progress.laid_out = True
    file.write(values)
    _stick_fiducials(session, file.load())


def _stick_fiducials(session: Session, rig: Rig) -> None:
    text = [
        "Cut out the fiducials from the second printed page. The nozzle will point at the place for each in turn.",
        "They stay there for good, so stick them to something that cannot shift.",
    ]
    choices = {"next": "Go to the first place", "stuck": "They are there already"}
    if session.ask(Prompt("Stick the fiducials down", text, choices, show=["target"])).choice == "next":
        for number, place in enumerate(places := rig.table.fiducials_mm, 1):
            session.go(complex(*place))
            button = "Done" if number == len(places) else "Done. Go to the next"
            text = ["Stick a fiducial down flat, with its middle under the cup and its edges along the table's."]
            session.ask(Prompt(f"Fiducial {number} of {len(places)}", text, {"next": button}, ring_mm=place))
    session.rehearse(SetupRequest(setup="stick_fiducials", fiducials_mm=rig.table.fiducials_mm))


def proposed_table(rig: Rig, *, camera_known: bool = True) -> Values | None:
    """The layout for the largest puzzle of the rig's pieces that fits. None if none does, or the arm is jointed."""
    x_mm, y_mm = _usable_mm(rig) if camera_known else (rig.arm.workspace.x_mm, rig.arm.workspace.y_mm)
    space = rig.arm.workspace.model_copy(update={"x_mm": x_mm, "y_mm": y_mm})
    usable = rig.model_copy(update={"arm": rig.arm.model_copy(update={"workspace": space})})
    for puzzle in _puzzles(rig) if x_mm[0] < x_mm[1] and y_mm[0] < y_mm[1] else ():
        if (proposed := proposed_rig(usable, puzzle)) and not estimate(proposed, puzzle).shortfall:
            return _as_values(layout_of(proposed))
    return None


def layout_of(rig: Rig) -> Layout:
    table = rig.table
    spans = [(area.x_mm, area.y_mm) for area in (table.assembly, *table.supply)]
    return Layout(assembly=spans[0], supply=tuple(spans[1:]), fiducials_mm=table.fiducials_mm)


def _as_values(layout: Layout) -> Values:
    def tidy(pair: tuple[float, float]) -> list[float]:
        return [round(mm) if abs(mm - round(mm)) < 0.05 else round(mm, 1) for mm in pair]

    assembly, *supply = ({"x_mm": tidy(x), "y_mm": tidy(y)} for x, y in (layout.assembly, *layout.supply))
    return {"table.assembly": assembly, "table.supply": supply, "table.fiducials_mm": [*map(tidy, layout.fiducials_mm)]}


def _puzzles(rig: Rig) -> Iterator[Puzzle]:
    """Puzzles of the rig's pieces, from the largest down."""
    pitch_mm, count = rig.pieces.largest_mm / LARGEST_OVER_PITCH, _MAX_PIECES
    while count >= _MIN_PIECES:
        short_mm = pitch_mm * math.sqrt(count / _ASPECT)
        yield Puzzle(count, (_ASPECT * short_mm, short_mm), rig.pieces.thickness_mm)
        count = min(round(count * _FEWER), count - 1)


def _seen_mm(rig: Rig) -> tuple[Span, Span]:
    """The part of the table that the camera can see."""
    camera, space = rig.camera, rig.arm.workspace
    width, depth = (size / camera.px_per_mm for size in camera.resolution_px)
    quarters, rest = divmod(camera.roll_deg + 45, 90)
    width, depth = (depth, width) if quarters % 2 else (width, depth)
    skew = math.radians(abs(rest - 45))
    half = _FIELD_SHARE / 2 / (math.cos(skew) + max(width / depth, depth / width) * math.sin(skew))
    spans = (space.x_mm, space.y_mm) if camera.mount == "head" else ((0.0, 0.0), (0.0, 0.0))
    x_mm, y_mm = (
        (low + centre - half * size, high + centre + half * size)
        for (low, high), centre, size in zip(spans, camera.centre_mm, (width, depth), strict=True)
    )
    return x_mm, y_mm


def _usable_mm(rig: Rig) -> tuple[Span, Span]:
    """The part that the nozzle reaches and the camera sees, in whole millimetres."""
    space = rig.arm.workspace
    (left, right), (bottom, top) = (
        (math.ceil(max(reach[0], seen[0])), math.floor(min(reach[1], seen[1])))
        for reach, seen in zip((space.x_mm, space.y_mm), _seen_mm(rig), strict=True)
    )
    if rig.camera.mount == "fixed" and (park := rig.camera.park_mm) and bottom - _HEAD_MM < park[1] < top + _HEAD_MM:
        if park[0] < (left + right) / 2:
            left = max(left, math.ceil(park[0] + _HEAD_MM))
        else:
            right = min(right, math.floor(park[0] - _HEAD_MM))
    return (left, right), (bottom, top)


def _is_valid(session: Session, values: Values) -> bool:
    try:
        session.file.preview(values)
    except InputError:
        return False
    return True


def _checks(session: Session, values: Values) -> list[Check]:
    try:
        rig = session.file.preview(values)
    except InputError as error:
        return [Check("problem", str(error))]
    if problems := [check for check in check_layout(rig) if check.level == "problem"]:
        return problems
    return [*_unseen(rig), _capacity(rig)]


def _unseen(rig: Rig) -> Iterator[Check]:
    (left, right), (bottom, top), half = *_seen_mm(rig), _FIDUCIAL_MM
    parts = {"the assembly area": [rig.table.assembly], "the supply": list(rig.table.supply)}
    parts["a fiducial"] = [
        Area(x_mm=(x - half, x + half), y_mm=(y - half, y + half)) for x, y in rig.table.fiducials_mm
    ]
    for name, areas in parts.items():
        if any(a.x_mm[0] < left or a.x_mm[1] > right or a.y_mm[0] < bottom or a.y_mm[1] > top for a in areas):
            yield Check("warning", f"The camera may not see all of {name}. Move it towards the middle.")


def _capacity(rig: Rig) -> Check:
    if (puzzle := next((each for each in _puzzles(rig) if not estimate(rig, each).shortfall), None)) is None:
        return Check("warning", "No puzzle of these pieces fits. Make the assembly area or the supply larger.")
    width, depth = (size - 2 * MARGIN_MM for size in rig.table.assembly.size_mm)
    return Check(
        "ok",
        f"This takes about {puzzle.pieces} pieces of this size, and a puzzle of up to {width:.0f} x {depth:.0f} mm. "
        f"About {estimate(rig, puzzle).supply_spots} lie apart in the supply; more come in loads, and are stacked.",
    )
