"""PyTorch tensors that are more than a pointer and strides."""

from typing import Any

from ._core import BadValueError
from ._input import Input, as_tiles, list_defaults
from ._sources import check_storage, has_storage


def is_plain(torch: Any, x: Any) -> bool:
    return not (
        x.is_nested
        or x.is_quantized
        or torch._C._functorch.is_functorch_wrapped_tensor(x)
        or (type(x) is not torch.Tensor and x.layout is torch.strided and not has_storage(torch, x))
    )


def _unwrap_part(torch: Any, part: Any) -> Input:
    if type(part) in (list, tuple):
        return stack(torch, part)
    if not isinstance(part, torch.Tensor):
        raise BadValueError(f"the list has a {type(part).__name__} among PyTorch's tensors; give one kind")
    return unwrap(torch, part)


def stack(torch: Any, parts: Any) -> Input:
    """Tensors that differ in size are padded, and the padding is masked."""
    inputs = [_unwrap_part(torch, part) for part in parts]
    if len({each.values.ndim for each in inputs}) != 1:
        raise BadValueError("a list of tensors, or a nested one, must have some, each with as many axes as the others")
    defaults = inputs[0].defaults or list_defaults(len(inputs), inputs[0].values.ndim)
    with torch.no_grad(), torch._C._DisableFuncTorch():
        values = [each.values for each in inputs]
        for part in values:
            check_storage(part)
        if all(each.mask is None and each.values.shape == values[0].shape for each in inputs):
            return Input(torch.stack(values), None, defaults)
        dtype = torch.cat([part.new_empty(0) for part in values]).dtype
        shape = len(values), *map(max, zip(*(part.shape for part in values), strict=True))
        padded = values[0].new_zeros(shape, dtype=dtype)
        mask = padded.new_ones(shape, dtype=torch.bool)
        for index, each in enumerate(inputs):
            corner = index, *map(slice, each.values.shape)
            padded[corner], mask[corner] = each.values, False if each.mask is None else each.mask
    shapes = tuple(tuple(part.shape) for part in values)
    return Input(padded, mask, defaults, shapes=shapes)


def _from_functorch(torch: Any, x: Any) -> Input:
    """The whole batch of each torch.vmap, outermost first."""
    functorch, ndim = torch._C._functorch, x.ndim
    order = list(range(ndim))
    while functorch.is_functorch_wrapped_tensor(x):
        if functorch.is_batchedtensor(x):
            batch = functorch.maybe_get_bdim(x)
            order = [batch, *(axis + (axis >= batch) for axis in order)]
        elif functorch.is_functionaltensor(x):
            torch._sync(x)
        x = functorch.get_unwrapped(x)
    with torch._C._DisableFuncTorch():
        if len(order) == ndim:
            return unwrap(torch, x)
        found = unwrap(torch, x.detach().permute(order))
        return found._replace(defaults=as_tiles(ndim), batched=True, hidden_axes=len(order) - ndim)


def is_shard(x: Any) -> bool:
    """Of a DTensor: whether other processes hold some of it."""
    return not all(placement.is_replicate() for placement in x.placements)


def _from_wrapper(torch: Any, x: Any) -> Input:
    kind = type(x).__name__
    if isinstance(x, torch._subclasses.FakeTensor) or x.is_meta:
        raise TypeError(f"the tensor is a {kind} that has a shape and no values")
    if hasattr(x, "to_local") and hasattr(x, "placements"):
        return unwrap(torch, x.to_local())._replace(shard=is_shard(x))
    if isinstance(x, torch.masked.MaskedTensor):
        return unwrap(torch, x.get_data())._replace(mask=~x.get_mask())
    if type(x).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        check_storage(x)  # no wrapper, so its storage has been freed or is empty
    values = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    try:
        values.copy_(x)
    except Exception as error:
        raise TypeError(
            f"the tensor is a {kind}, which has no memory of its own, and cannot be copied: {error}"
        ) from error
    return unwrap(torch, values)


def unwrap(torch: Any, x: Any) -> Input:
    """A copy, where one is needed, is made on PyTorch's current stream."""
    if is_plain(torch, x):
        return Input(x)
    if torch._C._functorch.is_functorch_wrapped_tensor(x):
        return _from_functorch(torch, x)
    with torch.no_grad():
        if x.is_nested:
            return stack(torch, x.unbind())._replace(defaults=as_tiles(x.ndim - 1))
        if type(x) is not torch.Tensor and not has_storage(torch, x):
            return _from_wrapper(torch, x)
        check_storage(x)
        return Input(x.dequantize())
