"""Graphs: the symbolic form that users compose, and the typed form that the compiler rewrites."""
