"""What an event points to, and the sentence that comes with a call which gives nothing."""

import os

import numpy as np
import pytest
from binding import Event, check, ffi, lib
from reference import pattern
from support import eventually
from window import field

pytestmark = pytest.mark.host


def name_under_the_cursor(view):
    """The pointer itself, as a C program would keep it."""
    view.point(4, 4)
    check(lib.tp_viewer_next_event(view, event := ffi.new("tp_event *", [ffi.sizeof("tp_event")])))
    return event.name


@pytest.mark.threads
def test_an_events_name_outlives_its_feed_and_is_kept_once(offscreen, publisher):
    view, kept = offscreen(8, 8), {}
    view.watch(os.getpid())
    for seed, name in enumerate([b"first", b"a longer second", b"3", b"first"]):
        publisher.close()  # so that the next feed takes the pane over
        publisher.publish(name, codes := pattern(8, 8, seed=seed))

        def has_arrived(codes=codes):
            assert all(ffi.string(pointer) == old for old, pointer in kept.items())
            assert (view.pixels() == codes).all()

        eventually(has_arrived)
        pointer = kept.setdefault(name, name_under_the_cursor(view))
        assert ffi.string(pointer) == name
        assert all(name_under_the_cursor(view) == pointer for _ in range(300))
    assert [ffi.string(pointer) for pointer in kept.values()] == list(kept)


def test_a_call_that_gives_nothing_says_why(offscreen, window):
    view, real, rgba = offscreen(8, 8), window(64, 48), np.zeros((8, 8, 4), "u1")

    def says(status, words, function, *arguments):
        assert lib.tp_viewer_resize(view, 0, 0, 1) == lib.TP_ERROR_INVALID  # an unrelated error
        assert function(*arguments) == status and words in lib.tp_last_error()

    says(lib.TP_EMPTY, b"no event is waiting", lib.tp_viewer_next_event, view, Event())
    view.next_image()
    says(lib.TP_EMPTY, b"did not change", lib.tp_viewer_next_image, view, 0, rgba, rgba.nbytes)
    real.send(lib.TP_EVENT_KEY_DOWN, key=ord(" "))
    real.capture(8, 8)
    real.show(field(8, 8))
    says(lib.TP_EMPTY, b"hidden or paused", lib.tp_viewer_wait_frame, real, 20)
    view.press("Q")
    says(lib.TP_CLOSED, b"was closed", lib.tp_viewer_poll, view)
    says(lib.TP_CLOSED, b"was closed", lib.tp_viewer_wait, view, 1)
    says(lib.TP_CLOSED, b"was closed", lib.tp_viewer_wait_frame, view, 1)
    says(lib.TP_CLOSED, b"was closed", lib.tp_viewer_next_image, view, 0, rgba, rgba.nbytes)
