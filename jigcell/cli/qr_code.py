"""Draws a QR code in the terminal, so that a phone can open an address without typing it."""

import segno
from rich.console import Console
from rich.style import Style
from rich.text import Text

_QUIET_MODULES = 3
"""The light border. The standard asks for 4, but with 3 the code of an IPv4 address fits 80 columns in either form."""
_COLOURS = "color(231)", "color(16)"
"""White and black from the fixed part of the palette, which the terminal's theme does not change."""
_UPPER_HALF = "\u2580"


def print_qr_code(text: str, console: Console) -> None:
    """Prints nothing where the code could not be read: in a file, or a terminal that is too narrow or has no colour."""
    if not console.is_terminal or console.color_system is None:
        return
    code = segno.make_qr(text, error="l", boost_error=False)
    rows = [[_COLOURS[bool(dark)] for dark in row] for row in code.matrix_iter(border=_QUIET_MODULES)]
    if _UPPER_HALF.encode(console.encoding, errors="ignore"):
        pairs = zip(rows[::2], [*rows[1::2], rows[0]], strict=False)
        lines = [Text.assemble(*map(_two_modules, upper, lower)) for upper, lower in pairs]
    else:
        lines = [Text.assemble(*(("  ", Style(bgcolor=colour)) for colour in row)) for row in rows]
    if len(lines[0]) <= console.width:
        console.print(*lines, sep="\n")


def _two_modules(upper: str, lower: str) -> tuple[str, Style]:
    """A space where it will do, because some fonts leave a gap round a block."""
    return " " if upper == lower else _UPPER_HALF, Style(color=upper, bgcolor=lower)
