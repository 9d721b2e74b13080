"""The operators behind `mx.np`."""
