"""publish, imshow and plot inside torch.compile: an operator that runs in its place in the graph.

A PyTorch that lacks what the operator needs breaks the graph there instead.
This module is first imported while Dynamo traces such a call."""

import ast
import contextlib
import functools
import pathlib
import sys
import threading
import traceback
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx.experimental import symbolic_shapes

from . import _core, _feeds
from ._input import Input, as_tiles
from ._options import LAYERS
from ._torch_inputs import is_shard

_call = threading.local()


class _NamesAsFloats(ast.NodeTransformer):
    """repr writes nan and inf as names."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(float(node.id))


@functools.cache
def _parse(text: str) -> Any:
    return ast.literal_eval(_NamesAsFloats().visit(ast.parse(text, mode="eval")))


def _publish(
    _host: torch.Tensor | None, x: torch.Tensor, batches: int, constants: str, values: list[torch.Tensor]
) -> None:
    """x starts with an axis for each of that many calls of torch.vmap."""
    name, rate, window, options, tensor_options, shader_path, shard, (is_first, is_last) = _parse(constants)
    options = dict(options)
    for (key, is_listed), value in zip(tensor_options, values, strict=True):
        options[key] = [*options.get(key, ()), value] if is_listed else value
    options |= {"shader": pathlib.Path(shader_path)} if shader_path else {}
    if is_first:  # it decides for the other entries of its dict
        _call.is_skipped = window is not None and _feeds.is_skipped(x, name, None, rate, options)
    if getattr(_call, "is_skipped", False):
        return
    with _feeds.bundle(stays_open=not is_last) if not (is_first and is_last) else contextlib.nullcontext():
        if window is None:
            _feeds.send_plot(x, name, None, options.get("step"))
        else:
            marked = Input(x, None, as_tiles(x.ndim - batches) if batches else None, batches > 0, shard, batches)
            _feeds.send(marked if batches or shard else x, name, None, options, window)


def _publish_batch(
    _info: object, axes: Any, host: Any, x: torch.Tensor, batches: int, constants: str, values: list[torch.Tensor]
) -> tuple[None, None]:
    def to_front(tensor: torch.Tensor, axis: int | None) -> torch.Tensor:
        return tensor if axis is None else tensor.movedim(axis, 0)

    values = list(map(to_front, values, axes[4]))
    torch.ops.tensorpane.publish(host, to_front(x, axes[1]), batches + (axes[1] is not None), constants, values)
    return None, None


def _define_operator() -> bool:
    try:
        from torch._higher_order_ops.effects import _EffectType, _register_effectful_op

        operator = torch.library.custom_op("tensorpane::publish", _publish, mutates_args=())
        operator.register_fake(lambda *arguments: None)
        operator.register_vmap(_publish_batch)
        _register_effectful_op(torch.ops.tensorpane.publish.default, _EffectType.ORDERED)
    except (ImportError, AttributeError):
        return False
    return hasattr(symbolic_shapes, "has_static_value")


HAS_OPERATOR = _define_operator()
send_between_graphs = torch.compiler.disable(_feeds._send_now)


def _graph_may_break() -> bool:
    """Dynamo has no call that tells, but its callers pass fullgraph along as one_graph."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__") == "torch._dynamo.convert_frame" and "one_graph" in frame.f_locals:
            return not frame.f_locals["one_graph"]
    return False


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_disabled_when_traced() -> bool:
    """No global of _feeds may have this name: PyTorch 2.1 overwrites the caller's global with the result."""
    return _feeds.is_disabled()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def drop_if_graph_is_whole(name: str) -> bool:
    """Runs once, while the call is traced. Returns whether it has dropped the call."""
    if _graph_may_break():
        return False
    cause = f"PyTorch {torch.__version__} cannot publish inside one graph; compile without fullgraph=True, or update it"
    _feeds._drop(name, _core.Error(cause))
    return True


def _is_array(value: object) -> bool:
    return isinstance(value, torch.Tensor) or (
        "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)
    )


def _varies(value: object) -> bool:
    """A number that varies goes into the graph as a tensor, or each new value would compile it again."""
    return _is_array(value) or (isinstance(value, (int, float)) and not symbolic_shapes.has_static_value(value))


def _as_tensor(value: Any) -> Any:
    if _is_array(value):
        return torch.as_tensor(value).detach()
    return torch.ones((), dtype=torch.int64 if isinstance(value, int) else torch.float64) * value


def _is_list_of_arrays(value: object) -> bool:
    return isinstance(value, (list, tuple)) and len(value) > 0 and all(_is_array(each) for each in value)


def _can_be_replayed(constants: Mapping[str, Any], keys: list[tuple[str, bool]], tensors: list[torch.Tensor]) -> bool:
    are_layers = all((key == "step" or key in LAYERS) and not is_listed for key, is_listed in keys)
    return are_layers and all(value.is_cuda for value in tensors) and constants.get("step") is None


def trace(
    x: Any,
    name: str,
    stream: object,
    rate: float | None,
    options: Mapping[str, Any],
    window: int | None,
    ends: tuple[bool, bool],
) -> None:
    """window is as _feeds.send takes it, or None for a plot.

    ends says whether x is the first entry of its dict, and whether it is the last. Both hold if there is no dict."""
    if stream is not None:
        raise TypeError("stream cannot be given inside torch.compile, which chooses the stream")
    if hasattr(options.get("cmap"), "N"):
        raise TypeError("inside torch.compile, give a matplotlib colour map as its table: cmap(range(cmap.N))")
    shard = False
    if hasattr(x, "to_local"):
        x, shard = x.to_local(), is_shard(x)
    keys, tensors, constants = [], [], {}
    for key, value in options.items():
        if not (is_listed := _is_list_of_arrays(value)) and not _varies(value):
            constants[key] = value
            continue
        for each in value if is_listed else [value]:
            keys.append((key, is_listed))
            tensors.append(_as_tensor(each))
            if key == "boxes" and type(each).__name__ == "BoundingBoxes":
                constants["box_format"] = each.format.name.lower()
    path = str(constants.pop("shader")) if isinstance(constants.get("shader"), pathlib.PurePath) else ""
    text = repr((name, rate, window, constants, keys, path, shard, ends))
    x = _as_tensor(x) if isinstance(x, (int, float)) else torch.as_tensor(x).detach()
    # Inductor keeps an operator out of its CUDA graphs if its first tensor is on the CPU. It overlooks the tag
    # cudagraph_unsafe on one that has an effect.
    host = None if _can_be_replayed(constants, keys, tensors) else torch.empty(0, device="cpu")
    torch.ops.tensorpane.publish(host, x, 0, text, tensors)
