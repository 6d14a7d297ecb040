"""What `import jigcell` offers, and what it says to bad arguments."""

import ast
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import jigcell
from jigcell import events
from jigcell.api import functions
from jigcell.cli import rig_commands, rigless_commands


def test_every_public_name_is_the_one_that_type_checkers_see():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(jigcell))) if isinstance(node, ast.ImportFrom)]
    static = {
        alias.name: getattr(import_module(node.module), alias.name)
        for node in imports
        for alias in node.names
        if node.module.startswith("jigcell.")
    }
    assert static == {name: getattr(jigcell, name) for name in jigcell.__all__}
    assert set(events._BY_KIND.values()) <= {value for value in static.values() if isinstance(value, type)}
    assert not hasattr(jigcell, "Cell")


def test_importing_the_package_and_showing_help_load_nothing_heavy():
    script = "import sys, jigcell, jigcell.cli.launcher; print({'numpy', 'cv2', 'fastapi'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("function", "command"),
    [
        (jigcell.simulate, rigless_commands.simulate),
        (jigcell.solve_photos, rigless_commands.solve),
        (jigcell.calibrate, rig_commands.calibrate),
        (jigcell.plan, rig_commands.plan),
        (jigcell.run, rig_commands.run),
        (jigcell.resume, rig_commands.resume),
    ],
)
def test_each_flag_is_a_keyword_with_the_same_default(function, command):
    def defaults(of):
        return {name: parameter.default for name, parameter in inspect.signature(of).parameters.items()}

    assert defaults(command).items() <= defaults(function).items()


def test_type_checkers_know_every_keyword_of_simulate():
    assert {"seeds", *functions._SimulateKeywords.__annotations__} == {*inspect.signature(jigcell.simulate).parameters}


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("simulate", {"size": 24}, "size=24 cannot be used. Give rows and columns"),
        ("simulate", {"size": [(2, 2), (1, 9)]}, 'size="1x9" is not a puzzle\'s size'),
        ("simulate", {"seed": -1}, "seed=-1 cannot be used"),
        ("simulate", {"protocol": "acme"}, "Give one of 'grbl'"),
        ("simulate", {"faults": 2}, "faults=2 is not a chance"),
        ("simulate", {"faults": 0.1, "fault_kinds": "gremlins"}, "For fault_kinds= choose from missed-pick"),
        ("simulate", {"fault_kinds": ["drop"]}, "for example, faults=0.1."),
        ("simulate", {"port": 0}, "Add console=True."),
        ("simulate", {"out": "a\0b"}, "Give a path"),
        ("simulate", {"on_event": "print"}, "Give a function"),
        ("simulate", {"seeds": []}, "Give 1 to 10,000 seeds"),
        ("simulate", {"seeds": range(10**12)}, "Give 1 to 10,000 seeds"),
        ("simulate", {"seeds": "3-1"}, "seeds='3-1' cannot be used"),
        ("simulate", {"seeds": [1, 2], "seed": 3}, "Both seed= and seeds="),
        ("solve_photos", {"paths": []}, "Give a photo or a folder"),
        ("solve_photos", {"paths": Path("absent.jpg")}, "Cannot read absent.jpg"),
        ("solve_photos", {"paths": ".", "lid": "."}, 'lid="." is a folder'),
        ("solve_photos", {"paths": ".", "size": 12}, "size=12 cannot be used. Give one size"),
        ("calibrate", {}, "add sim=True"),
        ("calibrate", {"sim": True, "step": "axes", "photos": "."}, 'Add step="lens",'),
        ("run", {"rig": None}, "Give the path of a rig file"),
        ("run", {"rig": jigcell.load_rig}, "Give the path of a rig file"),
        ("resume", {"folder": "."}, "holds no run"),
    ],
)
def test_a_bad_argument_is_refused_in_python_s_terms(function, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jigcell.InputError) as refusal:
        getattr(jigcell, function)(**arguments)
    assert message in str(refusal.value)
    assert list(tmp_path.iterdir()) == []
