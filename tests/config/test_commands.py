import pytest
from pydantic import ValidationError

from jigcell.config import InputError
from tests.drivers.bench import bench, changed


def with_command(line, **arm):
    return changed("marlin", arm=arm, vacuum={"on_commands": ["M106", "M106 P1 S255", line]})


@pytest.mark.parametrize("line", ["M600", "M125", "M48", "M211 S0", "m0600", "M106 M6", "M84", "M104 S200"])
def test_a_command_that_is_known_to_do_harm_is_refused(line):
    with pytest.raises(ValidationError, match="allow_commands"):
        with_command(line)


@pytest.mark.parametrize("line", ["M280 P0 S90", "M9999", "M42 I1 P54 S1"])
def test_a_file_with_any_other_command_opens_but_the_arm_does_not(line):
    rig = with_command(line)
    with pytest.raises(InputError, match=rf"vacuum.on_commands has {line}.*allow_commands: \[{line.split()[0]}\]"):
        bench(rig)


@pytest.mark.parametrize("line", ["M08", "M3S1000", "M42 P4 S255", "M64 P0", "G4 P50", "M150 P255 R255", "M400"])
def test_switching_an_output_needs_no_consent(line):
    assert list(with_command(line).commands_without_consent()) == []


def test_the_owner_can_allow_a_code_and_doctor_still_does_not_send_it():
    b = bench("marlin", home=False, arm={"start_commands": ["M211 S1"], "allow_commands": ["m211"]})
    b.arm.examine()
    assert "M211 S1" not in b.tap.text
    b.arm.home()
    assert "M211 S1" in b.tap.text
