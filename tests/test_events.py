import json
from pathlib import Path

import pytest

from jigcell.config.table import CellSettings
from jigcell.events import Event, PieceLocated, RunResumed, event_from_json
from jigcell.geometry import Pose

JOURNAL = Path(__file__).parent / "cli" / "run-format-1" / "journal.jsonl"
RECORDS = [json.loads(line) for line in JOURNAL.read_text().splitlines()]


def test_every_record_of_a_stored_journal_is_typed_and_written_back_unchanged():
    events = [event_from_json(record) for record in RECORDS]
    assert Event not in map(type, events)
    assert [event.to_json() for event in events] == RECORDS


def test_settings_are_stored_whole_so_that_a_changed_default_cannot_alter_a_replay():
    assert RunResumed(settings=CellSettings()).to_json()["settings"] == CellSettings().model_dump()


@pytest.mark.parametrize("pose", [None, [1, 2], "abc", [1, 2, "x"]])
def test_a_malformed_pose_is_a_value_error(pose):
    with pytest.raises(ValueError, match="pose"):
        event_from_json({"kind": "lies", "piece": 0, "pose": pose})


def test_an_event_prints_as_one_short_line():
    assert str(PieceLocated(t=2, piece=3, pose=Pose(1 + 2j))).split() == [
        "2.0",
        "s",
        "lies",
        "piece=3",
        "pose=[1.0,",
        "2.0,",
        "0.0]",
    ]
    assert max(len(str(event_from_json(record))) for record in RECORDS) < 600
