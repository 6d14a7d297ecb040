import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jigcell.config import PROFILES, InputError, profile_text
from jigcell.config.editing import flattened, with_values
from jigcell.config.yaml_loader import parse

AREA = {"x_mm": [1, 2.5], "y_mm": [-3, 4]}


@pytest.mark.parametrize(
    ("before", "values", "after"),
    [
        ("a:\n  b: 100    # why\n  c: 2\n", {"a.b": -1.5}, "a:\n  b: -1.5   # why\n  c: 2\n"),
        ("a:\n  b: 1 # why\n", {"a.b": "COM3"}, "a:\n  b: COM3 # why\n"),
        ("a:\n    b: 1 # b\n# end\n", {"a.c.d": 2}, "a:\n    b: 1 # b\n    c:\n      d: 2\n# end\n"),
        ("a: 1", {"b.c": [1, 2]}, "a: 1\n\nb:\n  c: [1, 2]"),
        ("a: # empty\nb: 1\n", {"a.c": 2}, "a: {c: 2} # empty\nb: 1\n"),
        ("a: true\nb: 1\n", {"a": True, "b": False}, "a: true\nb: false\n"),
        ("a: none\n", {"a.c": 2}, "a: {c: 2}\n"),
        ("a: {b: 1}\n", {"a": {"b": 2, "c": 3}}, "a: {c: 3, b: 2}\n"),
        ("a:\n- 1 # one\n- 2 # two\nb: 1\n", {"a": [3]}, "a:\n# one\n- 3 # two\nb: 1\n"),
        ("a:\n  b: >-\n    x\nc: 1\n", {"a.d": 2}, "a:\n  b: >-\n    x\n  d: 2\nc: 1\n"),
        ("a:\n- x\n", {"a": []}, "a:\n  []\n"),
        ("a:\t1\t# \u201cit\u201d\nb: \u22122\n", {"b": 3}, "a:\t1\t# \u201cit\u201d\nb: 3\n"),
        ('a: "C:\\tools\\new"\nb: 1.0\n', {"b": 1, "c": 2}, 'a: "C:\\tools\\new"\nb: 1.0\n\nc: 2\n'),
    ],
)
def test_only_the_value_changes(before, values, after):
    assert with_values(before, values) == after


@pytest.mark.parametrize("profile", PROFILES)
def test_every_comment_of_a_profile_survives(profile):
    before = profile_text(profile)
    values = {
        "table.supply": [AREA] * 3,
        "table.assembly": AREA,
        "arm.port": "a: b #c",
        "calibrating.target_mm": [1, 2],
    }
    after = with_values(before, values)
    assert re.findall("# .*", after) == re.findall("# .*", before)
    assert flattened(parse(after).content) == flattened(parse(before).content) | flattened(values)


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=30))
def test_text_stays_text(text):
    assert parse(with_values("a:\n  b: 1\n  c: 2\n", {"a.b": text})).content == {"a": {"b": text, "c": 2}}


def test_a_value_that_is_tied_to_another_is_refused():
    with pytest.raises(InputError, match="Cannot change b alone"):
        with_values("a: &same [1, 2]\nb: *same\n", {"b": [3, 4]})
