"""Everything that the first release offered still works. names-0.1.txt lists its flags, names and parameters."""

import os
import subprocess
import sys
from pathlib import Path

import typer

from jigcell.cli.launcher import app

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def python(*args):
    path = os.pathsep.join([str(ROOT), str(ROOT / "compat")])
    return subprocess.run(
        [sys.executable, *map(str, args)], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )


def test_every_released_flag_is_still_offered():
    commands = typer.main.get_command(app).commands
    flags = [line.split() for line in (HERE / "names-0.1.txt").read_text().splitlines() if " --" in line]
    offered = {(name, flag) for name, command in commands.items() for each in command.params for flag in each.opts}
    assert len(flags) > 60
    assert {(name, flag) for name, flag in flags} <= offered | {(name, "--help") for name in commands}


def test_a_program_written_for_the_first_release_runs_unchanged(tmp_path):
    ended = python(HERE / "program.py", tmp_path)
    assert ended.stdout == "It works.\n", ended.stderr


def test_the_command_still_runs_as_its_old_module():
    assert python("-m", "controller.cli", "--version").stdout.startswith("jigcell ")
