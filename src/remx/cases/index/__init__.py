"""Operators that read or write elements at positions which another array holds."""
