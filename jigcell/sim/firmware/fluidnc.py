"""Emulates FluidNC 4.0: only the differences from Grbl that matter to the driver."""

from typing import ClassVar

from jigcell.sim.firmware.grbl import GrblBoard, GrblMachine, Rejected
from jigcell.sim.firmware.motors import Counts, Mechanism

_SEGMENT_S = 0.01  # The duration of one step segment, as in Grbl.
_CTRL_L = 0x0C
_BANNER = "Grbl 4.0 [FluidNC v4.0.4 (emulated) '$' for help]"


class FluidNcBoard(GrblBoard):
    """`config` holds config.yaml by path, as `$/axes/x/soft_limits` reads it."""

    ignores_early_reset: ClassVar[bool] = False

    def __init__(self, machine: GrblMachine, mechanism: Mechanism, config: dict[str, float | bool]) -> None:
        self.config = config
        self.startup_errors: list[str] = []
        """Errors in the configuration. After a reset, only `$SS` still shows them."""
        self.editing = False
        """Whether input is echoed. Any control character turns the echo on, and Ctrl-L turns it off."""
        super().__init__(machine, mechanism)

    def receive(self, data: bytes) -> None:
        for byte in data:
            if byte < 0x20 and byte not in b"\r\n\x18":
                self.editing = byte != _CTRL_L
                continue
            if self.editing and byte not in b"?!~\x18":
                self.output += b"\r\n" if byte == ord("\n") else bytes([byte])
            super().receive(bytes([byte]))

    def _greet(self) -> None:
        self._send("", _BANNER)

    def _build_info(self) -> list[str]:
        return ["[VER:4.0 FluidNC v4.0.4 (emulated) :]", "[OPT:PHS]", "[MSG:Machine: emulated]"]

    def _system(self, command: str) -> None:
        if command == "SS":
            self._send("[MSG:INFO: FluidNC v4.0.4]", *(f"[MSG:ERR: {error}]" for error in self.startup_errors))
        elif command.startswith("/"):
            if (value := self.config.get(command[1:].lower())) is None:
                raise Rejected(3)
            self._send(f"${command.lower()}={str(value).lower() if isinstance(value, bool) else f'{value:.3f}'}")
        elif command != "$":
            super()._system(command)

    def _finish_homing(self) -> None:
        x, _, z = (self.config.get(f"axes/{letter.lower()}/homing/cycle", 0) for letter in self._axes[:3])
        if x <= z:
            self.motors.drag_to(self._machine.home)
        super()._finish_homing()

    def _probe_lag_s(self) -> float:
        """FluidNC keeps all but one of its step segments prepared, and runs them after contact."""
        return (self.config["stepping/segments"] - 1) * _SEGMENT_S

    def _within_soft_limits(self, end: Counts) -> bool:
        for letter, at in zip(self._axes.lower(), end, strict=False):
            home = self.config.get(f"axes/{letter}/homing/mpos_mm", 0)
            low = home - self.config[f"axes/{letter}/max_travel_mm"]
            if self.config[f"axes/{letter}/soft_limits"] and not low <= at <= home:
                return False
        return True
