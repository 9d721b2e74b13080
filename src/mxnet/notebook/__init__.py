"""Following `Module.fit` in a Jupyter notebook."""

from mxnet.notebook import callback
