"""tp.Event, and what events() makes of the library's values."""

import copy
import pickle

import numpy as np
import pytest
import tensorpane as tp
from tensorpane._events import decode

pytestmark = pytest.mark.host

FIELDS = ("key_down", "k", None, frozenset(), frozenset(), 0.0, 1.5, 2.5, 0, "pane", None)


def beside(event):
    return event.repeat, event.window_x, event.window_y


def test_an_event_is_still_a_named_tuple_of_eleven():
    event = tp.Event(*FIELDS, repeat=True, window_x=3, window_y=4)
    assert (*event,) == event == FIELDS == tp.Event(*FIELDS) and hash(event) == hash(FIELDS)
    assert len(event._fields) == 11 and event[-2] == event.name == "pane"
    assert repr(event).startswith("Event(type='key_down', key='k', ")
    assert event._asdict() == dict(zip(event._fields, FIELDS, strict=True))
    for plain in (tp.Event(**event._asdict()), tp.Event._make(FIELDS)):
        assert type(plain) is tp.Event and plain == event and beside(plain) == (False, 0, 0)
    match event:
        case tp.Event("key_down", key, repeat=True):
            assert key == "k"
        case _:
            pytest.fail("no match")
    with pytest.raises(AttributeError):
        event.repeat = False


def test_copies_keep_the_attributes():
    event = tp.Event(*FIELDS, repeat=True, window_x=3, window_y=4)
    pickled = [pickle.loads(pickle.dumps(event, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    for same in (*pickled, copy.copy(event), copy.deepcopy(event), event._replace()):
        assert type(same) is tp.Event and same == event and beside(same) == (True, 3, 4)
    other = event._replace(key="j", window_y=9)
    assert (other.key, *beside(other)) == ("j", True, 3, 9)
    with pytest.raises((ValueError, TypeError), match="colour"):
        event._replace(colour=1)


@pytest.mark.parametrize(
    ("code", "key"), [(-1, "unknown"), (-(2**31), f"key{-(2**31)}"), (0, None), (290, "key290"), (2**30, f"key{2**30}")]
)
def test_no_value_from_the_library_raises(code, key):
    bits = 2**32 - 1
    for kind, named in [(1, "key_down"), (0, "unknown"), (99, "unknown")]:
        event = decode((kind, code, 1 << 7, bits, bits, 0.0, np.nan, np.inf, -1, b"a\xff", b"\xff", 1, -5.0, 0.0))
        assert (event.type, event.key, event.button, event.name, event.path) == (named, key, None, "a\ufffd", "\udcff")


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
