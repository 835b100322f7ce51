"""libFuzzer on the headers of NPY and .safetensors files."""

import io

import numpy as np
import pytest
from fuzzing import fuzz
from support import call

pytestmark = [pytest.mark.host, pytest.mark.plain]


def npy_seeds():
    for version, dtype in enumerate(["<f4", ">c16", "?", "U3", "u1,f4", "M8[s]"]):
        array = np.zeros((3, 5, 7)[version % 4 :], dtype, "CF"[version % 2])
        np.lib.format.write_array(file := io.BytesIO(), array, (version % 3 + 1, 0))
        yield file.getvalue()[: -array.nbytes]


def test_fuzz_npy_header(tmp_path):
    fuzz("cli/fuzz_npy_header.c", "cli/npy_header.c", npy_seeds, "npy_lay_out", 300000, 512, tmp_path)


def safetensors_seeds():
    save = pytest.importorskip("safetensors.numpy").save
    yield save({"a": np.zeros((2, 3), "f4"), "b": np.zeros(5, "?")}, {"format": "np"})[:-29]
    yield save({"a": np.zeros((1,) * 9, "u1"), "b": np.zeros((0, 2**40), "c8"), "c": np.array(1.0)})[:-9]


def test_fuzz_safetensors_header(tmp_path):
    files = "cli/safetensors.c cli/npy_header.c " + call("cc", "-print-file-name=libjansson.so")
    fuzz("cli/fuzz_safetensors.c", files, safetensors_seeds, "check_apart", 15000, 512, tmp_path)
