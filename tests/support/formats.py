"""The image formats whose channels NumPy has a type for."""

from typing import NamedTuple

import numpy as np


class Format(NamedTuple):
    vk: int
    dtype: np.dtype
    channels: int
    normalised: bool = False
    bgra: bool = False


FAMILIES = {"u1": (13, 20, 41), "u2": (74, 81, 95), "u4": (98, 101, 107), "i4": (99, 102, 108)}
FAMILIES |= {"f2": (76, 83, 97), "f4": (100, 103, 109), "u1 unorm": (9, 16, 37), "u2 unorm": (70, 77, 91)}
FAMILIES |= {"i1": (14, 21, 42), "i2": (75, 82, 96), "i1 snorm": (10, 17, 38), "i2 snorm": (71, 78, 92)}
FORMATS = [
    Format(vk, np.dtype(name[:2]), channels, "norm" in name)
    for name, ids in FAMILIES.items()
    for vk, channels in zip(ids, (1, 2, 4), strict=True)
]
FORMATS += [Format(vk, np.dtype("u1"), 4, True, vk != 43) for vk in (43, 44, 50)]
