"""Operators that work element by element. Each is one formula and its derivative."""
