"""`Op`: everything that is known about one operator, and the table of all of them."""

import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from remx.core.errors import MXNetError, blame
from remx.core.shapes import Shape, ShapeSlot, TypeSlot
from remx.registry.attributes import Attrs, Parser, parser
from remx.registry.rules import ShapeRule, TypeRule

F = TypeVar("F", bound=Callable[..., Any])
Names = Sequence[str] | Callable[[Attrs], Sequence[str]]

# Keyword parameters that the dispatcher fills in; they are not attributes.
SUPPLIED = ("training", "generator", "device")
REQUIRED = inspect.Parameter.empty
# The attributes whose value is a number of inputs or outputs, for each of which a name is made.
_COUNTS = ("num_args", "num_arrays", "num_outputs", "num_tensors", "num_weights", "sections")
MOST_ARRAYS = 100_000  # inputs or outputs of one node


@dataclass(frozen=True)
class Attribute:
    annotation: Any
    default: Any
    parse: Parser
    words: str


@dataclass(frozen=True)
class Schema:
    """What an operator's signature declares."""

    inputs: tuple[str, ...]
    variadic: bool  # the one input is `*data`
    attributes: Mapping[str, Attribute]
    open_ended: bool  # `**kwargs` takes any further attributes, unparsed
    supplied: tuple[str, ...]
    defaults: Mapping[str, Any]
    required: frozenset[str]


@dataclass(eq=False, repr=False)
class Op:
    """One operator. `op()` makes it from a function; the decorator methods below add its rules."""

    name: str
    compute: Callable[..., Any]
    type_rule: TypeRule
    shape_rule: ShapeRule | None = None
    aliases: tuple[str, ...] = ()
    # An optional input -> when it is left out: an attribute that is then true, or a test of the attributes.
    omit: Mapping[str, str | Callable[[Attrs], bool]] = field(default_factory=dict)
    count: str | None = None  # the attribute that holds the number of variadic inputs
    inputs: Names | None = None  # the names of variadic inputs, if not arg0, arg1, ...
    outputs: Names | None = None  # with this, `compute` returns a sequence and rules get a list
    state: Names = ()  # inputs that get new values, which `compute` returns after its outputs
    updates_state: bool = True  # off where `state` is only read, yet listed as auxiliary
    initial: Mapping[str, str] = field(default_factory=dict)  # input -> initializer of a variable made for it
    differentiable: bool = True
    is_loss: bool = False  # its gradient ignores that of its output, so two equal calls count twice
    flat_on_integers: bool = False  # an integer result has a gradient of zero
    # Why no gradient can be taken through it, where that is an error and not a gradient of zero.
    no_gradient: str | None = None
    widen: bool = True  # compute float16 in float32; off for operators that only move data
    native_bfloat16: bool = False  # bfloat16 is not widened on a CPU that has instructions for it
    always_lifts: bool = False  # a 0-d result has shape (1,) under NumPy shape semantics too
    dynamic: bool = False  # the output's shape depends on the data
    pure: bool = True  # off for an operator with effects that `state` and `generator` do not declare
    # Runs on `Array`s and does its own recording: `compute(*arrays, **attrs)`. For control flow and Custom.
    on_arrays: bool = False
    # For an operator without inputs: the attributes that give its output a shape which inference has found.
    for_shape: Callable[[Shape, Attrs], Mapping[str, Any]] = lambda shape, attrs: {"shape": shape}
    gradient_rule: Callable[..., Any] | None = None
    variant_rule: "Callable[[Attrs], Op | None] | None" = None
    sparse_when: Callable[[Attrs], bool] | None = None  # dense inputs give a sparse result or gradient
    signatures: dict[Any, Any] = field(default_factory=dict, init=False)  # see `signature.specialize`

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The bare maths, for use inside another operator."""
        return self.compute(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return lookup, (self.name,)

    # Rules

    def shapes(self, rule: F) -> F:
        """Add a two-way shape rule `(*inputs, out, attrs)` on `ShapeSlot`s.

        It is called again and again as more becomes known, so it must cope with any unknown.
        """
        self.shape_rule = lambda inputs, outputs, attrs: rule(*self.arguments(inputs, outputs, attrs), attrs)
        return rule

    def output_shape(self, rule: F) -> F:
        """Add a forward-only shape rule `(*input_shapes, attrs) -> shape`, called once all are known."""

        def infer(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
            known = [slot.known for slot in inputs]
            if None not in known:
                result = rule(*self.arguments(known, outputs, attrs)[:-1], attrs)
                for slot, shape in zip(outputs, [result] if self.outputs is None else result):
                    slot.unify(shape)

        self.shape_rule = infer
        return rule

    def dtypes(self, rule: F) -> F:
        """Replace the dtype rule by `(*inputs, out, attrs)` on `TypeSlot`s."""

        def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
            rule(*self.arguments(inputs, outputs, attrs), attrs)

        self.type_rule = TypeRule(self.type_rule.allowed, infer)
        return rule

    def gradient(self, rule: F) -> F:
        """Write the gradient, where torch's autograd of `compute` is not the right one.

        `(grad, *inputs, out, attrs)` returns one item per declared input (for variadic ones, per input): a
        tensor, None for zero, or a function that gives either and is called only if the gradient is wanted.
        A single input's item may be returned bare.
        """
        self.gradient_rule = rule
        return rule

    def variant(self, rule: F) -> F:
        """Add `(attrs) -> Op | None`: another `Op` with these attributes that runs in this one's place."""
        self.variant_rule = rule
        return rule

    # Schema

    @cached_property
    def schema(self) -> Schema:
        parameters = inspect.signature(self.compute, eval_str=True).parameters.values()
        keywords = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        attributes = {
            p.name: Attribute(self._attribute_type(p), p.default, *parser(self._attribute_type(p)))
            for p in keywords
            if p.name not in SUPPLIED
        }
        return Schema(
            inputs=tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.VAR_POSITIONAL)),
            variadic=any(p.kind is p.VAR_POSITIONAL for p in parameters),
            attributes=attributes,
            open_ended=any(p.kind is p.VAR_KEYWORD for p in parameters),
            supplied=tuple(p.name for p in keywords if p.name in SUPPLIED),
            defaults={name: attribute.default for name, attribute in attributes.items()},
            required=frozenset(name for name, item in attributes.items() if item.default is REQUIRED),
        )

    def _attribute_type(self, parameter: inspect.Parameter) -> Any:
        return parameter.annotation

    @property
    def random(self) -> bool:
        return "generator" in self.schema.supplied

    def parse(self, given: Mapping[str, Any]) -> Attrs:
        """Check and convert attributes, given as values or as text. `__annotations__` are passed over."""
        schema = self.schema
        values = dict(schema.defaults)
        for name, value in given.items():
            if (attribute := schema.attributes.get(name)) is None:
                if name.startswith("__") and name.endswith("__"):
                    continue
                if schema.open_ended:
                    values[name] = value
                elif schema.attributes:  # MXNet never looks at those of an operator that has none
                    known = ", ".join(schema.attributes)
                    raise MXNetError(f"{self.name}: there is no attribute {name!r}; it has {known}")
                continue
            try:
                values[name] = attribute.parse(value)
            except (KeyError, TypeError, ValueError, OverflowError):
                if not (value is None or (isinstance(value, str) and value == "None")):
                    message = f"{self.name}: {name} must be {attribute.words}, but is {value!r}"
                    raise MXNetError(message) from None
            counts = name in _COUNTS or name == self.count
            if counts and isinstance(values[name], int) and values[name] > MOST_ARRAYS:
                raise MXNetError(f"{self.name}: {name} is {values[name]}, and the limit is {MOST_ARRAYS}")
        for name in schema.required:
            if values[name] is REQUIRED:
                raise MXNetError(f"{self.name}: the attribute {name} is required")
        return Attrs(**values)

    def resolve(self, attrs: Attrs) -> "Op":
        """The operator that runs for these attributes."""
        return (self.variant_rule and self.variant_rule(attrs)) or self

    def input_names(self, attrs: Attrs) -> Sequence[str]:
        """The inputs that a call with these attributes takes."""
        if self.inputs is not None:
            return self._names(self.inputs, attrs)
        if self.count is not None:
            return [f"arg{position}" for position in range(getattr(attrs, self.count))]
        if not self.omit:
            return self.schema.inputs
        return [name for name in self.schema.inputs if not self._omitted(name, attrs)]

    def output_names(self, attrs: Attrs) -> Sequence[str]:
        return ("output",) if self.outputs is None else self._names(self.outputs, attrs)

    def state_positions(self, attrs: Attrs) -> list[int]:
        """Which of the call's inputs are auxiliary state."""
        state = self._names(self.state, attrs)
        return [list(self.input_names(attrs)).index(name) for name in state]

    def spread(self, inputs: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
        """One item per declared input, with None for those left out."""
        if not self.omit or len(inputs) == len(self.schema.inputs):
            return inputs
        rest = iter(inputs)
        return [None if self._omitted(name, attrs) else next(rest) for name in self.schema.inputs]

    def arguments(self, inputs: Sequence[Any], outputs: Sequence[Any], attrs: Attrs) -> list[Any]:
        """Inputs and outputs as a rule takes them: variadic inputs and multiple outputs as one list each."""
        head = [list(inputs)] if self.schema.variadic else self.spread(inputs, attrs)
        return [*head, outputs[0] if self.outputs is None else list(outputs)]

    def _omitted(self, name: str, attrs: Attrs) -> bool:
        test = self.omit.get(name)
        return test is not None and bool(getattr(attrs, test) if isinstance(test, str) else test(attrs))

    def _names(self, names: Names, attrs: Attrs) -> Sequence[str]:
        try:
            return names(attrs) if callable(names) else names
        except MXNetError as error:
            raise blame(self.name, error) from None


OPERATORS: dict[str, Op] = {}  # by name and by every alias


def register(operator: Op, *names: str) -> Op:
    """Enter `operator` under its name and aliases, or under further `names`."""
    for name in names or (operator.name, *operator.aliases):
        if name in OPERATORS:
            raise ValueError(f"the operator {name} is declared twice")
        OPERATORS[name] = operator
    return operator


def lookup(name: str) -> Op:
    if name not in OPERATORS:
        close = difflib.get_close_matches(name, OPERATORS, n=1, cutoff=0.8)
        raise MXNetError(
            f"there is no operator {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
        )
    return OPERATORS[name]


def op(
    name: str | None = None, *aliases: str, dtypes: TypeRule, shapes: ShapeRule | None = None, **options: Any
) -> Callable[[Callable[..., Any]], Op]:
    """Declare an operator from a function on torch tensors; `options` are the fields of `Op`.

    The signature is the schema: inputs before the star, attributes after it, both in MXNet's order. It may
    also ask for `training` (the mode), `generator` (for random numbers) and `device`.

    The function states the maths alone. It may return a view, a strided tensor or another dtype than the
    dtype rule says, and must not write to inputs other than its `state`. The dispatcher does the rest.
    """

    def declare(compute: Callable[..., Any]) -> Op:
        return register(Op(name or compute.__name__, compute, dtypes, shapes, aliases, **options))

    return declare
