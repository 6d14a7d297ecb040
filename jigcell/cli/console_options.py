"""The options that serve a page, shared by every command that has one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from jigcell.cli.terminal import say
from jigcell.config.errors import InputError

if TYPE_CHECKING:
    from jigcell.console.robot_console import RobotConsole
    from jigcell.console.server import ListenAddress
    from jigcell.drivers import SafeArm

WATCHED_SPEED = 4.0
MAX_SPEED = 10_000
_PANEL = "The web page"

ConsoleOption = Annotated[
    bool, typer.Option("--console", help="Serve a page to watch and control the run.", rich_help_panel=_PANEL)
]
HostOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Where the page is served. With 0.0.0.0 a tablet can reach it, by an address that holds a token.",
        show_default="this computer only",
        rich_help_panel=_PANEL,
    ),
]
PortOption = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, metavar="N", help="The page's port.", show_default="8765, if free", rich_help_panel=_PANEL
    ),
]
SpeedOption = Annotated[
    float | None,
    typer.Option(
        metavar="FACTOR",
        help="Hold a simulation to this many times real speed.",
        show_default=f"{WATCHED_SPEED:g} with --console, else no limit",
        rich_help_panel=_PANEL,
    ),
]


def door_to(host: str | None, port: int | None) -> "ListenAddress":
    from jigcell.console.server import open_door

    return open_door(host or "127.0.0.1", port)


def console_door(console: bool, host: str | None, port: int | None) -> "ListenAddress | None":
    """Open it before anything moves or is written, so that a port in use costs nothing."""
    if not console and (host is not None or port is not None):
        raise InputError("--host and --port say where the console is served. Add --console.")
    return door_to(host, port) if console else None


def checked_speed(speed: float | None, console: bool) -> float | None:
    if speed is not None and not 0.1 <= speed <= MAX_SPEED:
        raise InputError(f"--speed {speed:g} is out of range. Give 0.1 to {MAX_SPEED}.")
    return speed or (WATCHED_SPEED if console else None)


@contextmanager
def console_for(arm: "SafeArm", address: "ListenAddress | None") -> Iterator["RobotConsole | None"]:
    if address is None:
        yield None
        return
    from jigcell.console.robot_console import RobotConsole
    from jigcell.console.server import serving

    panel = RobotConsole(arm)
    with serving(panel, address):
        say(f"The console is at {address.url}")
        yield panel
