"""The iterators over arrays and tables, at MXNet's path."""

from mxnet.io._arrays import NDArrayIter
from mxnet.io._base import DataBatch, DataDesc, DataIter, MXDataIter
from mxnet.io._tables import CSVIter, LibSVMIter, MNISTIter
from mxnet.io._wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "LibSVMIter",
    "MNISTIter",
    "MXDataIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
