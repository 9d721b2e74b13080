"""The optimizers' steps in `nd.contrib`."""

from mxnet._naming import as_function
from mxnet._shared.update_steps import UpdateSteps
from mxnet.ndarray import _internal
from mxnet.ndarray._array import NDArray
from mxnet.ndarray._creation import full

__all__ = [
    "adabelief_update",
    "adamw_update",
    "mp_adabelief_update",
    "mp_adamw_update",
    "multi_adabelief_update",
    "multi_adamw_update",
    "multi_lamb_update",
    "multi_lans_update",
    "multi_mp_adabelief_update",
    "multi_mp_adamw_update",
    "multi_mp_lamb_update",
    "multi_mp_lans_update",
]
_PUBLIC = "mxnet.ndarray.contrib"


def _scale(rescale_grad: NDArray | float, weight: NDArray) -> NDArray:
    if isinstance(rescale_grad, NDArray):
        return rescale_grad.as_in_context(weight.context)
    return full(1, rescale_grad, weight.context)


_adamw, _adabelief, _lamb, _lans = (
    UpdateSteps(rule, _internal, _scale) for rule in ("adamw", "adabelief", "lamb", "lans")
)
adamw_update = as_function(_adamw.adamw_update, _PUBLIC)
mp_adamw_update = as_function(_adamw.mp_adamw_update, _PUBLIC)
multi_adamw_update = as_function(_adamw.multi_adamw_update, _PUBLIC)
multi_mp_adamw_update = as_function(_adamw.multi_mp_adamw_update, _PUBLIC)
adabelief_update = as_function(_adabelief.adamw_update, _PUBLIC, "adabelief_update")
mp_adabelief_update = as_function(_adabelief.mp_adamw_update, _PUBLIC, "mp_adabelief_update")
multi_adabelief_update = as_function(_adabelief.multi_adamw_update, _PUBLIC, "multi_adabelief_update")
multi_mp_adabelief_update = as_function(
    _adabelief.multi_mp_adamw_update, _PUBLIC, "multi_mp_adabelief_update"
)
multi_lamb_update = as_function(_lamb.multi_lamb_update, _PUBLIC)
multi_mp_lamb_update = as_function(_lamb.multi_mp_lamb_update, _PUBLIC)
multi_lans_update = as_function(_lans.multi_lamb_update, _PUBLIC, "multi_lans_update")
multi_mp_lans_update = as_function(_lans.multi_mp_lamb_update, _PUBLIC, "multi_mp_lans_update")
