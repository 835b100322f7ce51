"""Runs the feeds' tests that are written in C."""

import pytest
from cmocka import fail_each_call

pytestmark = pytest.mark.vulkan


@pytest.mark.part("faults")
def test_each_call_of_a_feed_fails_in_turn(x_server, tmp_path):
    fail_each_call("feeds", x_server, tmp_path)
