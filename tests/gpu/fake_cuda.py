"""Two GPUs that are not there. Their tensors lie in the host's memory, but say and insist that they do not.

torch's own `FakeTensorMode` will not do on a build without CUDA: its CUDA tensors cannot be indexed or
copied, autograd aborts the process, and without values an operator stops at its first check of them.
These hold values, so an operator runs to its end and its result can be checked too.
"""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from remx.core import context, generators
from remx.registry.pullback import Traced
from remx.scalar import evaluate

HOST = torch.device("cpu")
_PROPERTIES = {
    Tensor.device: lambda device: device,
    Tensor.is_cpu: lambda device: device == HOST,
    Tensor.is_cuda: lambda device: device != HOST,
}
_READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
# The host must learn the size of the result.
_SIZED_BY_VALUES = {"nonzero", "argwhere", "unique", "unique_consecutive", "masked_select", "bincount"}
# These read only the shape of their other arguments.
_SHAPED_LIKE = {"view_as", "reshape_as", "expand_as"}
# These take lengths, which ATen reads on the host.
_TAKE_LENGTHS = {
    "ctc_loss",
    "_pack_padded_sequence",
    "_pad_packed_sequence",
    "lstm",
    "gru",
    "rnn_tanh",
    "rnn_relu",
}
# cuBLAS has no integers.
_PRODUCTS = {
    "matmul",
    "__matmul__",
    "mm",
    "bmm",
    "mv",
    "addmm",
    "baddbmm",
    "dot",
    "vdot",
    "inner",
    "tensordot",
}
_PRODUCTS |= {"einsum", "linear"}


def device_of(tensor):
    with torch._C.DisableTorchFunction():
        holder = tensor.untyped_storage() if tensor.layout is torch.strided else tensor
    return getattr(holder, "fake_device", HOST)


def _place(tensor, device):
    with torch._C.DisableTorchFunction():
        (tensor.untyped_storage() if tensor.layout is torch.strided else tensor).fake_device = device


def _tensors_in(items):
    found = []
    for item in items:
        if isinstance(item, Tensor):
            found.append(item)
        elif isinstance(item, tuple | list):
            found += _tensors_in(item)
    return found


class _Generator(torch.Generator):
    def __new__(cls, device=HOST):
        made = super().__new__(cls)
        made.fake_device = torch.device(device)
        return made

    def __init__(self, device=HOST):
        pass

    @property
    def device(self):
        return self.fake_device


class FakeCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.reads = 0  # times that the host waited for values
        self.downloads = 0  # tensors copied to the host
        self.uploads = 0  # and from it

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__" and function.__self__ in _PROPERTIES:
            return _PROPERTIES[function.__self__](device_of(args[0]))
        if name in ("to", "cpu"):
            return self._move(*args, **kwargs) if name == "to" else self._move(args[0], HOST)
        if name == "pin_memory":
            pinned = args[0].clone()
            pinned.untyped_storage().fake_pinned = True
            return pinned
        if name == "is_pinned":
            return hasattr(args[0].untyped_storage(), "fake_pinned")
        tensors = _tensors_in([*args, *kwargs.values()])
        device = self._common_device(name, tensors)
        if kwargs.get("device") is not None:
            device, kwargs["device"] = torch.device(kwargs["device"]), HOST
            self.uploads += device != HOST and name in ("tensor", "as_tensor")
        if (generator := kwargs.get("generator")) is not None and generator.device.type != device.type:
            raise RuntimeError(f"{name} on {device} got a generator of {generator.device}")
        if device != HOST:
            if name in ("numpy", "__array__") or "mkldnn" in name:
                raise TypeError(f"{name} cannot take a tensor on {device}")
            if name in _PRODUCTS and not tensors[0].is_floating_point() and not tensors[0].is_complex():
                raise RuntimeError(f"{name} is not implemented for {tensors[0].dtype} on CUDA")
            masked = name == "__getitem__" and any(x.dtype is torch.bool for x in tensors[1:])
            self.reads += masked or name in _READS or name in _SIZED_BY_VALUES
        result = function(*args, **kwargs)
        if name == "as_tensor" and tensors and result is tensors[0] and device_of(result) != device:
            result = result.clone()
        if device != HOST:
            for item in _tensors_in([result]):
                if not any(torch._C._is_alias_of(item, x) for x in tensors):
                    _place(item, device)
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            _place(result[1], HOST)
        return result

    def _common_device(self, name, tensors):
        if not tensors:
            return HOST
        first, others = device_of(tensors[0]), tensors[1:]
        if name == "copy_":
            self._count(device_of(others[0]), first)
            return first
        if name in _TAKE_LENGTHS:
            others = [x for x in others if x.is_floating_point()]
        if name in _SHAPED_LIKE:
            return first
        if name in ("__getitem__", "__setitem__") and first != HOST:  # an index may be on the host
            others = [x for x in others if x.is_floating_point() or device_of(x) != HOST]
        # A 0-d tensor on the host counts as a number, unless it is to be written to.
        written = name.endswith("_") and not name.endswith("__")
        found = {device_of(x) for x in others if x.ndim or device_of(x) != HOST}
        found |= {first} if tensors[0].ndim or first != HOST or written else set()
        if len(found) > 1:
            raise RuntimeError(f"{name} got tensors on {' and '.join(sorted(map(str, found)))}")
        return found.pop() if found else HOST

    def _move(self, tensor, *args, copy=False, **kwargs):
        source = device_of(tensor)
        if args and isinstance(args[0], Tensor):
            args = (device_of(args[0]), args[0].dtype)
        target, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        target = source if target is None else target
        layout = layout or torch.preserve_format
        result = tensor.to(dtype or tensor.dtype, copy=copy or target != source, memory_format=layout)
        self._count(source, target)
        _place(result, target)
        return result

    def _count(self, source, target):
        self.downloads += source != HOST and target == HOST
        self.uploads += source == HOST and target != HOST


def _pulled(self, gradients, create_graph, plain=Traced._run):
    """torch's autograd works below where devices are faked, so they are checked before it and set after."""
    for result, gradient in zip(self.results, gradients):
        if isinstance(result, Tensor) and gradient is not None and result.device != gradient.device:
            raise RuntimeError(f"a result on {result.device} got a gradient on {gradient.device}")
    with torch._C.DisableTorchFunction():
        found = [x if x is None else x.clone() for x in plain(self, gradients, create_graph)]
    for leaf, gradient in zip(self.leaves, found):
        if gradient is not None:
            _place(gradient, device_of(leaf))
    return found


@contextmanager
def fake_gpus():
    """Inside, `mx.gpu(0)` and `mx.gpu(1)` work, in this thread."""
    with ExitStack() as stack:
        for owner, name, value in [
            (torch.cuda, "device_count", lambda: 2),
            (torch.cuda, "synchronize", lambda device=None: None),
            (torch.cuda, "get_device_capability", lambda device: (8, 0)),
            (torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=100 + device)),
            (generators, "torch", SimpleNamespace(Generator=_Generator)),
            (generators, "_generators", {}),
            (context, "_used_gpus", set()),
            (Traced, "_run", _pulled),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        stack.callback(evaluate._constant.cache_clear)
        yield stack.enter_context(FakeCuda())
