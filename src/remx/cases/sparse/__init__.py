"""Cases for sparse arrays."""
