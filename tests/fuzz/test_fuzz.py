"""A short, seeded run of each libFuzzer target. TP_FUZZ_RUNS makes it longer."""

import io
import os
import re
import subprocess

import numpy as np
import pytest
import wire
from support import ROOT, environment

pytestmark = [pytest.mark.host, pytest.mark.plain]

COMMON = [
    *ROOT.glob("src/interop/tensor/*.c"),
    *ROOT.glob("src/picture/tiling/*.c"),
    *(ROOT / f"src/interop/base/{name}.c" for name in ("call", "memory", "report")),
]


def npy_seeds():
    for version, dtype in enumerate(["<f4", ">c16", "?", "U3", "u1,f4", "M8[s]"]):
        array = np.zeros((3, 5, 7)[version % 4 :], dtype, "CF"[version % 2])
        np.lib.format.write_array(file := io.BytesIO(), array, (version % 3 + 1, 0))
        yield file.getvalue()[: -array.nbytes]


def message_seeds():
    target, asked = wire.request()
    layers = [12, 1, 3, 5, 9, 1, 3, 1, 6, 1, 40, 1, *[0] * 4, 5, 1, 9, 2, 6, 1, 4, 4]
    yield wire.encode(wire.FRAME, *wire.frame([5, 7], layers=layers))
    yield wire.encode(wire.SHADER, target, wire.frame([1])[2], (wire.GLSL, b"vec4"))
    for device, layout, shape in [(1, 1, [5, 7]), (2, 3, [3, 5, 7]), (1, 5, [2, 3, 5, 7, 4])]:
        yield wire.encode(wire.FRAME, *wire.frame(shape, dtype=12, device=device, layout=layout))
    yield wire.encode(wire.FRAME, *wire.frame([2, 3, 5, 4, 7], layout=0, axes=b"nshnw"))
    yield wire.encode(wire.FRAME, *wire.frame([6000], dtype=13, kind=2))
    yield wire.encode(wire.FEED, target, (wire.STATUS, bytes(48)), (wire.NAME, b"name"), (wire.TEXT, b"text"))
    yield wire.encode(wire.REQUEST, target, asked, (99, b"unknown"))


def stream_seeds():
    """The first byte chooses the end that reads, and how the bytes are split."""
    target, asked = wire.request()
    name = b"1-1.feed".ljust(32, b"\0")
    hello = wire.GREETING + wire.piped(wire.HELLO, (wire.JOB, bytes(16)))
    for first, shape in [(0, [1, 2]), (8, [3, 5])]:
        frame = wire.piped(wire.FRAME, *wire.frame(shape)) + wire.packet(wire.DATA, b"x")
        frame += wire.packet(wire.DATA, bytes(shape[0] * shape[1] - 1))
        yield bytes([first]) + hello + frame + frame + wire.packet(wire.CLOSE)
    yield b"\2banner\n" + wire.GREETING + wire.packet(wire.HOST, b"node") + wire.packet(wire.JOBS, name * 2)
    yield b"\0" + hello + wire.piped(wire.DENIED, target, (wire.TEXT, b"no")) + wire.packet(wire.PING)
    requests = wire.packet(wire.OPEN, name) + wire.piped(wire.REQUEST, target, asked) + wire.packet(wire.ACK, bytes(8))
    yield b"\1" + wire.GREETING + requests


PIPE = "feed/wire/pipe.c feed/remote/bridge.c feed/wire/connection.c feed/wire/protocol.c"
PIPE += " feed/wire/sockets.c picture/storage/arena.c interop/base/clock.c"


@pytest.mark.parametrize(
    ("target", "files", "seeds", "deepest", "runs", "length"),
    [
        ("npy_header", "cli/npy_header.c", npy_seeds, "lay_out", 300000, 512),
        ("feed_message", "feed/wire/protocol.c", message_seeds, "init_plot", 300000, 640),
        ("pipe_stream", PIPE, stream_seeds, "check_frame", 30000, 1024),
    ],
    ids=["npy_header", "feed_message", "pipe_stream"],
)
def test_fuzz(target, files, seeds, deepest, runs, length, tmp_path):
    flags = "-std=c11 -g -O1 -fno-inline -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE"
    includes = [f"-I{ROOT / folder}" for folder in ("include", "src", "kernels")]
    sources = [ROOT / "tests" / "fuzz" / f"{target}.c", *(ROOT / "src" / file for file in files.split()), *COMMON]
    subprocess.run(["clang", *flags.split(), '-DTP_VERSION=""', *includes, *sources, "-lm"], cwd=tmp_path, check=True)
    (tmp_path / "corpus").mkdir()
    for index, seed in enumerate(seeds()):
        (tmp_path / "corpus" / str(index)).write_bytes(seed)
    options = f"-seed=1 -runs={os.environ.get('TP_FUZZ_RUNS', runs)} -max_len={length} -use_value_profile=1 -timeout=5"
    options += " -rss_limit_mb=0 -malloc_limit_mb=2048"  # a child inherits the peak RSS of pytest
    command = [tmp_path / "a.out", *options.split(), "-print_coverage=1", "corpus"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-4000:]
    assert re.search(rf"^COVERED_FUNC.* {deepest}\b", done.stderr, re.M), "no input got past the checks"
    print(re.search(r"^Done .*", done.stderr, re.M)[0])
