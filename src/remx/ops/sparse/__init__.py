"""The operators that exist for sparse arrays, and the sparse forms of the others."""
