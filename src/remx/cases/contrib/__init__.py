"""Cases of the contributed operators."""
