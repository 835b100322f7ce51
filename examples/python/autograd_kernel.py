"""Two CuPy kernels become a PyTorch operation, x * sin(y), that passes gradcheck."""

from typing import Any

import cupy
import torch
from tensorpane.torch import autograd_op

value = cupy.ElementwiseKernel("T x, T y", "T out", "out = x * sin(y)")
slopes = cupy.ElementwiseKernel("T x, T y, T g", "T dx, T dy", "dx = g * sin(y); dy = g * x * cos(y)")


def forward(inputs: list[Any], outputs: list[Any], stream: int) -> None:
    with cupy.cuda.ExternalStream(stream):
        value(*map(cupy.from_dlpack, inputs + outputs))


def backward(inputs: list[Any], outputs: list[Any], grad_outputs: list[Any], grads: list[Any], stream: int) -> None:
    with cupy.cuda.ExternalStream(stream):
        slopes(*map(cupy.from_dlpack, inputs + grad_outputs + grads))


x, y = (torch.randn(5, 7, dtype=torch.float64, device="cuda", requires_grad=True) for _ in range(2))
print("gradcheck:", torch.autograd.gradcheck(autograd_op(forward, backward).apply, (x, y)))
