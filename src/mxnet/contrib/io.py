"""Feeding a Module from a Gluon `DataLoader`."""

from typing import Any

from mxnet import ndarray as nd
from mxnet.io import DataDesc, DataIter
from remx.core.errors import require


class DataLoaderIter(DataIter):
    """The `(data, label)` batches of `loader` as `dtype`. A short batch is padded with zeros."""

    def __init__(
        self, loader: Any, data_name: str = "data", label_name: str = "softmax_label", dtype: Any = "float32"
    ) -> None:
        self._loader, self.dtype = loader, dtype
        first: Any = next(iter(loader), None)
        require(first is not None, "DataLoaderIter: the loader has no batches")
        data, label = first[:2]
        self._current_batch: Any = first
        super().__init__(data.shape[0])
        self.provide_data = [DataDesc(data_name, data.shape, dtype)]
        self.provide_label = [DataDesc(label_name, label.shape, dtype)]
        self.reset()

    def reset(self) -> None:
        self._iter = iter(self._loader)

    def iter_next(self) -> bool:
        self._current_batch = next(self._iter, None)
        return self._current_batch is not None

    def _padded(self, array: Any) -> list[Any]:
        array = array.astype(self.dtype)
        if pad := self.getpad():
            array = nd.concat(array, nd.zeros((pad, *array.shape[1:]), array.context, self.dtype), dim=0)
        return [array]

    def getdata(self) -> list[Any]:
        return self._padded(self._current_batch[0])

    def getlabel(self) -> list[Any]:
        return self._padded(self._current_batch[1])

    def getpad(self) -> int:
        return self.batch_size - self._current_batch[0].shape[0]
