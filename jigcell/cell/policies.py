"""The policies that `--policy` chooses between."""

from functools import partial

from jigcell.cell.beliefs.policy import BeliefPolicy
from jigcell.cell.by_hand import ByHandPolicy
from jigcell.cell.frame_first import FrameFirstPolicy
from jigcell.cell.policy import PolicyFactory
from jigcell.cell.run_state import RunState
from jigcell.events import RunStarted
from jigcell.options import PolicyName

POLICIES: dict[PolicyName, PolicyFactory] = {PolicyName.BELIEFS: BeliefPolicy, PolicyName.FRAME_FIRST: FrameFirstPolicy}


def policy_for(start: RunStarted) -> PolicyName:
    """A new run's policy. The baselines without feedback or withdrawal are variants of the paper's loop."""
    return (start.policy or PolicyName.BELIEFS) if start.feedback and start.withdrawal else PolicyName.FRAME_FIRST


def policy_of(run_state: RunState) -> PolicyFactory:
    policy = POLICIES[run_state.policy]
    return partial(ByHandPolicy, policy) if run_state.guided.active else policy
