"""These tests use the package that the build has put into its python folder, and need PyTorch."""

import os
import sys

import pytest
from support import BUILD

pytest.importorskip("torch", reason="tests/python needs PyTorch; build/torch/bin/pytest has it")
os.environ["PYTHONPATH"] = str(BUILD / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])
