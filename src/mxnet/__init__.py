"""Apache MXNet's API, at its module paths, on the remx engine."""
