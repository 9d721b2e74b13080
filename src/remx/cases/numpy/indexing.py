"""NumPy's indexing as operators."""

from typing import Any

from remx.cases.model import ALL, case, constant, indices, sample
from remx.cases.notes import NEWER, OURS

_IN_PLACE = {
    "all": "An assignment through a mask gives a new array in a graph; MXNet can only write in place."
}
_KEYS: dict[str, Any] = {
    "[..., ::-2, None]": lambda data: data[..., ::-2, None],
    "[1, :, *]": lambda data, first: data[1, :, first],
    "[*, 1:, *]": lambda data, first, second: data[first, 1:, second],
    "[..., *]": lambda data, first: data[..., first],
}
_BLOCK = (2, 3, 4)
_MASK = constant([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]], "bool")


def _places(*shape: int) -> Any:
    return indices(*shape, low=-2, below=2, dtype="int64")


def _masked(mask: Any) -> Any:
    return mask.astype(bool)


def _assigned(data: Any, mask: Any, value: Any, start_axis: int) -> Any:
    result = data.copy()
    result[(*[slice(None)] * start_axis, _masked(mask))] = value
    return result


case(
    "_npi_index",
    lambda *data, key: _KEYS[key](*data),
    samples=[
        sample(_BLOCK, key="[..., ::-2, None]"),
        sample(_BLOCK, _places(5), key="[1, :, *]"),
        sample(_BLOCK, _places(3, 1), _places(2), key="[*, 1:, *]"),
        sample(_BLOCK, _places(0), key="[..., *]"),
    ],
    refused=[
        sample(_BLOCK, key="[2]"),
        sample(_BLOCK, key="[a]"),
        sample((2,), constant([2], "int64"), key="[*]"),
        sample((3, 4), _MASK, key="[*]"),
    ],
    dtypes=ALL,
    differs={"all": OURS},
)
case(
    "_npi_masked_index",
    lambda data, mask, key: _KEYS[key](data, _masked(mask)),
    samples=[
        sample(_BLOCK, _MASK, key="[..., *]"),
        sample(_BLOCK, constant([0, 1, 1, 0], "bool"), key="[1, :, *]"),
    ],
    refused=[sample(_BLOCK, _MASK, key="[*]")],
    dtypes=ALL,
    differs={"all": OURS},
)
case(
    "_npi_advanced_indexing",
    lambda data, places: data[_masked(places) if places.shape == _MASK.shape else places],
    samples=[sample((3, 2), _places(2, 3)), sample((3, 4, 2), _MASK)],
    refused=[sample((2,), constant([2], "int64")), sample(_BLOCK, _MASK)],
    dtypes=ALL,
    differs={"all": NEWER},
)
case(
    "_npi_advanced_indexing_multiple",
    lambda data, places: data[tuple(places)],
    samples=[sample(_BLOCK, _places(2, 5)), sample(_BLOCK, _places(3, 2, 2))],
    refused=[sample((2,), _places(2, 1)), sample((2,), constant([[2]], "int64"))],
    dtypes=ALL,
    differs={"all": NEWER},
)
case(
    "_npi_boolean_mask_assign_scalar",
    _assigned,
    samples=[sample((3, 4), _MASK, value=1, start_axis=0), sample(_BLOCK, _MASK, value=0, start_axis=1)],
    refused=[sample(_BLOCK, _MASK, value=1, start_axis=0)],
    dtypes=ALL,
    differs=_IN_PLACE,
)
case(
    "_npi_boolean_mask_assign_tensor",
    _assigned,
    samples=[sample((3, 4), _MASK, (4,), start_axis=0), sample(_BLOCK, _MASK, (2, 1), start_axis=1)],
    refused=[sample((3, 4), _MASK, (3,), start_axis=0)],
    dtypes=ALL,
    differs=_IN_PLACE,
)
