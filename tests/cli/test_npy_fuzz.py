"""libFuzzer on the header of an NPY file."""

import io

import numpy as np
import pytest
from fuzzing import fuzz

pytestmark = [pytest.mark.host, pytest.mark.plain]


def npy_seeds():
    for version, dtype in enumerate(["<f4", ">c16", "?", "U3", "u1,f4", "M8[s]"]):
        array = np.zeros((3, 5, 7)[version % 4 :], dtype, "CF"[version % 2])
        np.lib.format.write_array(file := io.BytesIO(), array, (version % 3 + 1, 0))
        yield file.getvalue()[: -array.nbytes]


def test_fuzz_npy_header(tmp_path):
    fuzz("cli/fuzz_npy_header.c", "cli/npy_header.c", npy_seeds, "npy_lay_out", 300000, 512, tmp_path)
