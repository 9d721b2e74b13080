"""Unpickling that builds only data and known classes, because a pickle may otherwise call any function.

Set `REMX_TRUST_PICKLES=1` to load a file that names something else, if you trust where it came from.
"""

import codecs
import collections
import io
import os
import pickle
import re
import sys
from collections.abc import Callable
from pickle import UnpicklingError
from typing import Any, ClassVar

import numpy as np

from remx.core.errors import MXNetError
from remx.formats import files

TRUST_VARIABLE = "REMX_TRUST_PICKLES"
MAX_NESTED_TUPLES = 10_000  # hashing one recurses in C, without a check

_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg"}
_SCALARS = (type(None), bool, int, float, str)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise UnpicklingError(message)


def _raw(data: Any = b"", encoding: Any = None) -> bytes:
    """Bytes, which old protocols hold as text. Given a number, `bytes` would allocate as many."""
    _require(isinstance(data, str | bytes | bytearray), f"expected bytes, got {type(data).__name__}")
    return codecs.latin_1_encode(data)[0] if isinstance(data, str) else bytes(data)


def _plain_dtype(code: str, *_: Any) -> np.dtype:
    _require(not code.startswith("O"), "NumPy data of type object is not allowed")
    _require(re.fullmatch(r"[biufcSU][0-9]+", code), f"NumPy data of type {code[:20]} is not allowed")
    return np.dtype(code, copy=True)


def _values(data: Any, dtype: Any, shape: Any = (), order: Any = "C") -> np.ndarray:
    _require(isinstance(dtype, np.dtype) and type(shape) is tuple, "NumPy data lacks a dtype or a shape")
    return np.frombuffer(bytearray(_raw(data)), dtype).reshape(shape, order=order)


def _reconstructor(kind: type, base: Any, state: Any) -> Any:
    return object.__new__(kind)


_NUMBERS: tuple[type, ...] = (complex, float, int, *(np.dtype(code).type for code in "?bBhHiIlLefd"))
_CONTAINERS: tuple[type, ...] = (dict, frozenset, list, set, collections.OrderedDict)
_FACTORIES: tuple[type, ...] = (*_NUMBERS, *_CONTAINERS)
_FUNCTIONS: dict[tuple[str, str], Callable[..., Any]] = {
    ("builtins", "bytearray"): lambda *arguments: bytearray(_raw(*arguments)),
    ("builtins", "bytes"): _raw,
    ("_codecs", "encode"): _raw,
    ("copyreg", "_reconstructor"): _reconstructor,
    ("numpy", "dtype"): _plain_dtype,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _values(data, dtype)[()],
    ("numpy.core.numeric", "_frombuffer"): _values,
}
_DATA: dict[tuple[str, str], Any] = {
    **{
        (kind.__module__, kind.__name__): kind
        for kind in (*_FACTORIES, collections.defaultdict, object, range)
    },
    **_FUNCTIONS,
    # The real class could be called to read raw bytes as object pointers; pickles only pass it along.
    ("numpy", "ndarray"): None,
}


Step = Callable[[Any], None]


def _steps(before: dict[bytes, Step], after: dict[bytes, Step], refused: bytes) -> dict[int, Step]:
    """Python's step for each opcode but those `refused`, with the checks that some of them get."""

    def both(first: Step, second: Step) -> Step:
        def step(unpickler: Any) -> None:
            first(unpickler)
            second(unpickler)

        return step

    steps = {code: step for code, step in pickle._Unpickler.dispatch.items() if code not in refused}
    steps |= {code: both(check, steps[code]) for codes, check in before.items() for code in codes}
    return steps | {code: both(steps[code], check) for codes, check in after.items() for code in codes}


class _Unpickler(pickle._Unpickler):  # the one in Python, whose steps can be checked
    """Refuses a step before it is taken. Limiting names is not enough, as a step may alter a class."""

    stack: list[Any]
    metastack: list[list[Any]]
    read: Callable[[int], bytes]

    def __init__(self, stream: io.BytesIO, bases: tuple[type, ...]) -> None:
        super().__init__(stream, encoding="latin-1")
        self._bases = bases
        self._nested: dict[int, tuple[int, Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        key = (_RENAMED.get(module, module).replace("numpy._core", "numpy.core"), name)
        if key in _DATA:
            return _DATA[key]
        # Importing a module runs its code, so only those already loaded are searched.
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if self._is_known(found):
            return found
        raise UnpicklingError(
            f"it names {module}.{name}, which is not an imported subclass of "
            f"{', '.join(base.__name__ for base in self._bases)}. "
            f"Import the class first or, if you trust the file to run code, set {TRUST_VARIABLE}=1"
        )

    def _is_known(self, kind: Any) -> bool:
        return isinstance(kind, type) and issubclass(kind, self._bases)

    def _check_call(self) -> None:
        function, arguments = self.stack[-2:]
        _require(type(arguments) is tuple, "a call has no arguments")
        if not isinstance(function, type):
            plain = any(function is known for known in _FUNCTIONS.values())
        elif function is collections.defaultdict:
            plain = len(arguments) <= 1 and all(factory in (None, *_FACTORIES) for factory in arguments)
        else:
            allowed = (list,) if function in _CONTAINERS else _SCALARS
            plain = all(type(argument) in allowed for argument in arguments)
        _require(plain, f"it makes a call that data does not need; if you trust it, set {TRUST_VARIABLE}=1")

    def _check_new(self) -> None:
        kind, arguments = self.stack[-2:]
        _require(self._is_known(kind) and type(arguments) is tuple, "it creates an object of no known class")

    def _check_state(self) -> None:
        target, state = self.stack[-2:]
        if isinstance(target, np.dtype):  # its state could turn it into one of objects
            own: Any = target.__reduce__()[2]
            _require(state[1] in ("<", ">", "|") and state[2:5] == (None,) * 3, "a dtype is not a plain one")
            self.stack[-1] = (own[0], state[1], *own[2:])
        elif isinstance(target, np.ndarray):
            _require(not target.size, "it would alter a NumPy array")
            _, shape, dtype, by_columns, data = state
            values = _values(data, dtype, shape)
            self.stack[-1] = (1, values.shape, dtype, bool(by_columns), values.tobytes())
        else:
            _require(isinstance(target, self._bases), f"it would alter a {type(target).__name__}")

    def _check_container(self, target: Any) -> None:
        _require(isinstance(target, dict | list | set), f"it would add items to a {type(target).__name__}")

    def _count_tuples(self) -> None:
        made = self.stack[-1]
        count = 1 + sum(self._nested.get(id(item), (0,))[0] for item in made)
        _require(count <= MAX_NESTED_TUPLES, f"a tuple holds more than {MAX_NESTED_TUPLES} others")
        self._nested[id(made)] = count, made  # kept, so that its id is not reused

    def _read_bytearray(self) -> None:
        # The usual step allocates what the length claims before it reads.
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[Any] = _steps(
        before={
            pickle.REDUCE: _check_call,
            pickle.NEWOBJ: _check_new,
            pickle.BUILD: _check_state,
            pickle.APPEND: lambda self: self._check_container(self.stack[-2]),
            pickle.SETITEM: lambda self: self._check_container(self.stack[-3]),
            pickle.APPENDS + pickle.SETITEMS + pickle.ADDITEMS: lambda self: self._check_container(
                self.metastack[-1][-1]
            ),
        },
        after={pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3: _count_tuples},
        refused=pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.EXT1 + pickle.EXT2 + pickle.EXT4,
    ) | {pickle.BYTEARRAY8[0]: _read_bytearray}


def loads(data: bytes, bases: tuple[type, ...], source: str) -> Any:
    """Unpickle plain data, NumPy values and instances of `bases` or subclasses. Errors name `source`."""
    stream = io.BytesIO(data)
    try:
        if os.environ.get(TRUST_VARIABLE) == "1":
            return pickle.load(stream, encoding="latin-1")
        return _Unpickler(stream, bases).load()
    except Exception as error:
        # A damaged pickle can raise nearly any exception.
        cause = str(error)
        if not isinstance(error, UnpicklingError | MXNetError):
            cause = f"it is truncated, damaged or not a pickle ({type(error).__name__}: {error})"
        foreign = files.describe_foreign(bytes(data[:256]))
        raise MXNetError(
            f"cannot load {source}: {foreign or f'before byte {stream.tell()}: {cause}'}"
        ) from error
