"""libFuzzer on the messages of a feed and the packets of a pipe."""

import numpy as np
import pytest
import wire
from fuzzing import fuzz

pytestmark = [pytest.mark.host, pytest.mark.plain]


def message_seeds():
    target, asked = wire.request()
    layers = [
        (b"boxes", 12, 1, 3, 4),
        (b"scores", 12, 1, 3, 1),
        (b"labels", 9, 1, 3, 1),
        (b"labels", 6, 1, 40, 1, wire.TEXTS),
    ]
    layers += [(b"points", 5, 1, 9, 2), (b"overlay", 6, 1, 4, 4)]
    yield wire.encode(wire.FRAME, *wire.frame([5, 7], options=[wire.layer(*each) for each in layers]))
    numbers = [(b"vmin", np.float64(2)), (b"std", np.float32([1, 2, 3])), (b"columns", np.uint32(2))]
    options = [wire.option(name, wire.NUMBERS, value.tobytes()) for name, value in numbers]
    yield wire.encode(wire.FRAME, *wire.frame([3, 5, 7], layout=4, options=options, flags=1))
    yield wire.encode(wire.SHADER, target, wire.frame([1])[2], (wire.DATA, b"vec4"))
    for device, layout, shape in [(1, 1, [5, 7]), (2, 3, [3, 5, 7]), (1, 5, [2, 3, 5, 7, 4])]:
        yield wire.encode(wire.FRAME, *wire.frame(shape, dtype=12, device=device, layout=layout))
    yield wire.encode(wire.FRAME, *wire.frame([2, 3, 5, 4, 7], layout=0, axes=b"nshnw"))
    yield wire.encode(wire.FRAME, *wire.frame([6000], dtype=13, kind=1))
    yield wire.encode(wire.SAMPLES, target, (wire.STATUS, bytes(48)), (wire.DATA, bytes(64)))
    yield wire.encode(wire.FEED, target, (wire.STATUS, bytes(48)), (wire.NAME, b"name"), (wire.TEXT, b"text"))
    yield wire.encode(wire.REQUEST, target, asked, (99, b"unknown"))


def control_seeds():
    declared = [
        (1, b"a/size", 0, 2, 1),
        (2, b"grid", 0, 1),
        (3, b"a/mode", 0, 1, 1, b"x\0y\0"),
        (4, b"go"),
        (5, b"view"),
    ]
    described = [wire.encode(wire.CONTROL, *wire.control(*each, slot=each[0])) for each in declared]
    yield from (one + other for one in described for other in described[::2])
    for id in range(1, 8):
        change = wire.change(id, 1, 1, 0.125 if id == 1 else 1, (5, 7), (1, 2, 3, 0, 0, 0), 5, b"view/x")
        yield wire.encode(wire.CHANGE, change)


def stream_seeds():
    """The first byte chooses the end that reads, and how the bytes are split."""
    target, asked = wire.request()
    name = b"1-1.feed".ljust(32, b"\0")
    hello = wire.GREETING + wire.piped(wire.HELLO, (wire.JOB, bytes(16)))
    for first, shape in [(0, [1, 2]), (8, [3, 5])]:
        frame = wire.piped(wire.FRAME, *wire.frame(shape))
        for texels in (b"x", bytes(shape[0] * shape[1] - 1)):
            frame += wire.piped(wire.TEXELS, target, (wire.DATA, texels))
        yield bytes([first]) + hello + frame + wire.packet(wire.CLOSE)
    yield b"\2banner\n" + wire.GREETING + wire.packet(wire.HOST, b"node") + wire.packet(wire.JOBS, name * 2)
    yield b"\0" + hello + wire.piped(wire.DENIED, target, (wire.TEXT, b"no")) + wire.packet(wire.PING)
    requests = wire.packet(wire.OPEN, name) + wire.piped(wire.REQUEST, target, asked) + wire.packet(wire.ACK, bytes(8))
    yield b"\1" + wire.GREETING + requests


MESSAGES = "feed/wire/protocol.c feed/controls/control.c feed/controls/pose.c"
PIPE = (
    f"{MESSAGES} feed/wire/pipe.c feed/remote/bridge.c feed/wire/connection.c feed/wire/sockets.c interop/base/clock.c"
)
CONTROLS = " ".join(
    f"feed/controls/{name}.c" for name in ("accept", "camera", "events", "mirror", "pace", "table", "text", "widgets")
)


def test_fuzz_feed_message(tmp_path):
    fuzz("feed/fuzz_feed_message.c", MESSAGES, message_seeds, "tp_tiling_init_line", 300000, 768, tmp_path)


def test_fuzz_pipe_stream(tmp_path):
    fuzz("feed/fuzz_pipe_stream.c", PIPE, stream_seeds, "check_frame", 30000, 1024, tmp_path)


def test_fuzz_controls(tmp_path):
    files = f"{MESSAGES} {CONTROLS} interop/base/clock.c"
    fuzz("feed/fuzz_controls.c", files, control_seeds, "tp_events_add", 20000, 1024, tmp_path)
