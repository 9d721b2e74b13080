"""The operators to which a kind of probe does not apply, each with the reason."""

# kind -> reason -> operators
EXEMPTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "empty input": {
        "Without classes every label is out of range, which shows in the backward pass.": ("SoftmaxOutput",),
        "Without a step, the eager loop cannot know what its body would give.": ("_foreach",),
    },
    "unchecked shape": {
        "The reference knows only the shapes of its samples.": ("_contrib_dynamic_reshape",),
        "A repeated row or point leaves the answer open.": (
            "_npi_interp",
            "_npi_pinv",
            "_npi_pinv_scalar_rcond",
            "_npi_svd",
        ),
    },
    "unchecked attribute": {
        "Any other `flag` is the default one.": ("_npi_norm",),
        "Any integer is a valid bound, and there is no reference.": ("_random_randint",),
    },
    "wild value": {
        "Interpolation gives an infinite neighbour the weight 0.": (
            "_contrib_DeformableConvolution",
            "_contrib_ModulatedDeformableConvolution",
        ),
        "The case's own loop needs a step, and magnifies each rounding.": ("_while_loop",),
        "A matrix with an infinite element has no factors.": ("_linalg_gelqf",),
        "The largest value is the result's length, which would fill the memory.": ("_npi_bincount",),
        "Decay subtracts an infinite weight from itself.": ("signsgd_update",),
    },
    "big integer": {"The result does not fit any dtype.": ("_npi_lcm",)},
    "lone gradient": {"The case has an input that its outputs do not depend on.": ("_foreach",)},
}


def is_exempt(op: str, kind: str) -> bool:
    return any(op in names for names in EXEMPTIONS.get(kind, {}).values())
