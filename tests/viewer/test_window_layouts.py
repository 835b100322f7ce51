"""The built-in keys on real keyboard layouts. Keys are pressed by their X keycode, which is a place on the keyboard."""

import pytest
from binding import Event, check, ffi, lib
from support import eventually
from window import KEY_DOWN, KEY_UP, field

pytestmark = pytest.mark.host

# Named for what a US keyboard has there.
KEYCODES = {
    key: code
    for first, row in [(10, "1234567890-="), (24, "qwertyuiop[]"), (38, "asdfghjkl;"), (52, "zxcvbnm,./")]
    for code, key in enumerate(row, first)
}
KEYCODES |= {"shift": 50, "control": 37, "alt": 64, "altgr": 108, "caps": 66, "num": 77, "f5": 71, "play": 172}
KEYCODES |= {"pad0": 90, "pad1": 87, "padplus": 86, "padminus": 82}
F5, UNKNOWN, SHIFT = 294, -1, 1

# Each is the keys to press, and the control that they are to reach: a capital has Shift, and "" is none.
LAYOUTS = {
    "us": [
        ("=", "+"), ("shift+=", "+"), ("-", "-"), ("shift+-", ""), ("shift+1", ""), ("1", "1"), ("f", "f"), ("m", "m"),
        ("control+m", ""), ("alt+=", ""), ("shift+0", ""), ("0", "0"), ("caps m caps", "m"), ("caps shift+m caps", "M"),
        ("padplus", "+"), ("padminus", "-"), ("pad1", "1"), ("e", "e"), ("pad0", "0"), ("f e", "fe"),
        ("num pad1 pad0 padplus num", "10+"), ("play", ""),
    ],
    "fr": [
        ("=", "+"), ("shift+=", "+"), ("6", "-"), ("shift+6", ""), ("1", ""), ("shift+1", "1"), (";", "m"), ("m", ""),
        ("q", ""), ("altgr+0", ""), ("shift+0", "0"), ("[ e", ""), ("e", "e"), ("altgr+e", ""),
    ],
    "cz": [("1", "+"), ("-", "+"), ("/", "-"), ("shift+1", "1"), ("m", "m"), ("0", ""), ("shift+0", "0")],
    "ch": [("shift+1", "+"), ("shift+0", "+"), ("/", "-"), ("altgr+1", ""), ("1", "1"), ("shift+m", "M"), ("0", "0")],
    "de": [
        ("]", "+"), ("m", "m"), ("shift+0", "+"), ("/", "-"), ("altgr+q", ""), ("altgr+shift+q", ""), ("altgr+m", ""),
        ("1", "1"), ("0", "0"),
    ],
    "lt": [("altgr+=", "+"), ("1", ""), ("altgr+1", "1"), ("m", "m"), ("altgr+0", "0")],
    "ru": [("=", "+"), ("-", "-"), ("1", "1"), ("m", "m"), ("shift+e", "E"), ("caps m caps", "m"), ("0", "0")],
    "il": [("m", "m"), ("shift+e", "E")],  # Shift types Latin capitals
    "ir": [("1", "1"), ("m", "m"), ("0", "0")],  # its digits are not ASCII
}  # fmt: skip


def type_keys(view, keys):
    """Returns the events of those presses, once the viewer has handled them all."""
    chords = ["+".join(str(KEYCODES[key]) for key in chord.split("+")) for chord in f"{keys} f5".split()]
    view.server.xdotool("key", "--delay", 4, *chords)
    events = []
    eventually(lambda: events.extend(view.events()) or any((e.type, e.key) == (KEY_UP, F5) for e in events), view.wait)
    return [event for event in events if event.type == KEY_DOWN and event.key != F5]


@pytest.fixture
def view(window):
    made = window(96, 64)
    made.do("windowfocus", "--sync", made.id)
    return made


def test_the_controls_go_by_the_character_typed(view, offscreen):
    """One window meets every layout, since its first draw takes longer than all of a layout's keys."""
    twin = offscreen(96, 64)
    for each in (view, twin):
        each.show(field(16, 24))
    view.shows(field(16, 24), 4)
    for layout, presses in LAYOUTS.items():
        for each in (view, twin):
            each.send(KEY_DOWN, key=ord("F"))
        with view.server.layout(layout):
            for keys, controls in presses:
                type_keys(view, keys)
                for control in controls:
                    twin.send(KEY_DOWN, key=ord(control.upper()), modifiers=SHIFT * control.isupper())
                assert view.wait(0) == 0, (layout, keys)
                assert (view.capture(96, 64) == twin.capture(96, 64)).all(), (layout, keys)


def test_an_event_names_the_key_and_not_the_character(view):
    for layout, keys, named in [("fr", "6 1 w ; 0", "61ZM0"), ("cz", "1 - / y", "1=-Z"), ("ru", "m 1 [", "M1[")]:
        with view.server.layout(layout):
            type_keys(view, "")
            assert "".join(chr(event.key) for event in type_keys(view, keys)) == named


def test_a_held_key_repeats_for_the_program_alone(view):
    def hold(key):
        events = []
        view.do("keydown", KEYCODES[key])
        try:
            eventually(lambda: events.extend(view.events()) or sum(e.repeat for e in events) > 1, view.wait)
        finally:
            view.do("keyup", KEYCODES[key])
        return [(event.key, event.repeat) for event in events + type_keys(view, "") if event.type == KEY_DOWN]

    view.show(values := field(64, 96))
    for key, named in [("m", ord("M")), ("play", UNKNOWN)]:
        first, *others = hold(key)
        assert first == (named, 0) and set(others) == {(named, 1)}
        assert [event.repeat for event in type_keys(view, f"{key} {key}")] == [0, 0]
    type_keys(view, "shift+m shift+m")
    view.shows(values, cmap="magma")


def test_a_program_built_before_repeat_sends_and_takes_events(offscreen):
    view, event = offscreen(8, 8), Event(KEY_DOWN, key=ord("K"), repeat=7, reserved=7)
    assert lib.tp_viewer_send_event(view, event) < 0 and b"reserved" in lib.tp_last_error()
    event.struct_size = ffi.offsetof("tp_event", "repeat")
    check(lib.tp_viewer_send_event(view, event))
    assert [(taken.key, taken.repeat) for taken in view.events()] == [(ord("K"), 0)]
    view.send(KEY_DOWN, key=ord("J"), repeat=1)
    check(lib.tp_viewer_next_event(view, event))
    assert (event.key, event.repeat, event.reserved) == (ord("J"), 7, 7)
