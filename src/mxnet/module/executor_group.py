"""One executor for each device, each working on its share of the batch."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.context import Context, cpu
from mxnet.executor import Executor
from mxnet.io._base import DataDesc, described
from mxnet.module._slicing import (
    _load_general,
    _merge_multi_context,
    _split_input_slice,
    field,
    joined_shape,
    share,
)
from remx.core.errors import InvalidTypeError, InvalidValueError, require
from remx.graph.symbolic import nodes_of, variables_of


def _prepare_group2ctxs(group2ctxs: Any, ctx_len: int) -> list[Any]:
    """A `group2ctx` for each device, from a list of them or a dict of contexts or lists of contexts."""
    if group2ctxs is None:
        return [None] * ctx_len
    if isinstance(group2ctxs, list):
        expect(len(group2ctxs) == ctx_len, f"group2ctxs needs {ctx_len} dicts, one for each context")
        return group2ctxs
    if not isinstance(group2ctxs, Mapping):
        raise InvalidTypeError(f"group2ctxs must be a dict or a list of dicts, not {group2ctxs!r}")
    places = {group: [given] if isinstance(given, Context) else given for group, given in group2ctxs.items()}
    for group, contexts in places.items():
        expect(len(contexts) in (1, ctx_len), f"group2ctxs: {group!r} needs 1 or {ctx_len} contexts")
    return [{group: each[i % len(each)] for group, each in places.items()} for i in range(ctx_len)]


def _fixed_gammas(symbol: Any) -> set[str]:
    """The variables that a batch normalization with `fix_gamma` takes as its gamma."""
    gammas = (
        node.inputs[1].node for node in nodes_of(symbol._heads) if getattr(node.attrs, "fix_gamma", False)
    )
    return {variable.name for variable in variables_of(gammas)}


class DataParallelExecutorGroup:
    """Binds `symbol` on each of `contexts`, and splits batches among them in proportion to `workload`.

    `param_arrays`, `grad_arrays` and the like hold, for each name, a list with every device's array.
    """

    batch_size: Any

    def __init__(
        self,
        symbol: Any,
        contexts: Sequence[Context],
        workload: Sequence[float],
        data_shapes: Any,
        label_shapes: Any,
        param_names: Sequence[str],
        for_training: bool,
        inputs_need_grad: bool,
        shared_group: "DataParallelExecutorGroup | None" = None,
        logger: Any = logging,
        fixed_param_names: Sequence[str] | None = None,
        grad_req: Any = "write",
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
    ) -> None:
        self.symbol, self.contexts, self.workload, self.logger = symbol, contexts, workload, logger
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.param_names = [name for name in param_names if name in self.arg_names]
        self.fixed_param_names, self.state_names = list(fixed_param_names or ()), list(state_names or ())
        self.group2ctxs = _prepare_group2ctxs(group2ctxs, len(contexts))
        self.output_names = symbol.list_outputs()
        self.num_outputs = len(self.output_names)
        self.output_layouts = [
            DataDesc.get_batch_axis(symbol[i].attr("__layout__")) for i in range(self.num_outputs)
        ]
        self.grad_req = self._requests(grad_req if for_training else "null", [x[0] for x in data_shapes])
        self.shared_data_arrays: list[dict[str, Any]] = (
            [{} for _ in contexts] if shared_group is None else shared_group.shared_data_arrays
        )
        self._fixed_gammas = _fixed_gammas(symbol) & set(self.param_names)
        self.bind_exec(data_shapes, label_shapes, shared_group)

    def _requests(self, grad_req: Any, data_names: Sequence[str]) -> dict[str, str]:
        if isinstance(grad_req, list | tuple):
            expect(
                len(grad_req) == len(self.arg_names), f"grad_req needs one entry each for {self.arg_names}"
            )
            return dict(zip(self.arg_names, grad_req))
        if not isinstance(grad_req, str | Mapping):
            raise InvalidValueError(f"grad_req must be a string, a list or a dict, not {grad_req!r}")
        usual, special = (grad_req, {}) if isinstance(grad_req, str) else ("write", grad_req)
        wanted = {*self.param_names, *(data_names if self.inputs_need_grad else ())}
        wanted -= set(self.fixed_param_names)
        return {name: special.get(name, usual if name in wanted else "null") for name in self.arg_names}

    def decide_slices(self, data_shapes: Sequence[DataDesc]) -> list[int]:
        """The batch axis of each input. The first that has one sets `batch_size` and `slices`."""
        axes = [DataDesc.get_batch_axis(item.layout) for item in data_shapes]
        for (name, shape), axis in zip(data_shapes, axes):
            if axis >= 0 and self.batch_size is None:
                self.batch_size = shape[axis]
                self.slices = _split_input_slice(shape[axis], self.workload)
            expect(
                axis < 0 or shape[axis] == self.batch_size or len(self.contexts) == 1,
                f"{name} has shape {shape}, so cannot be split like a batch of {self.batch_size}",
            )
        return axes

    def _device_shapes(self, device: int) -> dict[str, tuple[int, ...]]:
        size = self.slices[device].stop - self.slices[device].start
        inputs = zip(self.data_shapes + (self.label_shapes or []), self.data_layouts + self.label_layouts)
        return {
            name: tuple(size if i == axis and len(self.contexts) > 1 else n for i, n in enumerate(shape))
            for (name, shape), axis in inputs
            if name in self.arg_names
        }

    def _bound(self, device: int, shared_group: "DataParallelExecutorGroup | None") -> Executor:
        return self.symbol.simple_bind(
            self.contexts[device],
            self.grad_req,
            {item.name: item.dtype for item in self.data_shapes + (self.label_shapes or [])},
            group2ctx=self.group2ctxs[device],
            shared_arg_names=self.param_names,
            shared_exec=shared_group and shared_group.execs[device],
            shared_buffer=self.shared_data_arrays[device],
            **self._device_shapes(device),
        )

    def _reshaped(self, device: int) -> Executor:
        original, shapes = self._default_execs[device], self._device_shapes(device)
        if all(original.arg_dict[name].shape == shape for name, shape in shapes.items()):
            return original
        executor = original.reshape(partial_shaping=True, allow_up_sizing=True, **shapes)
        before, after = (x.arg_dict | x.aux_dict for x in (original, executor))
        for name in (*self.param_names, *self.aux_names):
            old, new = before[name].shape, after[name].shape
            require(old == new, f"the inputs {shapes} need {name} of shape {new}, but it is {old}")
        return executor

    def bind_exec(
        self,
        data_shapes: Any,
        label_shapes: Any,
        shared_group: "DataParallelExecutorGroup | None" = None,
        reshape: bool = False,
    ) -> None:
        """Make the executors: anew, or with `reshape` on the parameters of the present ones."""
        before = dict(vars(self))
        try:
            self._describe(described(data_shapes), described(label_shapes))
            devices = range(len(self.contexts))
            self.execs = [self._reshaped(i) if reshape else self._bound(i, shared_group) for i in devices]
        except BaseException:
            vars(self).update(before)  # a batch that does not fit leaves the group usable
            raise
        if not reshape:
            self._default_execs: list[Executor] = self.execs
        self._collect_arrays()

    def _describe(self, data: list[DataDesc], label: list[DataDesc]) -> None:
        self.data_shapes, self.label_shapes = data, label or None
        self.data_names, self.label_names = [x.name for x in data], [x.name for x in label]
        self.batch_size = None
        self.data_layouts, self.label_layouts = self.decide_slices(data), self.decide_slices(label)
        expect(self.batch_size is not None, f"none of the inputs {data} has a batch axis N in its layout")

    def _collect_arrays(self) -> None:
        def across(role: str, names: Sequence[str]) -> list[list[Any]]:
            tables = [getattr(executor, role) for executor in self.execs]
            return [[table[name] for table in tables if name in table] for name in names]

        self.data_arrays, self.label_arrays = (
            [list(zip(self.slices, copies)) for copies in across("arg_dict", names)]
            for names in (self.data_names, self.label_names)
        )
        self.param_arrays = across("arg_dict", self.param_names)
        self.state_arrays = across("arg_dict", self.state_names)
        self.aux_arrays = across("aux_dict", self.aux_names)
        self.grad_arrays: Any = across("grad_dict", self.param_names) if self.for_training else None
        self.input_grad_arrays: Any = across("grad_dict", self.data_names) if self.inputs_need_grad else None

    @property
    def _total_exec_bytes(self) -> int:
        """The memory of the outputs, the only arrays that an executor keeps to itself between runs."""
        return sum(x.size * np.dtype(x.dtype).itemsize for executor in self.execs for x in executor.outputs)

    def reshape(self, data_shapes: Any, label_shapes: Any) -> None:
        """Take inputs of other shapes from now on."""
        if (described(data_shapes), described(label_shapes) or None) != (self.data_shapes, self.label_shapes):
            self.bind_exec(data_shapes, label_shapes, reshape=True)

    def set_params(self, arg_params: Any, aux_params: Any, allow_extra: bool = False) -> None:
        """Copy parameters to every device."""
        for executor in self.execs:
            targets = executor.arg_dict | executor.aux_dict
            for name, array in {**(arg_params or {}), **(aux_params or {})}.items():
                if name in targets:
                    assign(name, array, targets[name])
                elif not allow_extra:
                    raise InvalidValueError(f"the symbol has no {name!r}; allow_extra=True passes over it")

    def get_params(self, arg_params: Any, aux_params: Any) -> None:
        """Write the mean of the devices' parameters into the arrays of the two dicts."""
        roles = (
            (arg_params, self.param_names, self.param_arrays),
            (aux_params, self.aux_names, self.aux_arrays),
        )
        for targets, names, arrays in roles:
            for name, copies in zip(names, arrays):
                mean = copies[0]
                if len(copies) > 1:
                    mean = nd.add_n(*(copy.as_in_context(cpu()) for copy in copies)) / len(copies)
                mean.copyto(targets[name])

    def load_data_batch(self, data_batch: Any) -> None:
        """Copy each device's share of a batch into its executor."""
        _load_general(field(data_batch, "data"), self.data_arrays, self.data_layouts)
        _load_general(field(data_batch, "label") or (), self.label_arrays, self.label_layouts)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self.load_data_batch(data_batch)
        training = self.for_training if is_train is None else is_train
        for executor in self.execs:
            # Weight decay would shrink an unused gamma towards 0, and spoil the checkpoint for a
            # reader that does use it. MXNet's BatchNorm overwrites it with 1.
            for name in self._fixed_gammas if training else ():
                executor.arg_dict[name][:] = 1
            executor.forward(training)

    def backward(self, out_grads: Any = None) -> None:
        expect(self.for_training, "backward needs a module that was bound with for_training=True")
        heads = [out_grads] if isinstance(out_grads, nd.NDArray) else out_grads or ()
        for executor, rows, context in zip(self.execs, self.slices, self.contexts):
            parts = (
                share(head, rows, axis, len(self.execs)) for head, axis in zip(heads, self.output_layouts)
            )
            executor.backward([part.as_in_context(context) for part in parts])

    def get_output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output, as `get_outputs` would join it."""
        return [
            (name, joined_shape(parts, axis))
            for name, parts, axis in zip(self.output_names, self.get_outputs(False), self.output_layouts)
        ]

    def get_outputs(self, merge_multi_context: bool = True, begin: int = 0, end: int | None = None) -> Any:
        outputs = [list(parts) for parts in zip(*(executor.outputs[begin:end] for executor in self.execs))]
        return (
            _merge_multi_context(outputs, self.output_layouts[begin:end]) if merge_multi_context else outputs
        )

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        expect(self.inputs_need_grad, "input gradients need a module bound with inputs_need_grad=True")
        grads = self.input_grad_arrays
        return _merge_multi_context(grads, self.data_layouts) if merge_multi_context else grads

    def get_states(self, merge_multi_context: bool = True) -> Any:
        states = self.state_arrays
        return _merge_multi_context(states, [0] * len(states)) if merge_multi_context else states

    def set_states(self, states: Any = None, value: Any = None) -> None:
        expect((states is None) != (value is None), "set_states takes either states or value")
        if states is not None:
            targets = [list(zip(self.slices, copies)) for copies in self.state_arrays]
            _load_general(states, targets, [0] * len(states))
            return
        for copies in self.state_arrays:
            for array in copies:
                array[:] = value

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Show the metric each device's outputs. With `pre_sliced`, `labels` has a list for each device."""
        for device, (executor, rows) in enumerate(zip(self.execs, self.slices)):
            if pre_sliced:
                own = labels[device]
            else:
                own = [
                    share(x, rows, axis, len(self.execs)) for x, axis in zip(labels or (), self.label_layouts)
                ]
            eval_metric.update_dict(
                dict(zip(self.label_names, own)), dict(zip(self.output_names, executor.outputs))
            )

    def install_monitor(self, mon: Any) -> None:
        for executor in self.execs:
            mon.install(executor)
        # Executors for other shapes take their callback from these.
        for original, executor in zip(self._default_execs, self.execs):
            original._program.observer = executor._program.observer


def assign(name: str, source: Any, target: Any) -> None:
    """Copy a parameter's value, with an error that names it if the shapes differ."""
    require(source.shape == target.shape, f"{name} has shape {target.shape}, but was given {source.shape}")
    if source is not target:
        source.copyto(target)
