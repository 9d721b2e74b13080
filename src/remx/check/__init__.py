"""The consistency checker: every operator's cases, on every path that a user can take."""
