"""A page is checked by its screenshots. TP_SCREENSHOTS names a folder to keep some in."""

import io
import os
import re
from pathlib import Path

import numpy as np
from PIL import Image
from support import eventually


def screenshot(target):
    with Image.open(io.BytesIO(target.screenshot())) as image:
        return np.asarray(image.convert("RGB"))


def until(target, check):
    try:
        eventually(lambda: check(screenshot(target)))
    except AssertionError:
        keep(target, "failed-" + re.sub(r"\W+", "-", os.environ["PYTEST_CURRENT_TEST"]))
        raise


def shows(target, pixels):
    until(target, lambda got: np.array_equal(got, pixels))


def keep(target, name):
    if folder := os.environ.get("TP_SCREENSHOTS"):
        target.screenshot(path=Path(folder) / f"{name}.png")
