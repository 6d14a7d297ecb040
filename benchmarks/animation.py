"""Makes docs/assembly.gif, by filming the replay in the report of a simulated run. It needs Chromium.

python -m benchmarks.animation [--run DIR]
"""

import argparse
import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import jigcell

GIF = Path(__file__).parents[1] / "docs" / "assembly.gif"
MAX_BYTES = 1_500_000
RUN = {"size": (6, 9), "seed": 26, "world": "cardboard"}
FRAME_MS, REFUTED_MS, FIRST_MS, LAST_MS = 100, 900, 900, 2500
LAYOUT = """
.report main { padding: 0; }
.report .views { grid-template: "map matrix" 290px "map join" 230px / 3fr 2fr; gap: 8px; padding: 8px; }
.scrubber { position: static; }
.log, .zoom, .find, .facts, .actions, .matrix .legend, .legend li:last-child, .facts + .history { display: none; }
.join .stage { flex: 1; }
#detail { flex: none; height: 38px; overflow: hidden; white-space: nowrap; font-size: 12.5px; }
"""
SCRUB = """count => new Promise((drawn) => {
  Object.assign(document.getElementById("scrub"), { value: count }).dispatchEvent(new Event("input"));
  requestAnimationFrame(() => requestAnimationFrame(drawn));
})"""


def frames_of(events: list[dict]) -> list[tuple[int, int]]:
    """For each frame of the film: how many events precede it, and for how many milliseconds it is shown."""
    frames = []
    for count, (event, before) in enumerate(zip(events[1:], events, strict=False), 2):
        if event["kind"] == "plan" and not frames:
            frames.append((count, FIRST_MS))
        elif event["kind"] == "verdict":
            frames.append((count, FRAME_MS if event["trial"]["verdict"] == "correct" else REFUTED_MS))
        elif frames and event["kind"] == "moving" and before["kind"] != "moving":
            frames.append((count, FRAME_MS))
    return [*frames, (len(events), LAST_MS)]


def film(report: Path) -> None:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 900, "height": 900}
        )
        page.goto(report.resolve().as_uri())
        page.add_style_tag(content=LAYOUT)
        frames, pictures = frames_of(json.loads(page.locator("#data").text_content())["events"]), []
        for count, _ in frames:
            page.evaluate(SCRUB, count)
            pictures.append(Image.open(io.BytesIO(page.locator(".views").screenshot())).convert("RGB"))
    # One palette for all frames lets each be stored as its difference from the last.
    longest = sorted(range(len(frames)), key=lambda number: -frames[number][1])[:4]
    samples = [pictures[number] for number in (*longest, len(frames) // 3)]
    sheet = Image.new("RGB", (samples[0].width, len(samples) * samples[0].height))
    for number, sample in enumerate(samples):
        sheet.paste(sample, (0, number * sample.height))
    palette = sheet.quantize(200, Image.Quantize.MAXCOVERAGE, kmeans=4)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    first.save(GIF, save_all=True, append_images=rest, duration=[ms for _, ms in frames], loop=0, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--run", type=Path, metavar="DIR", help="film this run, and simulate none")
    folder = parser.parse_args().run
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None and (failure := jigcell.simulate(**RUN, out=scratch).failure):
            sys.exit(failure)
        film((folder or Path(scratch)) / "report.html")
    print(f"Wrote {GIF}: {GIF.stat().st_size:,} bytes")
    sys.exit(GIF.stat().st_size > MAX_BYTES and f"That is over {MAX_BYTES:,}. Film a smaller puzzle.")


if __name__ == "__main__":
    main()
