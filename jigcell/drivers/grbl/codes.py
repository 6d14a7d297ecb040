"""Grbl's error and alarm numbers, in words."""

GARBLED_LINE = {1, 2, 11, 21, 22, 23, 24, 25, 26, 28, 30, 31, 33, 36}
"""Errors that the driver's lines earn only by being damaged on the way."""
_ERRORS = {
    1: "a letter was expected",
    2: "a number is malformed",
    3: "it is no $ command",
    5: "homing is off; fit home switches and set $22=1",
    7: "its settings were unreadable and have been reset",
    8: "the machine is not idle",
    9: "an alarm has locked it",
    11: "the line is too long",
    13: "the safety door is open",
    15: "it is beyond the travel",
    20: "this firmware lacks that command or axis; check the vacuum's commands and arm.axes",
    22: "it has no feed rate",
    33: "the target is invalid",
    45: "a limit switch is engaged",
    46: "it must be homed",
    79: "it needs a reset",
}
_ALARMS = {
    1: "a limit switch was hit. Move the axis off it, and check arm.workspace",
    2: "the target is beyond the soft limits. Make arm.workspace smaller",
    3: "it was reset while moving",
    4: "the contact switch was closed before the press. Check the switch and $6",
    5: "the probe touched nothing. Check the switch",
    6: "homing was reset",
    7: "the door opened during homing",
    8: "homing could not leave a switch. Raise $27, or check the wiring",
    9: "homing found no switch. Check the wiring and $23",
}
_OWN_ALARMS = {
    "Grbl": {10: "homing found no second switch on a dual axis"},
    "grblHAL": {
        10: "the emergency stop is pressed. Release it",
        11: "it must be homed",
        12: "a limit switch is engaged. Move the axis off it",
        13: "probe protection tripped",
        17: "a motor driver reports a fault",
    },
    "FluidNC": {
        10: "spindle control failed",
        11: "an input was active at the start",
        13: "it made a hard stop",
        14: "it must be homed",
    },
}
_CYCLE_START = "press cycle start on the machine, which finishes any move that was under way"
_HELD_STATES = {
    "Hold": f"The machine is in a feed hold (Hold). When all is clear, {_CYCLE_START}",
    "Door": f"The machine's safety door was opened (Door). Close it, and {_CYCLE_START}",
    "Tool": f"The machine is waiting for a tool change (Tool). When all is clear, {_CYCLE_START}",
    "Sleep": "The machine was put to sleep (Sleep). Reset it",
    "Check": "The machine is in G-code check mode (Check). Reset it",
    "Jog": "The machine is being jogged from elsewhere (Jog). Finish that",
}
_HELD_INPUTS = {"E": "emergency stop", "D": "safety door switch", "H": "feed hold button", "R": "reset button"}
_UNLISTED = "see the firmware's list of codes"


def error_text(code: int) -> str:
    return _ERRORS.get(code, _UNLISTED)


def hold_text(state: str, pins: str) -> str | None:
    """What a person must do to release the machine, if a status report shows that one is holding it."""
    if text := _HELD_STATES.get(state.partition(":")[0]):
        return f"{text}. Then resume."
    if pressed := [name for pin, name in _HELD_INPUTS.items() if pin in pins]:
        return f"The machine's {pressed[0]} is active. Release it, or check its wiring. Then resume."
    return None


def alarm_text(code: int, family: str) -> str:
    """From 10 up, each family of firmware has its own meanings."""
    return (_ALARMS | _OWN_ALARMS[family]).get(code, _UNLISTED)
