"""Each command's --help."""

import re

import pytest
from support import run

pytestmark = [pytest.mark.host, pytest.mark.plain]


def test_each_command_lists_the_options_that_it_takes_and_no_others():
    commands = re.findall(r"^  (\w+) ", run("tensorpane", "--help").stdout, re.M)
    helps = {command: run("tensorpane", command, "--help").stdout for command in commands}
    options = {command: dict(re.findall(r"^  (--[\w-]+) (\S*)", text, re.M)) for command, text in helps.items()}
    assert len(commands) == 7 and "--pid" in options["set"] and "--cmap" in options["view"]
    samples = {"--route": "auto", "--pid": 1, "--fps": 1, "--port": 1, "--frames": 1, "--output": "a", "--vmin": 0}
    for command, text in helps.items():
        assert text.startswith(f"Usage: tensorpane {command} ") and max(map(len, text.splitlines())) <= 120
        for option, value in samples.items():
            refusal = run("tensorpane", command, option, value, "--unknown", status=2).stderr
            assert (f"does not take {option}" not in refusal) == (option in options[command]), refusal
