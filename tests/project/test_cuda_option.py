"""What configuring does with each value of TENSORPANE_CUDA, when nvcc is recent, old, broken or missing."""

import os
import subprocess
from pathlib import Path

import pytest
from support import ROOT, call, environment

pytestmark = [pytest.mark.host, pytest.mark.plain]

WAY_OUT = "-DTENSORPANE_CUDA=OFF"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """The cases share it, so that CMake examines the C compiler once."""
    return tmp_path_factory.mktemp("build")


@pytest.fixture
def configure(build, tmp_path):
    def run(value, nvcc):
        """Returns the error, on one line, or None. A value of None leaves the default."""
        options, hidden, compiler = ["-UTENSORPANE_CUDA", "-UTENSORPANE_NVCC", "-UCMAKE_CUDA_*"], [], None
        if nvcc == "missing":
            places = [*os.get_exec_path(), "/usr/local/cuda/bin"]
            hidden = [place for place in places if Path(place, "nvcc").exists()]
        elif nvcc != "recent":
            script = {"old": "echo Cuda compilation tools, release 11.8, V11.8.89", "broken": "exit 1"}[nvcc]
            (compiler := tmp_path / "nvcc").write_text(f"#!/bin/sh\n{script}\n")
            compiler.chmod(0o700)
        options += [f"-DCMAKE_IGNORE_PATH={';'.join(hidden)}", "-DTENSORPANE_EXAMPLES=OFF"]
        options += [] if value is None else [f"-DTENSORPANE_CUDA={value}"]
        env = environment(CUDACXX=compiler, CUDA_PATH=None, CUDA_HOME=None)
        command = ["cmake", "-S", ROOT, "-B", build, "-G", "Ninja", *options]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        return " ".join(done.stderr.split()) if done.returncode else None

    return run


@pytest.mark.parametrize(
    ("value", "nvcc", "cause"),
    [
        (None, "missing", "nvcc was not found"),
        ("auto", "missing", "nvcc was not found"),
        ("OFF", "old", "TENSORPANE_CUDA was OFF"),
        ("0", "broken", "TENSORPANE_CUDA was OFF"),
        ("False", "recent", "TENSORPANE_CUDA was OFF"),
    ],
)
def test_a_library_without_cuda_says_why(configure, build, value, nvcc, cause):
    assert configure(value, nvcc) is None
    (absent,) = [
        line for line in call("ninja", "-C", build, "-t", "targets", "all").split() if "cuda/absent.c.o" in line
    ]
    call("ninja", "-C", build, absent := absent.removesuffix(":"))
    assert f"no CUDA back end, as {cause}".encode() in (build / absent).read_bytes()


@pytest.mark.parametrize(
    ("value", "nvcc", "words"),
    [
        (None, "old", ["11.8", "12.8 or later", "CUDACXX", WAY_OUT]),
        ("ON", "old", ["11.8", "12.8 or later", "CUDACXX", WAY_OUT]),
        ("AUTO", "broken", ["printed no release", "CUDACXX", WAY_OUT]),
        ("ON", "missing", ["nvcc was not found", "CUDACXX", WAY_OUT]),
        ("yes", "missing", ["nvcc was not found", "CUDACXX", WAY_OUT]),
        ("maybe", "recent", ['"maybe"', "AUTO, ON or OFF"]),
    ],
)
def test_an_error_names_its_cause_and_the_way_out(configure, value, nvcc, words):
    error = configure(value, nvcc)
    assert error and [word for word in words if word not in error] == []


@pytest.mark.parametrize("value", [None, "ON"])
def test_a_recent_nvcc_builds_the_kernels(configure, build, value):
    assert configure(value, "recent") is None
    commands = call("ninja", "-C", build, "-t", "commands", "tensorpane")
    assert "convert.cu" in commands and "cuda/absent.c" not in commands
