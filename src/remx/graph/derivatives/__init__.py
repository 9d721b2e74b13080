"""Gradients of the hot operators as graph nodes, so that they are fused, laid out and planned like the rest.

An operator without a rule here is differentiated by its eager pullback. `remx check` holds both to one
reference.
"""

from remx.graph.derivatives import images, layers, products, shapes
from remx.graph.derivatives.rule import RULES, Backward, RowSum, Share

__all__ = ["RULES", "Backward", "RowSum", "Share", "images", "layers", "products", "shapes"]
