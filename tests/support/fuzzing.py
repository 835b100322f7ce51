"""A short, seeded run of a libFuzzer target. TP_FUZZ_RUNS makes it longer."""

import os
import re
import subprocess

from support import ROOT, environment

COMMON = [
    *ROOT.glob("src/interop/tensor/*.c"),
    *ROOT.glob("src/picture/tiling/*.c"),
    ROOT / "src/interop/host/host.c",
    *(ROOT / f"src/interop/base/{name}.c" for name in ("call", "memory", "report")),
]


def fuzz(target, files, seeds, deepest, runs, length, tmp_path):
    """Builds tests/TARGET with those files of src. Some input must reach the function that `deepest` names."""
    flags = "-std=c11 -g -O1 -fno-inline -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE"
    includes = [f"-I{ROOT / folder}" for folder in ("include", "src", "kernels")]
    sources = [ROOT / "tests" / target, *(ROOT / "src" / file for file in files.split()), *COMMON]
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
