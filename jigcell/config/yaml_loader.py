"""A forgiving YAML loader that records the line of every key.

PyYAML's own rules take `1e-3` for text, `off` for False and `010` for 8, and let a second key replace the first.
"""

import math
import re
from dataclasses import dataclass, field

import yaml

KeyPath = tuple[str | int, ...]
MAX_VALUES = 5_000
"""Far more than any rig needs. YAML aliases can expand a small file into a huge one."""

_INTEGER = re.compile(r"[-+]?\d{1,18}", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_NOT_FINITE = re.compile(r"[-+]?\.(nan|inf)", re.IGNORECASE)
# What word processors and web pages put in place of plain characters.
_PASTED = str.maketrans("\u00a0\u2212\u2013\u201c\u201d\u2018\u2019", " --\"\"''")
# Inside a word, or as a dash between two words, such a character may be part of a folder's name, and is kept.
_PASTED_AS_SYNTAX = re.compile(r"(?<=\w)[\u2013\u2019](?=[^\W\d])|(?<=\w )\u2013(?= \w)|([^\x00-\x7f])")
_QUOTED = re.compile(r'"([^"\n]*)"')
_WINDOWS_PATH = re.compile(r"(?<![\w.])([A-Za-z]:|\.\.?)\\")
_TEXT_LISTS = {("camera", "command"), ("notify", "command")}
"""The entries of these lists are kept as typed: `007` is a program's argument, and not the number 7."""


class Malformed(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Document:
    content: object = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def line_of(self, path: KeyPath) -> int:
        """The line of that key, or else of the nearest section that encloses it."""
        return next((self.lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self.lines), 1)


class _Composer(yaml.BaseLoader):
    """Builds the tree of nodes. It gives up early on a huge file, and keeps a Windows path's backslashes."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._text, self._nodes = text, 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._nodes += 1
        if self._nodes > 2 * MAX_VALUES:  # Keys are nodes too.
            raise _too_many_values(self.line + 1)
        return super().compose_node(parent, index)

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        r"""By YAML's rules, "C:\tools\new.exe" would hold a tab and a line break."""
        quoted = _QUOTED.match(self._text, self.index)
        if quoted and _WINDOWS_PATH.search(quoted[1]) and "\\\\" not in quoted[1] and not quoted[1].endswith("\\"):
            start = self.get_mark()
            self.forward(len(quoted[0]))
            return yaml.ScalarToken(quoted[1], False, start, self.get_mark(), style)
        token: yaml.ScalarToken = super().scan_flow_scalar(style)
        return token


def _too_many_values(line: int) -> Malformed:
    return Malformed(line, f"it holds over {MAX_VALUES} values. Check that it is the right file")


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


def compose(text: str) -> yaml.Node | None:
    """The tree of nodes. Each character is tidied where it stands, so the nodes' marks are positions in `text`."""
    text = _PASTED_AS_SYNTAX.sub(lambda found: found[1].translate(_PASTED) if found[1] else found[0], text)
    # A tab that follows something on its line is only spacing; PyYAML refuses it.
    text = re.sub(r"(?m)(?<=\S) *\t[ \t]*|^[ \t]+(?=#|$)", lambda found: " " * len(found[0]), text)
    root: yaml.Node | None = yaml.compose(text, _Composer)
    return root


def parse(text: str) -> Document:
    document = Document()
    try:
        if root := compose(text):
            document.content = _value(root, (), document.lines)
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        raise Malformed(text.count("\n", 0, error.position) + 1, "it holds a control character. Retype it") from None
    except RecursionError:
        raise Malformed(1, "it is nested too deeply. Check that it is the right file") from None
    return document


def dump(content: object, *, one_line: bool = False) -> str:
    """Text that `parse` reads back unchanged."""

    class Dumper(yaml.SafeDumper):
        pass

    # Text that looks like a number gets quotes.
    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(rf"(?i){_DECIMAL.pattern}$"), None)
    if one_line:  # Within brackets, text gets the quotes that it needs anywhere.
        return yaml.dump([content], Dumper=Dumper, sort_keys=False, default_flow_style=True, width=math.inf)[1:-2]
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, default_flow_style=None, width=116)


def _explained(error: yaml.MarkedYAMLError, text: str) -> Malformed:
    unclosed = "flow" in (error.context or "") or "quoted" in (error.context or "") or "key" in (error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark
    if mark and text[mark.index : mark.index + 1] == "\t":
        return Malformed(mark.line + 1, "it is indented with a tab. Use spaces")
    if "double-quoted" in (error.context or "") and "escape" in (error.problem or ""):
        return Malformed(mark.line + 1 if mark else 1, "it has a backslash within double quotes. Use single quotes")
    remedy = "Check the indentation, the brackets and quotes, and the space after each colon"
    return Malformed(mark.line + 1 if mark else 1, f"it is not valid YAML ({error.problem}). {remedy}")


def _value(node: yaml.Node, path: KeyPath, lines: dict[KeyPath, int]) -> object:
    lines.setdefault(path, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES:
        raise _too_many_values(lines[path])
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*path, n), lines) for n, item in enumerate(node.value)]
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style or path[:-1] in _TEXT_LISTS else _plain(node.value)
    mapping: dict[str, object] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise Malformed(line, f"{dotted(path)} has a list or a section as a key. Write each as `key: value`")
        here = (*path, key.value)
        if here in lines:
            raise Malformed(line, f"{dotted(here)} is already on line {lines[here]}. Keep one of the two")
        lines[here] = line
        mapping[key.value] = _value(value, here, lines)
    return mapping


def _plain(text: str) -> object:
    if text in ("", "~") or text.lower() == "null":
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text
