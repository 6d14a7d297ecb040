"""`simulate --seeds` and `--junit`: one run for each seed on all cores, with a table and a JUnit report."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from pickle import PicklingError
from xml.etree import ElementTree

import loky

from jigcell.app.assembly import require_unused
from jigcell.app.frontend import Extensions, Frontend
from jigcell.app.options import TrialOptions, ViewOptions, WorldOptions
from jigcell.app.results import SimulationResult, SweepResult
from jigcell.app.simulate import simulate
from jigcell.app.world import fault_kinds_of, make_world, scenario_of
from jigcell.calibration import CalibrationRefused
from jigcell.cell.journal import JOURNAL
from jigcell.config import InputError
from jigcell.config.files import write_atomically
from jigcell.drivers import RigFault, Stopped
from jigcell.outputs import SIMULATE
from jigcell.ownership import OutputFolder, check_writable, matches, output_folder, writing_to

MAX_SEEDS = 10_000
"""A round limit that catches a mistyped range. Even the smallest puzzle takes seconds for each seed."""
_MAX_JUNIT_BYTES = 50_000_000
"""Far more than the report of `MAX_SEEDS` seeds."""
_WORKER_IDLE_S = 30
"""A worker with nothing to do exits after this long, so that none outlives a parent that was killed."""


@dataclass(frozen=True)
class _SeedOutcome:
    run: SimulationResult | None
    failure: str | None
    wall_s: float


def parse_seeds(text: str) -> range:
    found = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise InputError(f"{text[:40]!r} is not a range of seeds. Give the first and the last, as in --seeds 1-20.")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def simulate_one(
    out: Path | None,
    junit: Path | None,
    world: WorldOptions,
    trial: TrialOptions,
    view: ViewOptions,
    frontend: Frontend,
) -> SimulationResult:
    """Simulate in this process. The JUnit report is also written if the simulated rig fails to calibrate."""
    if junit is None:
        return simulate(out, world, trial, view, frontend)
    _check_junit(junit, [out] if out else [])
    started_s = time.perf_counter()
    try:
        run = simulate(out, world, trial, view, frontend)
    except (CalibrationRefused, RigFault, Stopped) as error:
        _write_junit(junit, {world.seed: _SeedOutcome(None, str(error), time.perf_counter() - started_s)})
        raise
    _write_junit(junit, {world.seed: _SeedOutcome(run, run.failure, time.perf_counter() - started_s)})
    return run


def sweep(
    seeds: Sequence[int],
    out: Path | None,
    junit: Path | None,
    world: WorldOptions,
    trial: TrialOptions,
    view: ViewOptions,
    frontend: Frontend,
) -> SweepResult:
    """Bad options, and files that are in the way, are refused before any seed runs."""
    if not 0 < len(seeds) <= MAX_SEEDS:
        raise InputError(f"A sweep takes 1 to {MAX_SEEDS:,} seeds, not {len(seeds):,}. Change --seeds.")
    if world.seed != WorldOptions.seed:
        raise InputError("Both --seed and --seeds are given. Leave one out.")
    if view != ViewOptions():
        raise InputError("A sweep cannot be watched. Leave out --console, --speed, --host and --port, or use --seed.")
    fault_kinds_of(trial)
    make_world(replace(world, seed=seeds[0]), scenario_of(trial))
    folder = output_folder(out, "simulate", frontend.say)
    folders = {seed: folder / f"seed-{seed}" for seed in sorted(seeds)}
    OutputFolder(folder, SIMULATE).check_subfolders(f"{each.name}/{JOURNAL}" for each in folders.values())
    for each in folders.values():
        require_unused(each)
        OutputFolder(each, SIMULATE).check(SIMULATE.patterns, filter(None, world.input_files))
    if junit:
        _check_junit(junit, list(folders.values()))
    outcomes = _run_seeds(folders, world, trial, frontend)
    if junit:
        _write_junit(junit, outcomes)
    return SweepResult(
        folder,
        runs={seed: outcome.run for seed, outcome in outcomes.items() if outcome.run},
        failures={seed: outcome.failure for seed, outcome in outcomes.items() if outcome.failure},
        wall_s={seed: outcome.wall_s for seed, outcome in outcomes.items()},
    )


def _run_seeds(
    folders: dict[int, Path], world: WorldOptions, trial: TrialOptions, frontend: Frontend
) -> dict[int, _SeedOutcome]:
    def stop() -> None:
        raise Stopped("Stopped by the operator. jigcell resume continues any seed whose run had begun.")

    # Unlike multiprocessing, loky does not run the caller's script again in each worker, and it can send lambdas.
    workers = min(len(folders), loky.cpu_count())
    pool = loky.ProcessPoolExecutor(workers, timeout=_WORKER_IDLE_S, env={"OPENBLAS_NUM_THREADS": "1"})
    futures = {}
    try:
        with frontend.stopping_with(stop):
            frontend.progress("Simulating", 0, len(folders))
            for seed, folder in folders.items():
                futures[pool.submit(_run_seed, folder, replace(world, seed=seed), trial, frontend.extensions)] = seed
            for done, future in enumerate(as_completed(futures), 1):
                verb = "failed" if future.result().failure else "passed"
                frontend.progress(f"Seed {futures[future]} {verb}", done, len(folders))
    except PicklingError as error:
        raise InputError(
            "The matcher or the verdict rule cannot be sent to a worker process. Give one that holds no open file or "
            "lock, or run the seeds one at a time."
        ) from error
    finally:
        pool.shutdown(kill_workers=not all(future.done() for future in futures))
    return {seed: future.result() for future, seed in futures.items()}


def _run_seed(folder: Path, world: WorldOptions, trial: TrialOptions, extensions: Extensions) -> _SeedOutcome:
    started_s = time.perf_counter()
    try:
        run = simulate(folder, world, trial, ViewOptions(), Frontend(extensions))
    except (InputError, RigFault, Stopped) as error:
        return _SeedOutcome(None, str(error), time.perf_counter() - started_s)
    return _SeedOutcome(run, run.failure, time.perf_counter() - started_s)


def sweep_table(result: SweepResult) -> Iterator[str]:
    """One row for each seed, then why any failed."""
    rows = [["Seed", "Status", "Placed", "Joins", "Picks", "Faults", "Collisions", "Minutes"]]
    for seed in result.wall_s:
        run = result.runs.get(seed)
        rows.append([str(seed), run.status, *_figures(run)] if run else [str(seed), "error", *["-"] * 6])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(text.rjust(width) for text, width in zip(row, widths, strict=True))
    for seed, failure in result.failures.items():
        yield f"Seed {seed}: {failure}"
    count = len(result.wall_s)
    yield f"{count - len(result.failures)} of {count} seeds passed. Results are in {result.folder}"


def _figures(run: SimulationResult) -> list[str]:
    summary, world = run.summary, run.world
    counts = world["picks"], sum(world["faults"].values()), world["collisions"]
    placed, joins = f"{summary['placed']}/{summary['pieces']}", f"{run.joins_made}/{run.joins}"
    return [placed, joins, *map(str, counts), f"{summary['machine_time_s'] / 60:.1f}"]


def _check_junit(path: Path, run_folders: Sequence[Path]) -> None:
    """Refuse a report that would replace someone else's file, or take the place of a run's."""
    target = Path(os.path.realpath(path))
    for folder in (Path(os.path.realpath(each)) for each in run_folders):
        name = target.relative_to(folder).as_posix() if target.is_relative_to(folder) else ""
        taken = (JOURNAL, "world", "pieces", *SIMULATE.patterns)
        if folder.is_relative_to(target) or any(matches(pattern, name) for pattern in taken):
            raise InputError(f"The run needs {path} for its own results. Give another file with --junit.")
    with writing_to(path, "Give another file with --junit."):
        if os.path.lexists(path) and not _is_own_junit(path):
            raise InputError(
                f"{path} was not written by jigcell simulate, or has changed since, and would be replaced. "
                "Move it, or give another file with --junit."
            )
        nearest = next(parent for parent in target.parents if parent.exists())
        if not nearest.is_dir():
            raise InputError(f"Cannot write in {nearest}. Give another file with --junit.")
        check_writable(nearest)


def _is_own_junit(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_JUNIT_BYTES:
        return False
    content = path.read_bytes()
    return content == _with_digest(content.rpartition(b"\n<!--")[0])


def _with_digest(xml: bytes) -> bytes:
    """The report may be in any folder, so it carries its own digest in place of a manifest."""
    return xml + f"\n<!-- jigcell simulate, sha256 {hashlib.sha256(xml).hexdigest()} -->\n".encode()


def _write_junit(path: Path, outcomes: dict[int, _SeedOutcome]) -> None:
    """A run that is not complete is a failure. A seed with no run is an error."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="jigcell simulate")
    for seed, outcome in outcomes.items():
        case = ElementTree.SubElement(
            suite, "testcase", classname="jigcell.simulate", name=f"seed-{seed}", time=f"{outcome.wall_s:.3f}"
        )
        if outcome.failure:
            problem = ElementTree.SubElement(case, "failure" if outcome.run else "error")
            problem.set("message", _xml_text(outcome.failure))
            details = [*outcome.run.summary["to_do"], f"Results are in {outcome.run.folder}"] if outcome.run else []
            problem.text = "\n".join(map(_xml_text, details))
    for element in (root, suite):
        element.set("tests", str(len(outcomes)))
        element.set("failures", str(len(suite.findall("*/failure"))))
        element.set("errors", str(len(suite.findall("*/error"))))
        element.set("time", f"{sum(outcome.wall_s for outcome in outcomes.values()):.3f}")
    ElementTree.indent(root)
    _check_junit(path, [])  # Again, because the runs may have taken hours.
    with writing_to(path, "Give another file with --junit."):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _with_digest(ElementTree.tostring(root, "utf-8", xml_declaration=True)))


def _xml_text(text: str) -> str:
    """XML cannot hold control characters, which a path or a firmware's message may have."""
    return "".join(character if character.isprintable() else "?" for character in text)
