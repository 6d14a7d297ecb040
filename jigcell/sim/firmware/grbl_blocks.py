"""Reads a line of G-code as Grbl does, with its error numbers."""

import re
from dataclasses import dataclass, field

_WORD = re.compile(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))?")
_G_CODES = {0, 1, 4, 10, 17, 21, 38.2, 38.3, 53, 54, 90, 91, 94}
_M_CODES = {3, 4, 5, 8, 9}


class Rejected(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


@dataclass
class Block:
    g: set[float] = field(default_factory=set)
    m: set[float] = field(default_factory=set)
    words: dict[str, float] = field(default_factory=dict)


def read_block(line: str, axes: str, hal: bool) -> Block:
    """The line has lost its spaces and comments."""
    block, at = Block(), 0
    while at < len(line):
        word = _WORD.match(line, at)
        if word is None or word[2] is None:
            raise Rejected(2 if word else 1)
        letter, value, at = word[1], float(word[2]), word.end()
        if letter == "M" and value > 255 and not hal:  # Its number overflows a byte, and leaves a fraction.
            raise Rejected(23)
        if letter in "GM":
            if value not in (_G_CODES if letter == "G" else _M_CODES | ({7} if hal else set())):
                raise Rejected(20)
            (block.g if letter == "G" else block.m).add(value)
        elif letter not in axes + "FLPS":
            raise Rejected(36 if hal and letter == "E" else 20)
        elif letter in block.words:
            raise Rejected(25)
        else:
            block.words[letter] = value
    return block
