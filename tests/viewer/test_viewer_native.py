"""Runs the viewer's tests that are written in C."""

import json
import shutil
from pathlib import Path

import pytest
from cmocka import fail_each_call, run_group

pytestmark = pytest.mark.vulkan


@pytest.mark.quick
@pytest.mark.parametrize(
    "group", [pytest.param("scene", marks=pytest.mark.host), pytest.param("route", marks=pytest.mark.host), "curve"]
)
def test_core(group):
    run_group(group)


@pytest.mark.host
@pytest.mark.threads
def test_an_image_is_laid_out_once_and_its_curves_never_hold_up_show():
    run_group("drawing")


@pytest.mark.host
@pytest.mark.parametrize("test", ["viewers", "watchers"])
def test_each_call_fails_in_turn(test, x_server, tmp_path):
    fail_each_call(test, x_server, tmp_path)


@pytest.mark.host
@pytest.mark.plain
def test_a_device_that_makes_no_swapchain_is_passed_over(x_server, tmp_path):
    manifest = json.loads(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*")).read_text())
    library = manifest["ICD"]["library_path"]
    library = library if Path(library).is_absolute() else next(Path("/usr/lib").glob(f"*-linux-gnu/{library}"))
    for name in "ab":
        manifest["ICD"]["library_path"] = str(shutil.copy(library, tmp_path / f"{name}.so"))
        (tmp_path / f"{name}.json").write_text(json.dumps(manifest))
    drivers = dict.fromkeys(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], f"{tmp_path}/a.json:{tmp_path}/b.json")
    fail_each_call("a_device_*", x_server, tmp_path, **drivers)
