"""The library calls nothing that driver 535 lacks, unless it can do without. That driver is CUDA 12.2's."""

import re
from importlib.metadata import distribution

import pytest
from support import BUILD, ROOT, call

pytestmark = [pytest.mark.host, pytest.mark.plain]

STATE = (ROOT / "src/interop/cuda/state.h").read_text()
LOADER = (ROOT / "src/interop/cuda/device.c").read_text()


def declared_in(header):
    text = distribution("nvidia-cuda-runtime-cu12").locate_file(f"nvidia/cuda_runtime/include/{header}").read_text()
    return set(re.findall(r"API (cu\w+)\(", text))


def test_the_runtimes_calls():
    objects = [*BUILD.glob("src/**/*.o")]
    used = set(re.findall(r" U (cuda[A-Z][A-Za-z0-9]+)", call("nm", "-u", *objects)))
    assert "cudaImportExternalMemory" in used
    # It only wraps the driver's cuGetProcAddress.
    assert used - declared_in("cuda_runtime_api.h") == {"cudaGetDriverEntryPointByVersion"}


def test_the_drivers_calls():
    table = re.search(r"define TP_CUDA_DRIVER_CALLS\(X\).*?\n\n", STATE, re.S)[0]
    required = {*re.findall(r"X\((cu\w+)\)", table), *re.findall(r'(?<!\(void\))load_driver_call\("(\w+)"', LOADER)}
    for source in ROOT.glob("src/python/tensorpane/*.py"):
        required.update(re.findall(r'(?:"|\(\)\.)(cu[A-Z][A-Za-z]+)(?:_v2)?["(]', source.read_text()))
    assert {"cuLaunchKernel", "cuStreamGetCaptureInfo", "cuStreamQuery", "cuInit"} < required
    assert required - declared_in("cuda.h") == set()
    assert int(re.search(r"DRIVER_INTERFACE = (\d+)", LOADER)[1]) <= 12020
