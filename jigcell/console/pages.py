"""The files in `static`, put together."""

import re
from pathlib import Path
from string import Template

STATIC = Path(__file__).with_name("static")

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def source(name: str) -> str:
    return (STATIC / name).read_text("utf-8")


def filled(page: str, /, **html: str) -> str:
    """The page with that HTML in its fields, and the shared views in `$views`."""
    return Template(source(page)).substitute(html, views=source("views.html"))


def bundle(module: str) -> str:
    """A module after all that it imports, as one script. Their top-level names must differ."""
    parts: dict[str, str] = {}

    def add(name: str) -> None:
        text = source(name)
        for other in _IMPORT.findall(text):
            if other not in parts:
                add(other)
        parts[name] = re.sub(r"^export ", "", _IMPORT.sub("", text), flags=re.MULTILINE)

    add(module)
    return "".join(parts.values())
