"""Runs the picture layer's tests that are written in C."""

import pytest
from cmocka import fail_each_call, run_group

pytestmark = [pytest.mark.vulkan, pytest.mark.part("all")]


@pytest.mark.quick
@pytest.mark.parametrize(
    "group",
    [*(pytest.param(name, marks=pytest.mark.threads) for name in ("channel", "replays", "ring-pictures")), "steady"],
)
def test_core(group):
    run_group(group)


@pytest.mark.part("faults")
def test_each_call_of_a_painter_fails_in_turn(x_server, tmp_path):
    fail_each_call("painters", x_server, tmp_path)
