"""Imported first, to stop before any module that Apache MXNet's wheel left behind can load."""

from pathlib import Path

from remx.core import installation

installation.refuse_mixture(Path(__file__).parent)
