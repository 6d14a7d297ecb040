"""Numbers as the pages word them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def sizes(puzzles: Iterable[Iterable[int]]) -> str:
    return " and ".join("{} \u00d7 {}".format(*puzzle) for puzzle in puzzles)
