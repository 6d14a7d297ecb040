import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jigcell.config import PROFILES, InputError, load_profile, load_rig, profile_text, save_rig
from jigcell.config.loading import all_keys
from jigcell.config.yaml_loader import dump

TEXT = profile_text("grbl")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "rig.yaml"

    def run(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_rig(path)

    return run


@pytest.mark.parametrize("name", PROFILES)
def test_a_saved_rig_loads_as_it_was(name, tmp_path):
    rig = load_profile(name).model_copy(update={"calibration": "1e3"})
    save_rig(rig, tmp_path / "rig.yaml")
    assert load_rig(tmp_path / "rig.yaml") == rig


def test_a_file_of_format_1_with_only_the_required_keys_loads():
    rig = load_rig(str(Path(__file__).with_name("rig-format-1.yaml")))
    assert (rig.arm.port, rig.arm.workspace.z_mm, rig.table.assembly.size_mm) == ("COM3", (-40, -1), (200, 140))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        (TEXT + "# 90° µm").encode("cp1252"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", " \t\n"),
        TEXT.replace("baud: ", "baud:\t"),
        TEXT.replace("  baud", "\u00a0\u00a0baud").replace("-30", "\u221230").replace("head\n", "\u201chead\u201d\n"),
        TEXT.replace("grip_s: 0.05", "grip_s: 5e-2").replace("speed_mm_s: 500", "speed_mm_s: 0500"),
        TEXT.replace("speed_mm_s: 500", "speed_mm_s: '500'").replace("[M8]", "m8"),
        TEXT.replace(": grbl", ": GRBL")
        .replace(": probe", ": Probe")
        .replace(": A", ": a")
        .replace(": 1\n", ": '1'\n"),
        TEXT.replace("[-800, -2]", "&span [-800, -2]", 1).replace("y_mm: [-800, -2]", "y_mm: *span"),
        TEXT.replace("source: 0", "source: '0'"),
        f"---\n{TEXT}cell:\n  # retries: 3\n",
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    assert load(content) == load_profile("grbl")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("baud:", "buad:", "arm.buad is not a setting. Did you mean baud?"),
        ("safe_z_mm:", "safe_z:", "arm.safe_z is not a setting. Did you mean safe_z_mm?"),
        ("cup_diameter_mm:", "thickness_mm:", "nozzle.thickness_mm is not a setting. It belongs under pieces"),
        ("cup_diameter_mm:", "colour:", "The settings here are cup_diameter_mm, spring_travel_mm"),
        ("protocol: grbl", "protocol: gbrl", "arm.protocol is 'gbrl': there is no such driver, so write one of grbl,"),
        ("baud: 115200", "port: COM1", "arm.port is already on line 8"),
        ("speed_mm_s: 500", "speed_mm_s: .nan", "arm.speed_mm_s is nan. Write a finite number"),
        ("z_mm: -30", "z_mm: NaN", "table.z_mm is 'NaN'. Write a finite number"),
        ("z_mm: -30", "z_mm: 1e999", "Write a finite number"),
        ("speed_mm_s: 500", "speed_mm_s: 500 mm/s", "Write a number, without a unit"),
        ("speed_mm_s: 500", "speed_mm_s: true", "Write a number"),
        ("speed_mm_s: 500", "speed_mm_s: -5", "It should be greater than"),
        ("speed_mm_s: 500", "speed_mm_s:", "arm.speed_mm_s has no value"),
        ("grip_s: 0.05", "grip_s: 0,05", "with a point for decimals"),
        ("sensing: probe", "sensing: off", "arm.sensing is 'off'. Write 'probe', 'switch' or 'camera'"),
        ("x_mm: [-800, -2]", "x_mm: [-2, -800]", "[lowest, highest]"),
        ("x_mm: [-800, -2]", "x_mm: [-800]", "arm.workspace.x_mm is [-800]. Write two numbers"),
        ("x_mm: [-800, -2]", "x_mm: [-800,5, -2]", "Write two numbers"),
        ("x_mm: [-800, -2]", "x_mm: [-800, -2", "not valid YAML"),
        ("y_mm: [-240, -80]", "y_mm: [-240, far]", "table.supply[1].y_mm[1] is 'far'"),
        ("  baud", "\tbaud", "indented with a tab"),
        ("baud: 115200", "baud:115200", "the space after each colon"),
        ("px_per_mm: 12", "px_per_mm: 1e9", "camera.px_per_mm is 1000000000.0: that is out of range"),
        ("px_per_mm: 12", "px_per_mm: 1e-9", "give 0.2 to 500"),
        ("speed_mm_s: 500", "speed_mm_s: none", "Write a number"),
        ("source: 0", 'source: "cam\\0"', "control character"),
        ("source: 0", f"source: {'x' * 5000}", "at most 4,000 characters"),
        ("source: 0", r'command: ["tools\snap.exe", "{path}"]', "Use single quotes"),
        ("source: 0", r'command: ["bin\take.exe", "{path}"]', "use single quotes"),
        ("source: 0", "command: snap 'it {path}", "close the quote"),
        ("port: ", f"port: {'x' * 300}", "the name is too long"),
        ("source: 0", "source: -1", "camera.source is -1"),
        ("source: 0", "command: [shoot, {path}]", "in quotes"),
        ("source: 0", "command: shoot now", 'put "{path}"'),
        ("safe_z_mm: -18", "safe_z_mm: -27", "arm.safe_z_mm: a carried piece must clear two stacked ones"),
        ("safe_z_mm: -18", "safe_z_mm: 5", "within workspace.z_mm"),
        ("z_mm: -30", "z_mm: -50", "table.z_mm: the nozzle cannot reach it"),
        ("turn: A", "turn: Z", "a letter of its own"),
        ("[M8]", "[G0 X5]", "write one M-code"),
        ("[M8]", "[M8 A90]", "Grbl would move an axis"),
        ("[M8]", "[M8 X5]", "write one M-code"),
        ("[M8]", '["M8\\nG0 X5"]', "write one M-code"),
        ("[M8]", "['M8 (on!)']", "write one M-code"),
        ("release_s: 0.05", "sensor: {kind: analog, open_reading: 1, sealed_reading: 2}", "remove the sensor"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_remedy(load, old, new, message):
    with pytest.raises(InputError) as raised:
        load(TEXT.replace(old, new, 1))
    assert f"rig.yaml, line {TEXT[: TEXT.index(old)].count(chr(10)) + 1}: " in str(raised.value)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("[snap, 007, 1.10, 1e3, +5, null, ~, '{path}']", ["snap", "007", "1.10", "1e3", "+5", "null", "~"]),
        ("snap 007 n#1 {path}", ["snap", "007", "n#1"]),
        (r"C:\tools\snap.exe {path}", [r"C:\tools\snap.exe"]),
        (r"tools\snap.exe {path}", [r"tools\snap.exe"]),
        (r"\\nas\snap.exe D:\out\ {path}", [r"\\nas\snap.exe", "D:\\out\\"]),
        (r"""'"C:\Program Files\snap.exe" -o {path}'""", [r"C:\Program Files\snap.exe", "-o"]),
        (r'["C:\tools\new.exe", "{path}"]', [r"C:\tools\new.exe"]),
        (r'["C:\\tools\\new.exe", "{path}"]', [r"C:\tools\new.exe"]),
        (r"/opt/my\ tools/snap {path}", ["/opt/my tools/snap"]),
        ("[/home/Tom\u2019s \u2013 tools/snap, '{path}']", ["/home/Tom\u2019s \u2013 tools/snap"]),
    ],
)
def test_the_camera_s_command_is_kept_as_typed(load, tmp_path, typed, words):
    rig = load(TEXT.replace("source: 0", f"command: {typed}"))
    assert rig.camera.command == (*words, "{path}")
    save_rig(rig, tmp_path / "rig.yaml")
    assert load_rig(tmp_path / "rig.yaml") == rig


def with_value(key, value):
    """The profile's text, with every key written out and one of them changed."""
    content = section = load_profile("grbl").model_dump(mode="json")
    for name in key[:-1]:
        section = section[name]
    section[key[-1]] = value
    return dump(content)


def leaves(section, path=()):
    for name, value in section.items():
        yield from leaves(value, (*path, name)) if value and isinstance(value, dict) else [((*path, name), value)]


LEAVES = dict(leaves(load_profile("grbl").model_dump(mode="json")))


@pytest.mark.parametrize("key", [key for key, value in LEAVES.items() if value in (None, [], {})], ids=".".join)
def test_every_optional_key_takes_none(load, key):
    assert load(with_value(key, "None")) == load_profile("grbl")


@pytest.mark.parametrize("key", [key for key, value in LEAVES.items() if type(value) in (int, float)], ids=".".join)
def test_every_number_has_a_limit(load, key):
    with pytest.raises(InputError, match=key[-1]):
        load(with_value(key, 10**12))


def test_a_very_long_number_is_refused_rather_than_searched_for_hours(load):
    with pytest.raises(InputError, match="Write a number"):
        load(TEXT.replace("speed_mm_s: 500", f"speed_mm_s: {'1' * 500_000}x"))


def test_a_missing_key_is_named_at_its_section(load):
    with pytest.raises(InputError, match=r"line 6: arm\.port is missing"):
        load(re.sub(r"  port:.*\n", "", TEXT))


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a rig file"),
        ("- 1", "not a rig file"),
        (b"\x89PNG\0", "not text"),
        ("a: \x07", "control character"),
        ("format: 2\nlasers: 1", "Upgrade jigcell"),
        ("[" * 2000, "nested too deeply"),
        ("a: &a [*a]", "nested too deeply"),
        (BOMB, "over 5000 values"),
        ("#" * 1_000_001, "over 1 MB"),
    ],
    ids=range(9),
)
def test_what_is_no_rig_file_is_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.text(" \n:-[]{},&*!|>'\"#?%@.e0x\\", max_size=5))
def test_no_slip_of_the_keyboard_gives_a_traceback(load, at, gone, typed):
    with suppress(InputError):
        assert load(TEXT[:at] + typed + TEXT[at + gone :]).format == 1


def test_the_reference_lists_every_key():
    reference = (Path(__file__).parents[2] / "docs" / "rig-file.md").read_text("utf-8")
    assert [key for key in all_keys() if not re.search(rf"[`.]{key[-1]}[`.]", reference)] == []
