"""The deformable convolutions of `gluon.nn`, at their first path."""

from ...nn import DeformableConvolution, ModulatedDeformableConvolution

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]
