import json
import shutil
from pathlib import Path

import pytest

from jigcell.app.assembly import require_unused
from jigcell.cell.journal import JOURNAL
from tests.cells import records_in

DAMAGE = [
    ("replay", "started", {"settings": {"retries": "many"}}),
    ("replay", "lies", {"kind": "lie"}),
    ("resume", "lies", {"kind": "lie"}),
    ("resume", "lies", {"piece": -1}),
    ("resume", "verdict", {"piece": 40}),
    ("resume", "verdict", {"joins": [[0, 400]]}),
    ("resume", "plan", {"changed": [[40, 0, 0, 0, 0, 1.0]]}),
    ("resume", "chosen", {"t": float("nan")}),
]


@pytest.mark.parametrize(("command", "kind", "fields"), DAMAGE)
def test_a_record_that_is_json_but_makes_no_sense_is_refused(command, kind, fields, jigcell, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("run-format-1"), tmp_path / "run")
    records = records_in(folder)
    next(record for record in records if record["kind"] == kind).update(fields)
    text = "".join(f"{json.dumps(record)}\n" for record in records)
    (folder / JOURNAL).write_text(text)
    status, _, errors = jigcell(command, folder)
    assert (status, (folder / JOURNAL).read_text()) == (2, text)
    assert "is damaged" in errors.splitlines()[-1]


def test_a_folder_that_cannot_be_looked_into_is_left_for_the_usual_refusal(jigcell, tmp_path):
    folder = tmp_path / ("x" * 300)
    require_unused(folder)
    status, _, errors = jigcell("simulate", "--size", "2x2", "--out", folder)
    assert (status, errors.count("\n")) == (2, 1)
