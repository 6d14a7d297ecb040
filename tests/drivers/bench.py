"""A driver on the simulated rig, with the wire between them open to view."""

import re
from dataclasses import dataclass
from functools import cache

from jigcell.config import Rig, load_profile
from jigcell.drivers import ArmPoint, SafeArm, open_arm
from jigcell.drivers.dobot.frames import FrameSplitter
from jigcell.sim.rig_errors import RigErrors
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts

profile = cache(load_profile)
_cuts = cache(lambda: new_cuts([(2, 2)], 1))


def changed(rig, **sections):
    """`rig`, or the profile of that name, with some keys of some sections replaced."""
    content = (profile(rig) if isinstance(rig, str) else rig).model_dump()
    return Rig.model_validate(content | {name: content[name] | keys for name, keys in sections.items()})


GRBLS = {
    "grbl": profile("grbl-servo"),
    "grblhal": profile("grbl"),
    "fluidnc": changed("grbl", arm={"options": {"firmware": "fluidnc"}}),
}


def texts(b, level):
    """What `doctor` would say of the arm at that level."""
    return " ".join(check.text for check in b.arm.examine() if check.level == level)


class Tap:
    """Records what is sent. `outgoing` and `incoming` may change the bytes; `chunk` splits them."""

    def __init__(self, port):
        self.port, self.sent, self.chunk = port, [], None
        self.outgoing = self.incoming = lambda data: data
        self.open, self.close = port.open, port.close
        self._unread = b""

    def write(self, data):
        self.sent.append(data)
        self.port.write(self.outgoing(data))

    def read(self, timeout_s):
        if not self._unread and (data := self.port.read(timeout_s)):
            self._unread = self.incoming(data)
        size = self.chunk or len(self._unread)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def inject(self, data):
        self._unread += data

    def once(self, direction, old, new):
        """Replace the next match of a pattern."""

        def replace(data):
            if re.search(old, data):
                setattr(self, direction, lambda data: data)
            return re.sub(old, lambda _: new, data, count=1)

        setattr(self, direction, replace)

    @property
    def text(self):
        return b"".join(self.sent).decode("latin-1")

    @property
    def moves(self):
        """Every command sent that starts a move."""
        frames = [frame for data in self.sent for frame in FrameSplitter().feed(data) if frame.command in (31, 84)]
        return frames or re.findall(r"\$H|G28|G(?:1|38\.3) [^*\n]+", self.text)


@dataclass
class Bench:
    rig: Rig
    world: Simulation
    tap: Tap
    arm: SafeArm

    @property
    def board(self):
        return self.world.port.board

    @property
    def head(self):
        return self.world.mechanism

    @property
    def piece(self):
        return ArmPoint(self.world.bodies[0].position.real, self.world.bodies[0].position.imag)

    @property
    def spot(self):
        x_mm, y_mm = self.rig.table.assembly.centre_mm
        return ArmPoint(x_mm, y_mm + 40)

    @property
    def top_mm(self):
        return self.rig.table.z_mm + self.rig.pieces.thickness_mm

    def press(self):
        return self.arm.press(self.top_mm, self.top_mm + 3)

    def pick(self):
        self.arm.travel(self.piece)
        contact_mm = self.press()
        self.arm.grip()
        return contact_mm

    def after(self, seconds, action):
        """Do that once, so far into the driver's next waits."""
        port, clock, due_s = self.world.port, self.world.clock, self.world.clock.now_s() + seconds

        def read(timeout_s):
            data = type(port).read(port, min(timeout_s, max(due_s - clock.now_s(), 0)))
            if clock.now_s() >= due_s - 1e-9:
                del port.read
                action()
            return data

        port.read = read

    def settle(self):
        """Let whatever is still queued run."""
        self.world.clock.sleep(60)
        self.board.advance(self.world.clock.now_s())


def bench(rig, *, built_as=None, home=True, **sections):
    """`built_as` is the machine that is really there, where it differs from the rig file."""
    rig = changed(rig, **sections)
    machine = changed(built_as or rig, camera={"resolution_px": (64, 48)})
    world = build_simulation(_cuts(), 1, rig=machine, flaws=RigErrors())
    tap = Tap(world.port)
    made = Bench(rig, world, tap, open_arm(rig, tap, world.clock))
    if home:
        made.arm.home()
        tap.sent.clear()
    return made
