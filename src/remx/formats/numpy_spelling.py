"""How MXNet 1.9 and 2.0 spell NumPy's operators in symbol files, where they differ."""

from remx.core import api
from remx.registry import Op

_MOVED = {
    "_contrib_DeformableConvolution": "_npx_deformable_convolution",
    "_contrib_ModulatedDeformableConvolution": "_npx_modulated_deformable_convolution",
}
# Defaults that a trace leaves out, and without which MXNet 2.0 fails.
_NEEDED = {"_npi_flip": {"axis": "None"}, "_npi_rot90": {"axes": "(0, 1)"}, "sort": {"axis": "-1"}}


def written(op: Op, text: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The name and attributes under which the MXNet of this process's API knows a node."""
    if not api.WRITES_NAMES_OF_2:
        return op.name, text
    text = _NEEDED.get(op.name, {}) | text
    if op.name == "_npi_concatenate":
        return "Concat", {key: value for key, value in text.items() if key != "axis"} | {
            "dim": text.get("axis", "0")
        }
    if op.name in _MOVED:
        return _MOVED[op.name], text
    renamed = op.name.replace("_np_", "_npi_", 1)
    return renamed if op.name.startswith("_np_") and renamed in op.aliases else op.name, text


def read(name: str, text: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The name and attributes of a node from a file, as the registry has them."""
    if name == "Concat" and text.get("dim") == "None":  # 2.0 flattens first, as np.concatenate does
        return "_npi_concatenate", {"axis" if key == "dim" else key: value for key, value in text.items()}
    if name in ("sort", "argsort"):  # a slip in what 2.0 writes
        return name, {"is_ascend" if key == "is_ascend_s" else key: value for key, value in text.items()}
    if "start_double" in text and name in ("_linspace", "_npi_linspace"):
        # 2.0 holds each end as a float and as an integer; `value_type` says which counts.
        kind = (
            "double" if text.get("value_type", "2") == "2" else "int" if text["value_type"] == "0" else "uint"
        )
        rest = {
            key: value for key, value in text.items() if not key.startswith(("start_", "stop_", "value_type"))
        }
        return name, rest | {end: text[f"{end}_{kind}"] for end in ("start", "stop")}
    return name, text
