"""Cases of the pointwise operators."""
