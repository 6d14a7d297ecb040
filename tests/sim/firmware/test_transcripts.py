"""Checks the emulators against transcripts recorded from running firmware, for the commands that the drivers use."""

import math
import re
import struct
from dataclasses import dataclass, field

import pytest

from jigcell.drivers import ArmPose
from jigcell.drivers.dobot.packets import PacketSplitter
from jigcell.drivers.grbl import replies as grbl
from jigcell.drivers.marlin import replies as marlin
from jigcell.sim.firmware.dobot import DobotBoard, DobotMachine
from jigcell.sim.firmware.grbl import GrblBoard, GrblMachine
from jigcell.sim.firmware.marlin import MarlinBoard, MarlinMachine


@dataclass
class Flat:
    """A mechanism over a bare surface."""

    surface_mm: float
    pose: ArmPose
    sealed = False

    @property
    def touching(self):
        return self.pose.z_mm <= self.surface_mm

    def move_to(self, pose):
        self.pose = pose

    home = move_to

    def contact_z_mm(self):
        return self.surface_mm

    def set_vacuum(self, on):
        pass


@dataclass
class Exchange:
    sent: str | None
    """None where the port is reopened."""
    section: str
    received: list = field(default_factory=list)


def exchanges(path):
    found, section = [Exchange(None, "")], ""
    for line in path.read_text().splitlines()[2:]:
        if line.startswith("# port closed"):
            found.append(Exchange(None, section))
        elif line.startswith(">"):
            found.append(Exchange(line[2:], section))
        elif line.startswith("<"):
            found[-1].received.append(line[2:])
        elif not line.startswith(("# (", "#  ")):
            section = line[2:]
    return found


def converse(board, sent, answered):
    """Send a line and return the reply. Wait for `ok` or an error if the recording did, and otherwise for 0.15 s."""
    raw = sent.removesuffix(" (raw)")
    board.receive(raw.encode().decode("unicode_escape").encode() if raw != sent else f"{sent}\n".encode())
    while answered and not re.search(rb"(?m)^(ok|error)", board.output) and board.next_event_s() < math.inf:
        board.advance(board.next_event_s())
    board.advance(board.now_s + 0.15)
    lines = board.output.decode().splitlines()
    board.output.clear()
    return lines


def normalise_grbl(lines, timed):
    """Drop what depends on timing, on how often a field is sent, or on options that no driver reads."""
    kept = []
    for line in lines:
        match reply := grbl.parse(line):
            case grbl.Status(state, position, _, _, pins):
                kept.append((state, None if timed or state == "Run" else [round(at, 1) for at in position], pins))
            case grbl.Probe(position, touched):
                kept.append(([round(at, 1) for at in position], touched))
            case grbl.Setting(name, value):
                kept.append((name, float(value)))
            case _ if not re.match(r"\[(NEWOPT|SIGNALS|NVS|DRIVER)", line):
                kept.append(reply)
    return kept


@pytest.mark.parametrize("name", ["grbl", "grblhal"])
def test_grbl(data, name):
    _, *recorded = exchanges(data / "protocols" / "transcripts" / f"{name}.txt")
    dump = next(step.received for step in recorded if step.sent == "$$")
    settings = {int(number): float(value) for number, value in re.findall(r"\$(\d+)=(\S+)", " ".join(dump))}
    board = GrblBoard(GrblMachine(name == "grblhal", settings, (-1, -1, -1)), Flat(-20, ArmPose(0, 0, 0, 0)))
    board.output.clear()
    compared = 0
    for step in recorded:
        if step.sent is None:
            board.reboot()
        # grblHAL's late answer to an overlong line is not modelled; no driver sends one.
        elif step.sent.startswith(("$G", "$#", "$J")) or len(step.sent) > 256 or step.received == ["error:11"] * 2:
            continue
        elif step.section == "soft limit":
            board.advance(board.now_s + 0.5)  # The recording waited for Grbl's pause after an alarm.
        answered = any(line.startswith(("ok", "error")) for line in step.received)
        lines = converse(board, " (raw)" if step.sent is None else step.sent, answered)
        timed = step.section.startswith(("hold", "reset while"))
        wanted = [line for line in step.received if (step.sent, line) != ("~ (raw)", "[MSG:]")]
        assert normalise_grbl(lines, timed) == normalise_grbl(wanted, timed), step
        compared += 1
    assert compared > 100


def normalise_marlin(lines, timed):
    kept = []
    for line in lines:
        if axes := marlin.position([line]):
            kept.append([round(axes[letter], 1) for letter in ("YZA" if timed else "XYZA")])
        elif line.startswith("FIRMWARE_NAME"):
            kept.append(line.partition("(")[0])
        elif not line.startswith(("echo:busy", "Cap:")):
            kept.append(re.sub(r" B-?720.00", "", line))
    return kept


@pytest.mark.parametrize(("name", "min_compared"), [("marlin", 80), ("marlin_g30", 5)])
def test_marlin(data, name, min_compared):
    machine = MarlinMachine(
        limits=((0, 400), (0, 400), (0, 60), (-720, 720)),
        home=(0, 0, 60),
        power_up=(0, 0, 60, 720),
        speeds=(300, 300, 50, 720),
        accelerations=(3000, 3000, 500, 3000),
        endstop="z_probe",
        probing=True,
    )
    board, compared = MarlinBoard(machine, Flat(20, ArmPose(0, 0, 60, 0))), 0
    board.output.clear()
    _, *recorded = exchanges(data / "protocols" / "transcripts" / f"{name}.txt")
    for step in recorded[: -1 if name == "marlin_g30" else None]:
        if step.sent == "G30":  # No driver uses it, but later lines start from where it ended.
            converse(board, "G38.3 Z0" if step.section == "G30" else "M400", True)
        elif step.sent != "M42 P54 S255":
            lines = converse(board, step.sent, "ok" in step.received)
            if step.sent == "M410":
                lines += converse(board, "", not lines)
            timed = step.sent == "M114 R" or step.section == "quick stop"
            normalised = [normalise_marlin(each, timed) for each in (lines, step.received)]
            assert normalised[0] == normalised[1] or (
                step.sent == "M114 R" and len(normalised[0]) == len(normalised[1])
            ), step
            compared += 1
    assert compared >= min_compared


def test_dobot(data):
    board = DobotBoard(DobotMachine(radius_mm=(150, 367.3)), Flat(-50, ArmPose(0, 0, 0, 0)))
    _, *recorded = exchanges(data / "protocols" / "transcripts" / "dobot.txt")
    for step, following in zip(recorded, [*recorded[1:], None], strict=True):
        board.receive(bytes.fromhex(step.sent))
        got, wanted = bytes(board.output), bytes.fromhex("".join(step.received))
        board.output.clear()
        if wanted[3:4] == b"\x0a":
            # Where a move was cut short depends on the arm's reach, and on the moment.
            short = abs(struct.unpack_from("<f", wanted, 9)[0]) % 100 > 1
            poses = [struct.unpack("<8f", PacketSplitter().feed(each)[0].params) for each in (got, wanted)]
            for value in (0, 1, 2, 3, 4, 7):
                assert poses[0][value] == pytest.approx(poses[1][value], abs=8 if short else 0.01), step
        else:
            assert got == wanted, step
        interrupted = following and (following.sent[9:11] == "F2" or "FE FF" in "".join(following.received))
        board.advance(board.now_s + (1.1 if interrupted else 20))
    assert len(recorded) > 35
