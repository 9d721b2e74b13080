"""Well-known networks, and their pretrained weights."""

from . import model_store, vision

__all__ = ["model_store", "vision"]
