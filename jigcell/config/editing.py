"""Changes values in a YAML file's text, and leaves its comments, order and spacing as they are.

A round-trip library would refuse files that `yaml_loader` forgives, so each value is replaced where its node stands.
"""

import re
from collections.abc import Mapping, Sequence

import yaml

from jigcell.config.errors import InputError
from jigcell.config.yaml_loader import Malformed, compose, dump, parse

_INDENT = 2


def with_values(text: str, values: Mapping[str, object]) -> str:
    """`values` has dotted keys, such as `arm.port`, and holds only numbers, text, lists and dictionaries."""
    for key, value in values.items():
        expected = flattened(parse(text).content)
        as_read = flattened(parse(dump({key: value})).content)  # The loader reads true and false as text.
        if all(expected.get(leaf, ()) == new for leaf, new in as_read.items()):
            continue
        expected = {leaf: old for leaf, old in expected.items() if not f"{key}.".startswith(f"{leaf}.")}
        try:
            for leaf, new in flattened(value, key).items():
                text = _with_value(text, leaf.split("."), new)
            changed = flattened(parse(text).content)
        except (Malformed, yaml.YAMLError):
            changed = None
        if changed != expected | as_read:  # A YAML alias ties two values together.
            raise InputError(f"Cannot change {key} alone. Write it without & or *, as {dump(value, one_line=True)}.")
    return text


def flattened(content: object, key: str = "") -> dict[str, object]:
    """Each value that is not a section, by its dotted key."""
    if not (isinstance(content, dict) and content):
        return {key: content}
    prefix = f"{key}." if key else ""
    return {leaf: value for name, inner in content.items() for leaf, value in flattened(inner, prefix + name).items()}


def _with_value(text: str, path: Sequence[str], value: object) -> str:
    node = compose(text)
    assert node
    while path and isinstance(node, yaml.MappingNode):
        inner = next((inner for key, inner in node.value if key.value == path[0]), None)
        if inner is None:
            return _inserted(text, node, path, value)
        node, path = inner, path[1:]
    return _replaced(text, node, _nested(path, value))


def _nested(path: Sequence[str], value: object) -> object:
    return {path[0]: _nested(path[1:], value)} if path else value


def _inserted(text: str, section: yaml.MappingNode, path: Sequence[str], value: object) -> str:
    if section.flow_style:
        at = text.index("{", section.start_mark.index) + 1
        entry = dump(_nested(path, value), one_line=True)[1:-1]
        return f"{text[:at]}{entry}{', ' if section.value else ''}{text[at:]}"
    at, column = (text + "\n").index("\n", _end(text, section)), section.value[0][0].start_mark.column
    keys = "".join(f"\n{' ' * (column + _INDENT * depth)}{key}:" for depth, key in enumerate(path))
    gap = "" if column else "\n"
    return f"{text[:at]}{gap}{keys} {dump(value, one_line=True)}{text[at:]}"


def _replaced(text: str, node: yaml.Node, value: object) -> str:
    start, end = node.start_mark.index, _end(text, node)
    new = " " * (start == end) + dump(value, one_line=True)
    if isinstance(node, yaml.CollectionNode):
        comments = re.findall(r"(?<=\s)#.*", text[start:end])
        line_break = "\n" + " " * node.start_mark.column
        if node.flow_style:
            new += "".join(f"  {comment}{line_break}" for comment in comments)
        else:
            items = [f"- {dump(item, one_line=True)}" for item in value] if isinstance(value, list) else []
            new = line_break.join([*comments, *(items or [" " * _INDENT + new])])
    if (gap := re.match(r" +(?=#)", text[end:])) and "\n" not in text[start:end] + new:  # Keep the comment's column.
        new, end = f"{new} ".ljust(end + gap.end() - start), end + gap.end()
    return text[:start] + new + text[end:]


def _end(text: str, node: yaml.Node) -> int:
    """Where the node's last value ends. A block's own end lies beyond the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(text, node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return len(text[: node.end_mark.index].rstrip())
