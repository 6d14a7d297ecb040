"""What a run's report costs to write, and how smoothly its views draw. The console has the same views.

python -m benchmarks.pages DIR...

Each DIR holds a finished run, such as that of `jigcell simulate --size 25x40`. Give a small one too, as the baseline.
Times are CPU time. It needs Chromium.
"""

import argparse
import shutil
import time
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from jigcell.cell import RunState, read_journal
from jigcell.cell.pieces import match_inventory
from jigcell.console.report import write_report

FRAMES = 60
MOVE = """async ([moving, frames]) => {
  const [scrub, map] = [document.getElementById("scrub"), document.getElementById("map")];
  map.scrollIntoView();
  for (let n = 0; n < frames; n++) {
    if (moving === "pan") map.dispatchEvent(new KeyboardEvent("keydown", { key: n % 2 ? "ArrowLeft" : "ArrowRight" }));
    else Object.assign(scrub, { value: scrub.max - frames + n }).dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
}"""


def in_browser(browser: Browser, report: Path) -> list[float]:
    """The CPU seconds of the page's thread: to open, to replay the last events, and to pan."""
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def used_s() -> float:
            return next(
                m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime"
            )

        page.goto(report.resolve().as_uri())
        page.wait_for_timeout(2000)
        marks = [0.0, used_s()]
        for moving in ("run", "pan"):
            page.evaluate(MOVE, [moving, FRAMES])
            marks.append(used_s())
    return [after - before for before, after in pairwise(marks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    folders = parser.parse_args().folders
    print("| Pieces | Writing, s | Size, MB | Opening, s | An event, ms | A frame of panning, ms |")
    print("|---|---|---|---|---|---|")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for folder in folders:
            events = read_journal(folder)
            matches = match_inventory(RunState.of(events).inventory)
            began_s = time.process_time()
            report = write_report(folder, events, matches)
            writing_s = time.process_time() - began_s
            opening_s, run_s, pan_s = in_browser(browser, report)
            print(
                f"| {len(matches.pieces):,} | {writing_s:.2f} | {report.stat().st_size / 1e6:.1f} | {opening_s:.1f} "
                f"| {1000 * run_s / FRAMES:.0f} | {1000 * pan_s / FRAMES:.0f} |"
            )


if __name__ == "__main__":
    main()
