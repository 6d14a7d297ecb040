"""A serial port to an emulated board in the same process, on a virtual clock."""

from jigcell.drivers import Clock, RigFault
from jigcell.sim.firmware.board import Board

_BITS_PER_BYTE = 10


class EmulatedPort:
    """Implements `Port`. Bytes take their time on the wire, and a read jumps the clock to the board's next word."""

    def __init__(self, board: Board, clock: Clock, baud: int) -> None:
        self.board = board
        self._clock, self._byte_s = clock, _BITS_PER_BYTE / baud
        self._open = False

    def open(self) -> bool:
        was_closed, self._open = not self._open, True
        if was_closed and self.board.halted:  # Stands for the reset button.
            self.reboot()
        return was_closed

    def write(self, data: bytes) -> None:
        self._require_open()
        self._clock.sleep(len(data) * self._byte_s)
        self.board.advance(self._clock.now_s())
        self.board.receive(data)

    def read(self, timeout_s: float) -> bytes:
        self._require_open()
        board, clock = self.board, self._clock
        deadline_s = clock.now_s() + timeout_s
        board.advance(clock.now_s())
        while not board.output and board.now_s < deadline_s - 1e-9:
            board.advance(min(board.next_event_s(), deadline_s))
        data = bytes(board.output)
        board.output.clear()
        clock.sleep(board.now_s - clock.now_s() + len(data) * self._byte_s)
        return data

    def close(self) -> None:
        self._open = False

    def corrupt_next_reply(self) -> None:
        self.board.spoil = "corrupt"

    def drop_next_reply(self) -> None:
        self.board.spoil = "drop"

    def reboot(self) -> None:
        self.board.advance(self._clock.now_s())
        self.board.reboot()

    def _require_open(self) -> None:
        if not self._open:
            raise RigFault("The port was lost. Check the cable and the power.")
