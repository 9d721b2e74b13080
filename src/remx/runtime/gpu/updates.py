"""An optimizer's step on a GPU as one kernel for each weight."""

from collections.abc import Sequence
from functools import lru_cache

from torch import Tensor

from remx.core import context as contexts
from remx.core import dtypes, settings
from remx.core.dtypes import DType
from remx.core.shapes import Shape
from remx.graph.operations import Map
from remx.kernels.cuda.source import NUMBER
from remx.ops.optimizer.formula import UpdateFormula
from remx.runtime.gpu.regions import Fused


def run(
    formula: UpdateFormula, arrays: Sequence[Tensor], factors: Sequence[Tensor]
) -> Sequence[Tensor] | None:
    """The new weight and states, or None unless all `arrays` are alike and all `factors` on the host."""
    weight = arrays[0]
    kinds = {(x.shape, x.dtype, x.device, x.requires_grad) for x in arrays}
    if not (settings.compile and settings.gpu_fusion and weight.numel()) or len(kinds) > 1:
        return None
    if weight.dtype not in (dtypes.float32, dtypes.float64) or weight.requires_grad:
        return None
    if len(arrays) != formula.arity or not all(x.is_cpu for x in factors):
        return None
    return _fused(formula, tuple(weight.shape), weight.dtype).run(
        [*arrays, *factors], contexts.of_tensor(weight)
    )


@lru_cache(maxsize=1024)
def _fused(formula: UpdateFormula, shape: Shape, dtype: DType) -> Fused:
    factors, results = formula.parts
    inputs: list[tuple[Shape, str]] = [(shape, dtypes.name(dtype))] * formula.arity
    inputs += [((), NUMBER)] * len(factors)
    return Fused("an optimizer's step", Map(results, shape, (dtype,) * len(results)), inputs)
