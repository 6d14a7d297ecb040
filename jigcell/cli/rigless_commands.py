"""The commands that need no rig."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jigcell.app.options import (
    DEFAULT_NOISE_MM,
    DEFAULT_PITCH_MM,
    BoxOptions,
    Firmware,
    TrialOptions,
    ViewOptions,
    WorldOptions,
)
from jigcell.cli import options
from jigcell.cli.terminal import exit_with, say
from jigcell.options import Metric, PolicyName, Strategy


def simulate(
    out: options.Out = None,
    seeds: Annotated[
        str | None,
        Option(metavar="A-B", help="Run each of these seeds in DIR/seed-N, on all cores, and print a table."),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML, with a test for each seed.")] = None,
    policy: options.Policy = PolicyName.BELIEFS,
    size: options.Size = None,
    cut: options.Cut = None,
    seed: options.Seed = 1,
    outline_noise: options.Noise = DEFAULT_NOISE_MM,
    protocol: options.Protocol = Firmware.GRBL,
    camera: options.Camera = None,
    rig: options.SimulatedRig = None,
    world: options.World = "ideal",
    picture: options.Picture = None,
    pitch: options.Pitch = DEFAULT_PITCH_MM,
    table: options.Table = None,
    faults: options.Faults = 0.0,
    fault_kinds: options.FaultKinds = None,
    touching: options.Touching = None,
    face_down: options.FaceDown = 0,
    missing: options.Missing = 0,
    no_feedback: options.NoFeedback = False,
    no_withdrawal: options.NoWithdrawal = False,
    no_calibration: options.NoCalibration = False,
    console: options.Console = False,
    speed: options.Speed = None,
    host: options.Host = None,
    port: options.Port = None,
) -> None:
    """Calibrate a simulated rig, and let the cell assemble a puzzle on it.

    Writes report.html, summary.json (what the cell believes), world.json (what is true), the journal, and pictures.
    Exits 0 only if both say that the puzzle is whole, for every seed.
    """
    from jigcell.app.sweep import parse_seeds, simulate_one, sweep, sweep_table
    from jigcell.cli.frontend import Terminal
    from jigcell.cli.summaries import run_and_exit

    chosen = WorldOptions(size, cut, seed, outline_noise, protocol, camera, rig, world, picture, pitch, table)
    baselines = not no_feedback, not no_withdrawal, not no_calibration
    trial = TrialOptions(faults, fault_kinds, touching, face_down, missing, *baselines, policy)
    view = ViewOptions(console, host, port, speed)
    if seeds is None:
        run_and_exit(lambda terminal: simulate_one(out, junit, chosen, trial, view, terminal))
    with Terminal() as terminal:
        result = sweep(parse_seeds(seeds), out, junit, chosen, trial, view, terminal)
    for line in sweep_table(result):
        say(line)
    exit_with(result.status)


def solve(
    paths: options.Photos,
    out: options.Out = None,
    metric: Annotated[
        Metric, Option(help="How joins are scored; auto weighs the others by what the photos show.")
    ] = Metric.AUTO,
    strategy: Annotated[
        Strategy, Option(help="How the layout is searched for; rows and inward are greedy baselines.")
    ] = Strategy.BEAM,
    positions: options.Positions = None,
    lid: options.Lid = None,
    size: options.BoxSize = None,
    pieces: options.BoxPieces = None,
) -> None:
    """Solve a puzzle from photos of its pieces, laid apart on a plain background.

    Writes solution.json, assembled.png and an annotated copy of each photo.
    Exits 1 if pieces are missing or left over, or any place is in doubt.
    """
    from jigcell.app.box import read_box
    from jigcell.app.solve import solve_into
    from jigcell.cli.frontend import Terminal
    from jigcell.cli.summaries import solve_summary
    from jigcell.ownership import output_folder

    box = read_box(BoxOptions(lid, size, pieces))
    folder = output_folder(out, "solve", say)
    with Terminal() as terminal:
        solved = solve_into(folder, paths, positions, metric, strategy, terminal, box)
    for line in solve_summary(solved, folder):
        say(line)
    exit_with("complete" if solved.solution.complete else "incomplete")


def guide(
    photos: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PATH]", help="Photos of the loose pieces. Without any, add them on the page.", readable=False
        ),
    ] = None,
    out: options.Out = None,
    built: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A photo of a part that is built already.", readable=False)
    ] = None,
    positions: options.Positions = None,
    lid: options.Lid = None,
    size: options.BoxSize = None,
    pieces: options.BoxPieces = None,
    policy: options.Policy = PolicyName.BELIEFS,
    host: options.Host = None,
    port: options.Port = None,
) -> None:
    """Assemble a puzzle by hand, led piece by piece by a web page. No robot is needed.

    Photograph the pieces laid apart on a plain background, and leave them lying there.
    To use a phone, and take the photos with it: jigcell guide --host 0.0.0.0
    Every answer is saved, and jigcell resume goes on another day.
    """
    from jigcell.app.box import read_box
    from jigcell.app.guide import guide
    from jigcell.cli.summaries import run_and_exit

    box = read_box(BoxOptions(lid, size, pieces))
    view = ViewOptions(True, host, port)
    run_and_exit(lambda terminal: guide(photos or [], positions, out, view, terminal, box, policy, built or []))


def emulate(
    out: options.Out = None,
    speed: Annotated[
        float, Option("--speed", "--speed-up", metavar="FACTOR", help="How many times faster the machine moves.")
    ] = 1.0,
    tcp: Annotated[
        bool, Option("--tcp", help="Serve the firmware on loopback TCP, not a pseudo-terminal; Klipper as Moonraker.")
    ] = sys.platform == "win32",
    port: Annotated[
        int | None, Option(metavar="N", help="The firmware's TCP port. Implies --tcp.", show_default="any free one")
    ] = None,
    size: options.Size = None,
    cut: options.Cut = None,
    seed: options.Seed = 1,
    outline_noise: options.Noise = DEFAULT_NOISE_MM,
    protocol: options.Protocol = Firmware.GRBL,
    camera: options.Camera = None,
    rig: options.SimulatedRig = None,
    world: options.World = "ideal",
    picture: options.Picture = None,
    pitch: options.Pitch = DEFAULT_PITCH_MM,
    faults: options.Faults = 0.0,
    fault_kinds: options.FaultKinds = None,
) -> None:
    """Serve a simulated rig for the other commands to use, until Ctrl-C.

    Writes DIR/rig.yaml once it is ready, and keeps DIR/world.json current.
    Only the grbl gantry is built to the puzzle's size. On any other rig the default puzzle is 4x6.
    """
    from jigcell.app.simulate import emulate
    from jigcell.cli.frontend import Terminal

    chosen = WorldOptions(size, cut, seed, outline_noise, protocol, camera, rig, world, picture, pitch)
    emulate(out, chosen, TrialOptions(faults, fault_kinds), speed, tcp, port, Terminal())
