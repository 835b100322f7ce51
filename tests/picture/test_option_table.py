"""Listing the picture options, and setting them by name."""

import itertools
import struct

import numpy as np
import pytest
import wire
from binding import Failure, check, ffi, lib, picture

pytestmark = pytest.mark.host


def set_option(made, name, kind, value):
    if not isinstance(value, bytes):
        value = np.array(value, bool if kind == lib.TP_OPTION_SWITCH else "f8", ndmin=1)
    check(lib.tp_picture_set(made, name, kind, value, len(value)))


def test_the_choices_are_in_the_order_of_their_enums():
    options = itertools.takewhile(bool, map(lib.tp_picture_option, itertools.count()))
    listed = {ffi.string(each.name): each.choices for each in options if each.type == lib.TP_OPTION_CHOICE}
    for name, field in [(b"layout", "layout"), (b"cmap", "colormap"), (b"scale", "scale")]:
        choices = [ffi.string(each) for each in itertools.takewhile(bool, (listed[name][i] for i in itertools.count()))]
        constants = {*ffi.typeof(f"tp_{field}").relements} - {"TP_LAYOUT_CDHW"}
        assert constants == {f"TP_{field}_{choice.decode()}".upper() for choice in choices}
        for choice in choices:
            set_option(made := picture(), name, lib.TP_OPTION_CHOICE, choice)
            assert getattr(made, field) == getattr(lib, f"TP_{field}_{choice.decode()}".upper())


def test_a_flag_goes_with_its_value():
    made = picture()
    set_option(made, b"vmin", lib.TP_OPTION_NUMBERS, 0)
    set_option(made, b"cmap", lib.TP_OPTION_CHOICE, b"jet_r")
    set_option(made, b"bgr", lib.TP_OPTION_SWITCH, True)
    assert made.flags == lib.TP_PICTURE_VMIN | lib.TP_PICTURE_REVERSED | lib.TP_PICTURE_BGR
    set_option(made, b"cmap", lib.TP_OPTION_CHOICE, b"hot")
    set_option(made, b"bgr", lib.TP_OPTION_SWITCH, False)
    assert made.flags == lib.TP_PICTURE_VMIN


@pytest.mark.parametrize(
    ("name", "kind", "value", "words"),
    [
        (b"gamma", lib.TP_OPTION_NUMBERS, 1, "gamma is no picture option"),
        (b"vmin", lib.TP_OPTION_TEXT, b"1", "vmin is no picture option of the tp_option_type"),
        (b"vmin", lib.TP_OPTION_NUMBERS, [1, 2, 3], "vmin has 3 numbers; expected one"),
        (b"std", lib.TP_OPTION_NUMBERS, [1, 0, 1], "std is 0; it must be positive"),
        (b"scale", lib.TP_OPTION_CHOICE, b"log_r", "scale is 'log_r'; expected auto, minmax"),
    ],
)
def test_a_wrong_value_leaves_the_picture_as_it_was(name, kind, value, words):
    with pytest.raises(Failure, match=words):
        set_option(made := picture(), name, kind, value)
    assert (made.flags, made.vmin, list(made.std), made.scale) == (0, 0, [0, 0, 0], 0)


def test_an_option_beyond_the_callers_struct_is_refused():
    (made := picture()).struct_size = ffi.offsetof("tp_picture", "step")
    with pytest.raises(Failure, match="step lies beyond"):
        set_option(made, b"step", lib.TP_OPTION_NUMBERS, 1)


def test_the_wire_names_the_options_that_are_set(publisher, runtime):
    publisher.publish(b"x", np.ones((5, 7), "u1"), step=7.5, boxes=np.ones((1, 4)), labels=["cat"])
    with wire.Watcher(runtime) as watcher:
        watcher.socket.send(wire.encode(wire.LIST))
        sent = wire.options_of(watcher.receive()[1][wire.PICTURE])
    assert {name for name, _ in sent} == {"layout", "step", "boxes", "labels"} and ("labels", wire.TEXTS) in sent
    assert struct.unpack_from("<d", sent["step", wire.NUMBERS]) == (7.5,)
