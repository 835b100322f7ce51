"""tp.Event, and what events() makes of the library's values."""

import concurrent.futures
import dataclasses
import pickle
import re
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tensorpane as tp
from running import python
from support import finish
from tensorpane._events import decode, encode

pytestmark = pytest.mark.host


def key_event(code, kind=1):
    bits = 2**32 - 1
    return decode((kind, code, 1 << 7, bits, bits, 0.0, 1.5, np.inf, -1, b"a\xff", b"\xff", 1, -5.0, 0.0))


def beside(event):
    return event.repeat, event.window_x, event.window_y


def test_an_event_is_a_frozen_record():
    event = key_event(ord("K"))
    assert type(event) is tp.Event and not isinstance(event, tuple)
    assert pickle.loads(pickle.dumps(event)) == event != dataclasses.replace(event, window_y=9)
    assert hash(event) == hash(key_event(ord("K"))) and beside(event) == (True, -5, 0)
    match event:
        case tp.Event("key_down", key, repeat=True):
            assert key == "k"
        case _:
            pytest.fail("no match")
    with pytest.raises(AttributeError):
        event.repeat = False


def test_importing_the_package_leaves_dataclasses_alone():
    script = (
        "import sys, tensorpane as tp; print('dataclasses' in sys.modules, hasattr(tp, 'Events'), tp.Event.__name__)"
    )
    assert finish(python("-S", "-c", script)).stdout == "False False Event\n"


def test_every_key_of_glfw_has_its_name():
    keys = re.findall(r"#define GLFW_KEY_(\w+) +(\d+)", Path("/usr/include/GLFW/glfw3.h").read_text())
    assert len(keys) > 110
    for name, code in ((name.lower().replace("kp_", "keypad_"), int(code)) for name, code in keys):
        key = key_event(code).key
        assert key == (chr(code).lower() if 32 < code < 127 else name)
        assert encode("key_down", key, "left", ())[1] == code
    with pytest.raises(ValueError, match="key is 'key290'.* f1, "):
        encode("key_down", "key290", "left", ())


@pytest.mark.parametrize(("code", "key"), [(-1, "unknown"), (-(2**31), "unknown"), (0, None), (2**30, "unknown")])
def test_no_value_from_the_library_raises(code, key):
    for kind, named in [(1, "key_down"), (0, "unknown"), (99, "unknown")]:
        event = key_event(code, kind)
        assert (event.type, event.key, event.button, event.name, event.path) == (named, key, None, "a\ufffd", "\udcff")


@pytest.mark.parametrize(
    "call",
    [
        lambda viewer: viewer.send_event("key_down", "space"),
        lambda viewer: viewer.set_title("title"),
        lambda viewer: viewer.resize(60, 40),
        lambda viewer: viewer.wanted(),
    ],
    ids=["send_event", "set_title", "resize", "wanted"],
)
def test_other_threads_run_during_a_call(call):
    """With so long a switch interval, the other thread runs only if the call lets go of the GIL."""
    start, ran, interval = threading.Event(), [], sys.getswitchinterval()
    with tp.Viewer(size=(60, 40), bare=True, offscreen=True) as viewer:
        viewer.show(np.zeros((4, 6)))
        call(viewer)  # the first may import
        (other := threading.Thread(target=lambda: ran.append(start.wait()))).start()
        sys.setswitchinterval(1000)
        try:
            time.sleep(0.05)
            start.set()
            deadline = time.monotonic() + 10
            while not ran and time.monotonic() < deadline:
                call(viewer)
            assert ran
        finally:
            sys.setswitchinterval(interval)
            other.join()


def test_closing_waits_for_an_event_that_is_being_sent():
    def send(viewer):
        with pytest.raises(tp.Error, match="has been closed"):
            while True:
                viewer.send_event("key_down", "space")  # a pause waits for the frames
                assert all(event.key == "space" for event in viewer.events())

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            with tp.Viewer(size=(60, 40), bare=True, offscreen=True) as viewer:
                sending = [pool.submit(send, viewer) for _ in range(2)]
                for _ in range(20):
                    viewer.show(np.zeros((400, 600)))
            for each in sending:
                each.result(20)


def test_sent_events_come_back_with_repeat_and_the_cursor():
    with tp.Viewer(size=(60, 40), bare=True, offscreen=True) as viewer:
        viewer.show(np.zeros((4, 6)), "é")
        viewer.send_event("move", at=(25, 15))
        viewer.send_event("key_down", "unknown")
        viewer.send_event("key_down", "q", repeat=True)
        viewer.send_event("key_up", "q", repeat=True)
        got = [(event.key, event.name, int(event.x), *beside(event)) for event in viewer.events()]
        assert viewer.poll()
    keys = [(None, False), ("unknown", False), ("q", True), ("q", False)]
    assert got == [(key, "é", 2, repeat, 25, 15) for key, repeat in keys]


def test_wanted_takes_the_name_of_a_pane_or_of_a_dict():
    with tp.Viewer(size=(60, 40), offscreen=True, max_fps=0.2) as viewer:
        viewer.show(np.zeros((4, 6)), "one")
        viewer.show({"x": np.zeros((4, 6)), "y": np.zeros((4, 6))}, "both")
        assert [viewer.wanted(name) for name in ("one", "both", "both/x", "new")] == [False, False, False, True]
        assert viewer.wanted()
