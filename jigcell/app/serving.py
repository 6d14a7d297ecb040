"""Serves the console or the guide during a run, and after it for as long as a person is there."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from jigcell.app.frontend import Frontend
from jigcell.config import InputError
from jigcell.console.server import ListenAddress, serving
from jigcell.console.shared_state import POLL_S, SharedState
from jigcell.drivers import RigFault, Stopped


@contextmanager
def serving_page(shared: SharedState, address: ListenAddress, frontend: Frontend, name: str) -> Iterator[None]:
    """Serve the page during the block, and its ending afterwards. `name` is "console" or "guide".

    The front end puts the wait off until the command has closed its files and devices, and has told how the run ended.
    """
    host = "" if address.is_loopback else f" --host {address.listener.getsockname()[0]}"
    console = " --console" if name == "console" else ""
    shared.resume_options, frontend.page_options = console + host, console + host if host else ""
    with ExitStack() as server:
        server.enter_context(serving(shared, address))
        announce(f"The {name}", address, frontend)
        if name == "guide" and address.is_loopback:
            frontend.say("To use a phone on the same network, add --host 0.0.0.0, and scan the code that appears.")
        try:
            yield
        except (InputError, RigFault, Stopped) as error:
            shared.failure = " ".join([str(error), *getattr(error, "__notes__", ())])
            frontend.afterwards(partial(_serve_ending, shared, server.pop_all(), frontend, name))
            raise
        frontend.afterwards(partial(_serve_ending, shared, server.pop_all(), frontend, name))


def announce(subject: str, address: ListenAddress, frontend: Frontend) -> None:
    url = address.url
    frontend.say(f"{subject} is at {url}")
    if not address.is_loopback:
        frontend.show_qr_code(url)


def _serve_ending(shared: SharedState, server: ExitStack, frontend: Frontend, name: str) -> None:
    def is_wanted() -> bool:
        return not (shared.dismissed or frontend.leaving) and (frontend.attended or shared.pages.any_open)

    # A Python caller's Ctrl-C must not cost it the result.
    with suppress(KeyboardInterrupt), frontend.stopping_with(shared.dismiss), server:
        shared.ended = True
        if is_wanted():
            ways = "on the page, or with Ctrl-C" if frontend.attended else "on the page, or close the page"
            frontend.say(f"The {name} stays open. End it {ways}.")
        while is_wanted():
            time.sleep(POLL_S)
