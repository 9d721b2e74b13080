"""The operators that run something else: a subgraph, or a user's Python code."""
