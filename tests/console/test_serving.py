"""How long a page is served, and how a phone or a tablet gets in."""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO, TextIOWrapper
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from rich.console import Console
from rich.text import Text

from jigcell.app.frontend import Frontend
from jigcell.app.serving import serving_page
from jigcell.cli.qr_code import print_qr_code
from jigcell.console import lan, presence
from jigcell.console.server import open_listener
from jigcell.console.shared_state import SharedState
from tests.console.served import PATIENCE_S, request
from tests.platforms import needs_pty

expect = pytest.importorskip("playwright.sync_api").expect


def scanned(printed, theme):
    """What a camera reads from the coloured lines of a terminal whose own background is that grey."""
    lines, rows = [Text.from_ansi(line) for line in printed.splitlines() if "48;5;" in line], []
    for line in lines:
        styles = [line.get_style_at_offset(Console(), at) for at in range(len(line))]
        lower = [style.bgcolor.get_truecolor().red for style in styles]
        cells = zip(line.plain, styles, lower, strict=True)
        rows += [[grey if sign == " " else style.color.get_truecolor().red for sign, style, grey in cells], lower]
    picture = np.pad(np.kron(np.array(rows, np.uint8), np.ones((6, 6), np.uint8)), 40, constant_values=theme)
    return cv2.QRCodeDetector().detectAndDecode(picture)[0]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_code_can_be_read_on_a_dark_or_a_light_terminal(encoding):
    def printed(width):
        output = TextIOWrapper(BytesIO(), encoding, write_through=True)
        print_qr_code(url, Console(file=output, force_terminal=True, color_system="256", no_color=False, width=width))
        return output.buffer.getvalue().decode(encoding)

    url = f"http://192.168.100.200:54321/?token={'Ab3_' * 5}-x"
    assert [scanned(printed(80), theme) for theme in (0, 255)] == [url, url]
    assert printed(30) == ""


def test_the_address_for_a_phone_is_on_the_local_network(monkeypatch, tmp_path):
    def address(**interfaces):
        adapters = [SimpleNamespace(nice_name=name, ips=[SimpleNamespace(ip=ip)]) for name, ip in interfaces.items()]
        monkeypatch.setattr(lan.ifaddr, "get_adapters", lambda: adapters)
        return lan.lan_address(4)

    monkeypatch.setattr(lan, "_ROUTES", tmp_path / "route")
    assert address(lo="127.0.0.1", eth0="169.254.3.4", wlan0=("fd00::2", 0, 0)) is None
    assert address(docker0="172.17.0.1", virbr0="192.168.122.1", wlan0="10.0.0.7") == "10.0.0.7"
    (tmp_path / "route").write_text("Iface\tDestination\neth0\t0001A8C0\nwlan0\t00000000\n")
    assert address(eth0="192.168.1.2", wlan0="10.0.0.7") == "10.0.0.7"


class InTerminal:
    """`jigcell resume --console` for a tablet, with a person at its terminal."""

    def __init__(self, folder, port, speed, closing):
        screen, terminal = os.openpty()
        options = ["--console", "--host", "0.0.0.0", "--port", port, "--speed", speed]
        command = [sys.executable, "-m", "jigcell.cli", *map(str, ["resume", folder, *options])]
        kind = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80"}
        self.process = subprocess.Popen(command, stdin=terminal, stdout=terminal, env=kind)
        os.close(terminal)
        self._lines = queue.Queue()
        threading.Thread(target=self._read, args=[screen], daemon=True).start()
        closing.enter_context(self.process)
        closing.callback(self.process.kill)
        self.printed_url = self.read_to("The console is at").split()[-1]
        parts = urlsplit(self.printed_url)
        self.port, self.url = parts.port, f"http://127.0.0.1:{parts.port}/?{parts.query}"

    def _read(self, screen):
        """A terminal that nobody reads would fill up, and block the command."""
        with suppress(OSError), os.fdopen(screen, encoding="utf-8") as lines:
            for line in lines:
                self._lines.put(line)

    def read_to(self, words):
        printed = ""
        while words not in printed:
            printed += self._lines.get(timeout=PATIENCE_S)
        return printed


@needs_pty
def test_a_tablet_gets_back_in_after_a_resume_and_the_ending_is_served_until_ctrl_c(half_done, page):
    with ExitStack() as closing:
        first, banner = InTerminal(half_done, 0, 0.1, closing), page.locator("#banner")
        assert urlsplit(first.printed_url).hostname == (lan.lan_address(4) or "localhost")
        page.goto(first.url)
        expect(page.locator("#count")).to_contain_text("3 of 12 placed")
        page.context.set_offline(True)  # It sleeps through the end.
        first.process.terminate()
        assert scanned(first.read_to("Then go on with"), 0) == first.printed_url
        assert first.process.wait(PATIENCE_S) == 3
        page.context.set_offline(False)
        expect(banner).to_contain_text(re.compile(r"not answered since .* running then, with 3 placed.*cannot tell"))

        second = InTerminal(half_done, first.port, 10_000, closing)
        expect(banner).to_contain_text("started again, and has a new address")
        assert "Complete: 12 of 12 pieces placed" in second.read_to("The console stays open")
        other = page.context.new_page()
        assert other.goto(first.url).status == 401
        expect(other.get_by_role("heading")).to_have_text("Open the new address")
        for download in ("report.html", "atlas.jpg*"):
            other.route(f"**/api/{download}", lambda route: route.abort(), times=1)
        with other.expect_response("**/api/atlas.jpg*"):
            other.goto(second.url)
        expect(other.get_by_role("link", name="Save the report")).to_be_visible()
        other.reload()
        for each in (page, other):  # The first page shares the new cookie, and comes back by itself.
            expect(each.locator("#mode")).to_contain_text("Complete")
            expect(each.get_by_role("link", name="Save the report")).to_be_visible()

        second.process.send_signal(signal.SIGINT)
        assert second.process.wait(PATIENCE_S) == 0
        expect(banner).to_contain_text("jigcell has exited")
        expect(page.locator("#mode")).to_contain_text("Complete")


class Idle(SharedState):
    page = "console.html"

    def status(self):
        return {"mode": "ended" if self.ended else "running", "doing": ""}


class Listener(Frontend):
    def __init__(self):
        super().__init__()
        self.lines = []

    def say(self, line):
        self.lines.append(line)


@contextmanager
def ending_after_block(name="console"):
    """A run with no terminal, which ends with the block. Its `command` thread lives as long as the page is served."""
    shared, address, frontend, over = Idle(), open_listener("127.0.0.1", 0), Listener(), threading.Event()

    def command():
        with address.listener, serving_page(shared, address, frontend, name):
            over.wait()

    run = SimpleNamespace(url=address.url, lines=frontend.lines, command=threading.Thread(target=command, daemon=True))
    run.command.start()
    yield run
    over.set()


def has_exited(run):
    run.command.join(PATIENCE_S / 2)  # Less than a silent page would hold it.
    return not run.command.is_alive()


def test_with_no_terminal_a_page_holds_the_ending_through_a_reload_until_it_is_closed(page):
    with ending_after_block() as run:
        page.goto(run.url)
        expect(page.locator("#mode")).to_contain_text("Running")
    expect(page.locator("#mode")).to_contain_text("Ended")
    page.reload()
    expect(page.get_by_role("button", name="Close jigcell")).to_be_visible()
    assert run.lines[-1] == "The console stays open. End it on the page, or close the page."
    page.goto("about:blank")
    assert has_exited(run)


def test_a_script_that_polls_does_not_hold_the_ending():
    with ending_after_block("guide") as run:
        assert request(run.url, "GET", "/api/news")[0] == 200
        assert request(run.url, "POST", "/api/end")[0] == 409
    assert has_exited(run)
    assert run.lines[0] == f"The guide is at {run.url}"
    assert ["--host 0.0.0.0" in line for line in run.lines] == [False, True]


def test_a_page_that_has_gone_silent_counts_as_open_only_for_a_time(monkeypatch):
    clock, pages = SimpleNamespace(monotonic=lambda: now_s), presence.OpenPages()
    monkeypatch.setattr(presence, "time", clock)
    now_s = 0
    pages.polled("asleep", has_ending=False)
    assert not pages.all_have_ending
    now_s = presence.SILENT_S - 1
    assert (pages.any_open, pages.all_have_ending) == (True, True)
    now_s = presence.SILENT_S + 1
    assert not pages.any_open
    pages.closed("closed")
    pages.polled("closed", has_ending=False)
    now_s += presence.RELOAD_S + 1
    assert not pages.any_open
