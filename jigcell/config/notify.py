"""The rig file's `notify` section."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from jigcell.config.section import CommandWords, Seconds, Section, as_list

MAX_URLS = 8
"""Each message starts a process for each URL."""


class NotifySettings(Section):
    """How the owner is called. URLs and arguments hold passwords, so no message or `repr` shows them."""

    urls: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(max_length=MAX_URLS, repr=False)] = ()
    """Apprise URLs."""
    command: Annotated[CommandWords, Field(repr=False)] = ()
    """A program and its arguments. It gets the message on its standard input and in environment variables."""
    timeout_s: Annotated[Seconds, Field(gt=0)] = 30.0
