"""Gives today's functions and classes the names that their parameters and members had in the first release."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_old_parameters(function: Callable[..., Any], **old_to_new: str) -> Callable[..., Any]:
    """The function, taking the old keywords as well and showing them in its signature."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        return function(*args, **{old_to_new.get(name, name): value for name, value in keywords.items()})

    new_to_old, signature = {new: old for old, new in old_to_new.items()}, inspect.signature(function)
    parameters = [each.replace(name=new_to_old.get(name, name)) for name, each in signature.parameters.items()]
    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return call


def add_old_parameters(cls: type, method: str, **old_to_new: str) -> None:
    setattr(cls, method, with_old_parameters(getattr(cls, method), **old_to_new))


def add_old_members(cls: type, **old_to_new: str) -> None:
    """A method gets a second name, and an attribute gets a property that forwards to it."""
    for old, new in old_to_new.items():
        member = inspect.getattr_static(cls, new, None)
        setattr(cls, old, member if inspect.isfunction(member) or isinstance(member, classmethod) else _forward(new))


def add_old_fields(cls: type, **old_to_new: str) -> None:
    """For a dataclass. `dataclasses.replace` passes both names, and the old one must win."""
    add_old_members(cls, **old_to_new)
    renamed = with_old_parameters(cls.__init__, **old_to_new)  # type: ignore[misc]

    @functools.wraps(renamed)
    def init(self: Any, *args: Any, **keywords: Any) -> None:
        renamed(self, *args, **dict(sorted(keywords.items(), key=lambda item: item[0] in old_to_new)))

    cls.__init__ = init  # type: ignore[misc]


def _forward(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))
