"""Learns, from where pieces come to lie, what the calibration leaves of the arm's placing error."""

import numpy as np

from controller.motion.pose import Pose, degrees

_DOUBT = 4.0
"""How many placements it takes to trust half of what they show."""
_MEMORY = 0.99


class PlacingOffset:
    """The error is a + b * swing: a nozzle that is not where the camera thinks errs in step with its turn."""

    def __init__(self) -> None:
        self._gram = np.zeros((2, 2), np.complex128)
        self._moments = np.zeros(2, np.complex128)
        self._turn_sum_deg = 0.0

    def corrected(self, aim: Pose, swing: complex) -> Pose:
        """Where to send a piece that is turned by `swing` on the way, so that it arrives at the aim."""
        a, b = np.linalg.solve(self._gram + _DOUBT * np.eye(2), self._moments)
        return aim.nudged(-complex(a + b * swing), -self._turn_sum_deg / (float(self._gram[0, 0].real) + _DOUBT))

    def learn(self, sent: Pose, landed: Pose, swing: complex) -> None:
        terms = np.array([1, swing])
        self._gram = _MEMORY * self._gram + np.outer(terms.conj(), terms)
        self._moments = _MEMORY * self._moments + terms.conj() * (landed.position - sent.position)
        self._turn_sum_deg = _MEMORY * self._turn_sum_deg + degrees(landed.turn / sent.turn)
