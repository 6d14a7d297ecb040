"""The step that shares the table between the assembly area, the supply and the fiducials."""

from collections.abc import Iterator

from jigcell.app.commissioning import check_layout
from jigcell.app.setup.proposal import proposed_table, puzzles, seen_mm
from jigcell.app.setup.rig_file import Values
from jigcell.app.setup.session import Session
from jigcell.capacity import estimate
from jigcell.capacity.estimate import MARGIN_MM
from jigcell.config import InputError, Rig
from jigcell.config.calibration import SetupRequest
from jigcell.config.table import FIDUCIAL_PAPER_MM, Area
from jigcell.console.setup_page import Layout, Prompt
from jigcell.drivers import Check
from jigcell.drivers.printers import review_homing_spot

LAYOUT_KEYS = ("table.assembly", "table.supply", "table.fiducials_mm")
_TEXT = (
    "Loose pieces lie in the supply, and the puzzle is built in the assembly area. The fiducials are stickers by which "
    "the machine finds its place after each homing.",
    "Drag anything that is off the mat or in the way, or drag a corner to resize an area. To see where a place is, jog "
    "the nozzle, which is the red dot.",
)
_NO_PROPOSAL = Check(
    "warning",
    "Too little of the table is both in reach and in view to propose a layout. Mount the camera nearer to the nozzle "
    "and do the step Picture again, or place the areas yourself.",
)


def lay_out_table(session: Session) -> None:
    file, page = session.file, session.page
    session.homed_arm(rig := file.load())
    session.camera.open(rig)
    proposal = proposed_table(rig)
    keeps = file.is_owners(*LAYOUT_KEYS) or file.progress.laid_out
    layout = layout_of(proposal if proposal and not keeps else rig)

    def take(dragged: Layout) -> list[Check]:
        nonlocal layout
        layout, page.overview.layout = dragged, dragged.model_dump()
        return _checks(session, layout)

    choices = {"next": "Use this layout"} | ({"propose": "Propose again"} if proposal else {})
    notes = [] if proposal or keeps or rig.arm.workspace.ring else [_NO_PROPOSAL]
    while True:
        prompt = Prompt(
            "Lay out the table",
            _TEXT,
            choices,
            checks=notes,
            live_checks=take(layout),
            jog=["x", "y"],
            show=["areas", "click"],
        )
        if session.ask(prompt, take).choice == "propose" and proposal:
            layout = layout_of(proposal)
        elif problems := [each for each in _checks(session, layout) if each.level == "problem"]:
            page.notify(problems[0].text)
        else:
            break
    file.progress.laid_out = True
    file.write({} if layout == layout_of(rig) else layout_values(layout))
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


def layout_of(rig: Rig) -> Layout:
    table = rig.table
    spans = [(area.x_mm, area.y_mm) for area in (table.assembly, *table.supply)]
    return Layout(assembly=spans[0], supply=tuple(spans[1:]), fiducials_mm=table.fiducials_mm)


def layout_values(layout: Layout) -> Values:
    def tidy(pair: tuple[float, float]) -> list[float]:
        return [round(mm) if abs(mm - round(mm)) < 0.05 else round(mm, 1) for mm in pair]

    assembly, *supply = ({"x_mm": tidy(x), "y_mm": tidy(y)} for x, y in (layout.assembly, *layout.supply))
    return dict(zip(LAYOUT_KEYS, (assembly, supply, [*map(tidy, layout.fiducials_mm)]), strict=True))


def _checks(session: Session, layout: Layout) -> list[Check]:
    try:
        rig = session.file.preview(layout_values(layout))
    except InputError as error:
        return [Check("problem", str(error))]
    spot = [review_homing_spot(rig, rig.arm.z_home_mm, "move that place")] if rig.arm.z_home_mm else []
    problems = [check for check in (*check_layout(rig), *spot) if check.level == "problem"]
    return problems or [*_unseen(rig), _capacity(rig)]


def _unseen(rig: Rig) -> Iterator[Check]:
    (left, right), (bottom, top) = seen_mm(rig)
    parts = {
        "the assembly area": [rig.table.assembly],
        "the supply": list(rig.table.supply),
        "a fiducial": [Area.around(place, FIDUCIAL_PAPER_MM) for place in rig.table.fiducials_mm],
    }
    for name, areas in parts.items():
        if any(a.x_mm[0] < left or a.x_mm[1] > right or a.y_mm[0] < bottom or a.y_mm[1] > top for a in areas):
            yield Check("warning", f"The camera may not see all of {name}. Move it towards the middle.")


def _capacity(rig: Rig) -> Check:
    if (puzzle := next((each for each in puzzles(rig) if not estimate(rig, each).shortfall), None)) is None:
        return Check("warning", "No puzzle of these pieces fits. Make the assembly area or the supply larger.")
    width, depth = (size - 2 * MARGIN_MM for size in rig.table.assembly.size_mm)
    return Check(
        "ok",
        f"This takes about {puzzle.pieces} pieces of this size, and a puzzle of up to {width:.0f} x {depth:.0f} mm. "
        f"About {estimate(rig, puzzle).supply_spots} lie apart in the supply; more come in loads, and are stacked.",
    )
