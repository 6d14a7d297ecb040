"""YAML read as people mean it, with the line of every key.

PyYAML's own rules take `1e-3` for text, `off` for False and `010` for 8, and let a second key replace the first.
"""

import re
from dataclasses import dataclass, field

import yaml

KeyPath = tuple[str | int, ...]
MAX_VALUES = 5_000
"""Aliases let a small file stand for a huge one."""

_INTEGER = re.compile(r"[-+]?\d{1,18}", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_NOT_FINITE = re.compile(r"[-+]?\.(nan|inf)", re.IGNORECASE)
# What word processors and web pages put in place of plain characters.
_PASTED = str.maketrans("\u00a0\u2212\u2013\u201c\u201d\u2018\u2019", " --\"\"''")


class Malformed(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Document:
    content: object = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def line_of(self, path: KeyPath) -> int:
        """The line of that key, or else of the nearest section round it."""
        return next((self.lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self.lines), 1)


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


def parse(text: str) -> Document:
    # A tab that follows something on its line is only spacing; PyYAML refuses it.
    text = re.sub(r"(?m)(?<=\S) *\t[ \t]*|^[ \t]+(?=#|$)", " ", text.translate(_PASTED))
    document = Document()
    try:
        if root := yaml.compose(text, yaml.SafeLoader):
            document.content = _value(root, (), document.lines)
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        raise Malformed(text.count("\n", 0, error.position) + 1, "it holds a control character. Retype it") from None
    except RecursionError:
        raise Malformed(1, "it is nested too deeply. Check that it is the right file") from None
    return document


def dump(content: object) -> str:
    """Text that `parse` reads back unchanged."""

    class Dumper(yaml.SafeDumper):
        pass

    # Text that looks like a number gets quotes.
    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(rf"(?i){_DECIMAL.pattern}$"), None)
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, default_flow_style=None, width=116)


def _explained(error: yaml.MarkedYAMLError, text: str) -> Malformed:
    unclosed = "flow" in (error.context or "") or "quoted" in (error.context or "") or "key" in (error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark
    if mark and text[mark.index : mark.index + 1] == "\t":
        return Malformed(mark.line + 1, "it is indented with a tab. Use spaces")
    remedy = "Check the indentation, the brackets and quotes, and the space after each colon"
    return Malformed(mark.line + 1 if mark else 1, f"it is not valid YAML ({error.problem}). {remedy}")


def _value(node: yaml.Node, path: KeyPath, lines: dict[KeyPath, int]) -> object:
    lines.setdefault(path, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES:
        raise Malformed(lines[path], f"it holds over {MAX_VALUES} values. Check that it is the right file")
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*path, n), lines) for n, item in enumerate(node.value)]
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _plain(node.value)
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
