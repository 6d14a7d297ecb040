"""Who may reach the console of an emulated arm."""

import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from jigcell.console.guide.page import Guide
from jigcell.console.robot_console import RobotConsole
from jigcell.console.routes import make_app
from jigcell.console.server import Access, open_listener, serving
from jigcell.drivers import open_arm
from jigcell.sim.simulation import build_simulation, new_cuts
from tests.console.served import request

TOKEN = "a-token-for-this-test"


@contextmanager
def console(token=None):
    world = build_simulation(new_cuts([(2, 2)], 1), 1)
    shared, address = RobotConsole(open_arm(world.rig, world.port, world.clock)), open_listener("127.0.0.1", 0)
    address = replace(address, access=replace(address.access, token=token))
    with serving(shared, address):
        yield shared, address.url


@pytest.fixture(scope="module")
def open_console():
    with console() as served:
        yield served


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
        {"Host": "elsewhere.example@127.0.0.1"},
        {"Host": "192.0.2.1"},
        {"Host": "["},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_a_foreign_host_or_origin_can_neither_command_nor_read(open_console, headers):
    shared, url = open_console
    assert request(url, "POST", "/api/pause", **headers)[0] == 403
    assert request(url, "GET", "/api/news", **headers)[0] == 403
    assert shared.mode == "running"


def test_the_page_itself_may_command():
    with console() as (shared, url):
        assert request(url, "POST", "/api/pause", Host="localhost:9000", Origin="http://localhost:9000")[0] == 204
        assert shared.mode == "pausing"


def test_a_link_opens_the_page_but_no_site_can_frame_it(open_console):
    status, headers, _ = request(open_console[1], "GET", "/", Sec_Fetch_Site="cross-site")
    assert status == 200
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_reading_commands_nothing_and_reaches_no_other_file(open_console):
    shared, url = open_console
    assert request(url, "GET", "/api/stop")[0] == 405
    assert request(url, "GET", "/static/..%2fguard.py")[0] == 404
    assert request(url, "GET", "/static/style.css")[0] == 200
    assert request(url, "POST", "/api/pause", {"padding": "x" * 2000})[0] == 413
    assert shared.mode == "running"


@pytest.mark.parametrize(
    ("address", "needed"), [("127.0.0.1", False), ("::1", False), ("0.0.0.0", True), ("192.0.2.7", True)]
)
def test_any_address_but_loopback_has_a_fresh_token(address, needed):
    first, second = (Access.at(address, address).token for _ in range(2))
    assert (first != second and len(first) >= 20) if needed else first is None


def test_a_token_is_needed_for_everything_and_becomes_a_cookie():
    with console(TOKEN) as (shared, url):
        assert url.endswith(f"/?token={TOKEN}")
        for path in ("/", "/?token=", "/?token=wrong%C3%A9", "/api/news", "/api/camera.jpg", "/static/style.css"):
            assert request(url, "GET", path)[0] == 401
        assert request(url, "POST", "/api/pause", Authorization="Bearer wrong")[0] == 401
        assert shared.mode == "running"

        status, headers, _ = request(url, "GET", f"/?token={TOKEN}")
        assert (status, headers["Location"]) == (303, "/")
        cookie = headers["Set-Cookie"].partition(";")[0]
        assert request(url, "POST", "/api/pause", Cookie=cookie, Origin="http://elsewhere.example")[0] == 403
        assert request(url, "POST", "/api/pause", Cookie=cookie)[0] == 204
        assert request(url, "POST", "/api/stop", Authorization=f"Bearer {TOKEN}")[0] == 204
        assert shared.mode == "stopping"


def test_every_route_is_documented(open_console):
    manual = "".join((Path(__file__).parents[2] / "docs" / name).read_text() for name in ("console.md", "guide.md"))
    documented = set(re.findall(r"`(GET|POST) (/[^`?]*)", manual))
    routes = [route for shared in (open_console[0], Guide()) for route in make_app(shared).routes]
    assert {(method, route.path) for route in routes for method in route.methods} == documented
