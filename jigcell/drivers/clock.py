"""Real time."""

import time


class SystemClock:
    """Implements `Clock`."""

    def now_s(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
