"""MXNet's files: parameters, symbol JSON and pickles."""
