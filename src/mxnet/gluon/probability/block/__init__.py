"""Blocks that give losses beside their outputs."""

from .stochastic_block import StochasticBlock, StochasticSequential

__all__ = ["StochasticBlock", "StochasticSequential"]
