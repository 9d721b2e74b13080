"""Operators that rearrange elements without changing them."""
