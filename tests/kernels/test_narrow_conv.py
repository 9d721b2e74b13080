"""Convolutions of bytes and of bfloat16, on each multiplier. Without its instruction one runs spelled out."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from remx.kernels import jit
from remx.kernels import target as targets
from remx.kernels.conv import ConvSpec
from remx.kernels.conv.bfloat16 import BfloatConv
from remx.kernels.conv.multipliers import (
    BfloatPairs,
    BfloatTiles,
    ByteTiles,
    Pairs,
    Quads,
    for_bfloat16,
    for_bytes,
)
from remx.kernels.integer.conv import IntegerConv
from remx.kernels.integer.winograd import IntegerWinograd

UNBOUNDED = (-np.inf, np.inf)
SPECS = {
    "one pixel": ConvSpec(1, 1, 1, 1, 1, (1, 1)),
    "dense": ConvSpec(37, 1, 1, 131, 70, (1, 1)),
    "first layer": ConvSpec(2, 19, 21, 3, 35, (7, 7), (2, 2), (3, 3)),
    "slices": ConvSpec(1, 9, 7, 33, 17, (3, 3), pad=(1, 1), input_stride=40, output_stride=19),
    "groups": ConvSpec(2, 6, 8, 10, 66, (2, 3), (1, 2), (2, 1), (2, 2), groups=2),
}


def on(multiplier, target):
    if isinstance(multiplier, ByteTiles | BfloatTiles) and not multiplier.suits(target):
        pytest.skip("AMX cannot be spelled out")
    return {"multiplier": multiplier, "target": target}


def convolved(spec, x, weight):
    x = torch.tensor(x[..., : spec.channels], dtype=torch.float64).permute(0, 3, 1, 2)
    y = torch.conv2d(x, weight.double(), None, spec.stride, spec.pad, spec.dilation, spec.groups)
    return y.permute(0, 2, 3, 1).numpy()


def check_bytes(kind, spec, dtype, run_guarded, **options):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    x = random.integers(limits.min, limits.max + 1, (spec.batch, spec.height, spec.width, spec.input_stride))
    weight = torch.tensor(random.integers(-128, 128, spec.weight_shape), dtype=torch.int8)
    kernel = kind(spec, dtype, None, "float32", UNBOUNDED, UNBOUNDED, **options)
    steps, bias = np.ones(spec.filters, "float32"), np.zeros(spec.filters, "float32")
    reach = np.array([limits.max + 0.5], "float32")  # so that a step is 1
    out = np.full((spec.batch, *spec.output_size, spec.output_stride), 7, "float32")
    run_guarded(kernel, kernel.pack(weight).numpy(), steps, bias, x.astype("int8"), -reach, reach, out)
    np.testing.assert_array_equal(out[..., : spec.filters], convolved(spec, x, weight))
    assert (out[..., spec.filters :] == 7).all()


@pytest.mark.parametrize("multiplier", [Pairs(), Quads(), ByteTiles()], ids=repr)
@pytest.mark.parametrize(("name", "dtype"), list(zip(SPECS, ["uint8", "int8", "int8", "uint8", "int8"])))
def test_sums_of_bytes_are_exact(name, dtype, multiplier, target, run_guarded):
    check_bytes(IntegerConv, SPECS[name], dtype, run_guarded, **on(multiplier, target))


@pytest.mark.parametrize("name", SPECS)
def test_vnni_on_256_bits_is_exact(name, run_guarded):
    narrow = replace(targets.AVX2, features=f"{targets.AVX2.features},+avxvnni")
    if not narrow.runs_here():
        pytest.skip("this processor has no AVX-VNNI")
    assert Quads.intrinsic(narrow)
    check_bytes(IntegerConv, SPECS[name], "int8", run_guarded, **on(Quads(), narrow))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_winograd_on_bytes_is_exact(dtype, target, run_guarded):
    check_bytes(IntegerWinograd, SPECS["slices"], dtype, run_guarded, **on(Pairs(), target))


@pytest.mark.parametrize("multiplier", [BfloatPairs(), BfloatTiles()], ids=repr)
@pytest.mark.parametrize("name", SPECS)
def test_bfloat16_is_summed_in_float32(name, multiplier, target, run_guarded):
    spec, random = SPECS[name], torch.Generator().manual_seed(0)
    x, weight = (
        torch.randn(shape, generator=random).bfloat16().float()
        for shape in ((spec.batch, spec.height, spec.width, spec.input_stride), spec.weight_shape)
    )
    x[..., spec.channels :] = np.nan
    kernel = BfloatConv(spec, **on(multiplier, target))
    out = np.full((spec.batch, *spec.output_size, spec.output_stride), 7, "float32")
    run_guarded(kernel, x.numpy(), kernel.pack(weight).numpy(), out)
    np.testing.assert_allclose(out[..., : spec.filters], convolved(spec, x.numpy(), weight), atol=2e-5)
    assert (out[..., spec.filters :] == 7).all()


@pytest.mark.parametrize(
    ("base", "features", "instruction"),
    [
        (targets.AVX2, "+fma", "vpmaddwd"),
        (targets.AVX2, "+avxvnni", "vpdpbusd"),
        (targets.AVX512, "+avx512vnni", "vpdpbusd"),
        (targets.AVX512, "+avx512vnni,+amx-tile,+amx-int8", "tdpbusd"),
        (replace(targets.AVX512, cpu="znver4"), "+avx512bf16", "vdpbf16ps"),
        (targets.AVX512, "+avx512bf16,+amx-tile,+amx-bf16", "tdpbf16ps"),
    ],
)
def test_each_processor_gets_its_own_instruction(base, features, instruction):
    chosen, spec = replace(base, features=f"{base.features},{features}"), SPECS["dense"]
    if "bf16" in features:
        kernel = BfloatConv(spec, multiplier=for_bfloat16(chosen), target=chosen)
    else:
        kernel = IntegerConv(
            spec, "int8", None, "int8", UNBOUNDED, UNBOUNDED, for_bytes(chosen), target=chosen
        )
    assert f"\t{instruction}\t" in jit.to_assembly(kernel)
