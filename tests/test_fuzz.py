"""A short, seeded run of each libFuzzer target. TP_FUZZ_RUNS makes it longer."""

import io
import os
import re
import struct
import subprocess

import numpy as np
import pytest
import wire
from support import ROOT, environment

pytestmark = [pytest.mark.host, pytest.mark.plain]

COMMON = [*ROOT.glob("src/tensor/*.c"), *(ROOT / f"src/base/{name}.c" for name in ("call", "memory", "report"))]


def npy_seeds():
    for version, dtype in enumerate(["<f4", ">c16", "?", "U3", "u1,f4", "M8[s]"]):
        array = np.zeros((3, 5, 7)[version % 4 :], dtype, "CF"[version % 2])
        np.lib.format.write_array(file := io.BytesIO(), array, (version % 3 + 1, 0))
        yield file.getvalue()[: -array.nbytes]


def message_seeds():
    target, asked = wire.request()
    memory = wire.MEMORY, struct.pack("3Q6I32x", 1, 1 << 20, 0, 2, 64, 64, 1, 0, 0)
    for device, layout, shape in [(1, 1, [5, 7]), (2, 3, [3, 5, 7]), (1, 5, [2, 3, 5, 7, 4])]:
        picture = struct.pack("Q8q40x8I", 1, *[*shape, *[0] * 8][:8], len(shape), 12, device, 0, layout, 0, 0, 0)
        yield wire.encode(wire.FRAME, target, (wire.PICTURE, picture), memory)
    yield wire.encode(wire.FEED, target, (wire.STATUS, bytes(32)), (wire.NAME, b"name"), (wire.TEXT, b"text"))
    yield wire.encode(wire.REQUEST, target, asked, (99, b"unknown"))


@pytest.mark.parametrize(
    ("target", "source", "seeds", "deepest"),
    [
        ("npy_header", "cli/npy_header.c", npy_seeds, "lay_out"),
        ("feed_message", "feed/protocol.c", message_seeds, "tp_tiling_format"),
    ],
)
def test_fuzz(target, source, seeds, deepest, tmp_path):
    flags = "-std=c11 -g -O1 -fno-inline -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE"
    includes = [f"-I{ROOT / folder}" for folder in ("include", "src", "kernels")]
    sources = [ROOT / "tests" / "fuzz" / f"{target}.c", ROOT / "src" / source, *COMMON]
    subprocess.run(["clang", *flags.split(), '-DTP_VERSION=""', *includes, *sources, "-lm"], cwd=tmp_path, check=True)
    (tmp_path / "corpus").mkdir()
    for index, seed in enumerate(seeds()):
        (tmp_path / "corpus" / str(index)).write_bytes(seed)
    options = f"-seed=1 -runs={os.environ.get('TP_FUZZ_RUNS', 300000)} -max_len=512 -use_value_profile=1 -timeout=5"
    command = [tmp_path / "a.out", *options.split(), "-print_coverage=1", "corpus"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-4000:]
    assert re.search(rf"^COVERED_FUNC.* {deepest}\b", done.stderr, re.M), "no input got past the checks"
    print(re.search(r"^Done .*", done.stderr, re.M)[0])
