"""Runs a simulation's board in real time, or faster, and keeps world.json current."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import cv2
from pydantic import ValidationError

from jigcell.config import InputError, Rig
from jigcell.config.calibration import OperatorTask, TaskRequest
from jigcell.config.files import write_json
from jigcell.sim.faults import FaultKind, FaultyCamera, inject_wire_faults
from jigcell.sim.serve.moonraker import MoonrakerWire
from jigcell.sim.serve.web import CAMERA_PATH, OPERATOR_PATH, WebServer
from jigcell.sim.serve.wires import TcpWire, TerminalWire
from jigcell.sim.simulation import Simulation

# All assumed.
_IDLE_S = 0.1  # The longest wait for bytes, and so for `stop` to take effect.
_REPORT_S = 0.5  # How often world.json is rewritten while the machine only moves.
_RESET_BUTTON_S = 1.0  # How long a halted board waits before its reset button is pressed.
_JPEG_QUALITY = 95


class Server:
    """Serves one simulation: its firmware on a serial line, and its camera and operator over HTTP.

    `operator` does calibration's manual tasks: it takes a JSON request, and returns the reply. The serial line is a
    pseudo-terminal unless `tcp` or `port` is given, which for a Klipper serves Moonraker. Except during calibration,
    each pick draws a fault with probability `fault_rate`, from `fault_kinds` (by default every kind).
    """

    def __init__(
        self,
        simulation: Simulation,
        folder: Path,
        speed: float,
        operator: Callable[[bytes], bytes],
        *,
        tcp: bool = False,
        port: int | None = None,
        fault_rate: float = 0.0,
        fault_kinds: Sequence[FaultKind] | None = None,
    ) -> None:
        if not 0 <= fault_rate <= 1:
            raise InputError(f"--faults {fault_rate:g} is out of range. Give a probability from 0 to 1.")
        self._simulation, self._board, self._operator = simulation, simulation.port.board, operator
        self._world_path, self.speed = folder / "world.json", speed
        self._fault_rate = fault_rate
        simulation.mechanism.vacuum_s /= speed  # The controller waits for the vacuum in real time.
        if fault_kinds:
            simulation.mechanism.kinds = tuple(fault_kinds)
        if fault_rate:
            simulation.enable_faults(fault_rate)
        self._camera = FaultyCamera(simulation.camera, simulation.mechanism)
        network = MoonrakerWire if simulation.rig.arm.protocol == "klipper" else TcpWire
        self._wire = network(port) if tcp or port is not None else TerminalWire(folder / "port")
        self._web = WebServer(self._photograph, lambda: self._version, self._answer)
        self._lock = threading.Lock()
        self._version = 0  # Goes up whenever the scene may have changed.
        self._running = True
        self._reported: tuple[int, object, float] = (-1, None, -math.inf)
        self._report()

    @property
    def rig(self) -> Rig:
        """The simulation's rig, with this server's addresses, and with its waits shortened by the speed-up."""
        rig = self._simulation.rig.model_dump()
        rig["arm"] |= {"port": self._wire.name, "boot_s": 0, "reply_timeout_s": 5}
        rig["vacuum"] |= {key: rig["vacuum"][key] / self.speed for key in ("grip_s", "release_s")}
        rig["camera"] |= {"source": self._web.url + CAMERA_PATH, "command": (), "settle_s": 0, "timeout_s": 60}
        rig["calibrating"]["operator_url"] = self._web.url + OPERATOR_PATH
        del rig["calibration"]  # Calibrating the emulator must not replace a real rig's calibration file.
        return Rig.model_validate(rig)

    def serve(self) -> None:
        """Serve until `stop` is called."""
        threading.Thread(target=self._web.serve_forever, args=[_IDLE_S], daemon=True).start()
        try:
            self._run_board()
        finally:
            self._web.shutdown()
            self._web.server_close()
            self._wire.close()
        with self._lock:
            self._write_world()

    @contextmanager
    def in_background(self) -> Iterator[Self]:
        """Serve in a thread of this process, for the length of a `with` block."""
        thread = threading.Thread(target=self.serve)
        thread.start()
        try:
            yield self
        finally:
            self.stop()
            thread.join()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._running = False

    def _run_board(self) -> None:
        board, clock, last_s = self._board, self._simulation.clock, time.monotonic()
        while self._running:
            busy_s = (board.next_event_s() - clock.now_s()) / self.speed
            data = self._wire.read(min(max(busy_s, 0), _IDLE_S))
            with self._lock:
                passed_s, last_s = time.monotonic() - last_s, time.monotonic()
                self._advance(passed_s)
                if data:
                    inject_wire_faults(self._simulation.port, self._simulation.mechanism)
                    board.receive(data)
                    self._version += 1
                self._report()
            self._wire.write(bytes(board.output))
            board.output.clear()
            if board.halted:
                time.sleep(_RESET_BUTTON_S)
                with self._lock:
                    board.reboot()

    def _advance(self, real_s: float) -> None:
        """Advance the board. Only its busy time is sped up, so that a slow client does not inflate machine time."""
        board, clock = self._board, self._simulation.clock
        while real_s > 0 and (busy_s := max(board.next_event_s() - clock.now_s(), 0)) < math.inf:
            clock.sleep(min(busy_s, real_s * self.speed))
            real_s -= busy_s / self.speed
            board.advance(clock.now_s())
            self._version += 1
        clock.sleep(real_s)
        board.advance(clock.now_s())

    def _report(self) -> None:
        """Write world.json before the client learns of a pick, press, collision or fault, or else at intervals."""
        head, (version, events, at_s) = self._simulation.mechanism, self._reported
        now = head.picks, head.presses, head.collisions, head.held is None, head.injected.total()
        if now != events or (version != self._version and time.monotonic() > at_s + _REPORT_S):
            self._write_world()
            self._reported = self._version, now, time.monotonic()

    def _write_world(self) -> None:
        write_json(self._world_path, self._simulation.world_report())

    def _photograph(self) -> bytes:
        with self._lock:
            picture = self._camera.inject_faults(self._simulation.camera.render())
            self._report()
        return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()

    def _answer(self, request: bytes) -> bytes:
        with self._lock:
            reply = self._operator(request)
            self._version += 1
            self._simulation.start_counting()
            with suppress(ValidationError):  # A caller's own operator may take other requests.
                self._switch_faults(TaskRequest.model_validate_json(request).task)
            self._write_world()
        return reply

    def _switch_faults(self, task: OperatorTask) -> None:
        """Turn faults off for calibration, which begins with the task PREPARE and ends with FINISH."""
        if task is OperatorTask.PREPARE:
            self._simulation.mechanism.rate = 0.0
            self._simulation.mechanism.due.clear()
        elif task is OperatorTask.FINISH:
            self._simulation.enable_faults(self._fault_rate)
