"""Runs the examples in docs/python.md as a reader would: one as a pytest file, and the rest as a plain script."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "python.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def python(small_rig, photos, tmp_path):
    shutil.copy(small_rig, tmp_path)
    shutil.copytree(photos, tmp_path / "photos")
    return lambda *args: subprocess.run([sys.executable, *args], cwd=tmp_path, capture_output=True, text=True)


def test_the_pytest_example_passes(python, tmp_path):
    [example] = [text for text in EXAMPLES if "def test_" in text]
    (tmp_path / "test_rig.py").write_text(example)
    done = python("-m", "pytest", "--basetemp", "temporary", "test_rig.py::test_my_rig_assembles_a_puzzle[1]")
    assert done.returncode == 0, done.stdout


def test_the_other_examples_run_as_a_script_with_no_main_guard(python, tmp_path):
    (tmp_path / "script.py").write_text("\n".join(text for text in EXAMPLES if "def test_" not in text))
    done = python("script.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[-2] == f"complete {Path('runs/a')} 6 6"
    assert (tmp_path / "junit.xml").read_text().count("<testcase") == 2
