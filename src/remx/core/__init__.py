"""Errors, dtypes, devices, partial shapes and per-thread state: what every other layer shares."""
