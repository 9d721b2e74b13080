"""Image data sets. A sample is a uint8 image of (height, width, channels) and its label."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from remx.core.errors import InvalidValueError, blame
from remx.formats.recordio import unpack
from remx.formats.tables import read_idx

from .... import ndarray as nd
from ....base import MXNetError, data_dir
from ....image._functions import imdecode, imread
from ....image._lists import listed_in_file, listed_in_rows
from ..._tensors import in_current_mode
from ..dataset import Dataset, RecordFileDataset
from ._files import File, fetch

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]

Folder = str | os.PathLike[str]
Transform = Callable[[Any, Any], Any] | None


def _sample(transform: Transform, image: Any, label: Any) -> Any:
    return (image, label) if transform is None else transform(image, label)


class _DownloadedDataset(Dataset):
    """A data set that is held in memory, and stored in `root`: by default under MXNET_HOME/datasets."""

    _namespace: str

    def __init__(self, root: Folder | None = None, train: bool = True, transform: Transform = None) -> None:
        default = os.path.join(data_dir(), "datasets", self._namespace)
        self._root = os.path.expanduser(default if root is None else root)
        self._train, self._transform = train, transform
        self._get_data()

    def _get_data(self) -> None:
        images, labels = self._read()
        self._data = in_current_mode(nd.array(images, dtype="uint8"))
        self._label = labels.astype("int32")

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def __getitem__(self, idx: Any) -> Any:
        return _sample(self._transform, self._data[idx], self._label[idx])

    def __len__(self) -> int:
        return len(self._label)


class MNIST(_DownloadedDataset):
    """Handwritten digits, 28 x 28 x 1. `transform` takes an image and its label, and gives the sample."""

    _namespace = "mnist"
    _train_data = "train-images-idx3-ubyte.gz", "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d"
    _train_label = "train-labels-idx1-ubyte.gz", "2a80914081dc54586dbdf242f9805a6b8d2a15fc"
    _test_data = "t10k-images-idx3-ubyte.gz", "c3a25af1f52dad7f726cce8cacb138654b760d48"
    _test_label = "t10k-labels-idx1-ubyte.gz", "763e7fa3757d93b0cdec073cef058b2004252c17"

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        files = (self._train_data, self._train_label) if self._train else (self._test_data, self._test_label)
        images, labels = fetch(self._root, self._namespace, files)
        return read_idx(images, 3)[..., None], read_idx(labels, 1)


class FashionMNIST(MNIST):
    """Ten kinds of clothing, in the format of `MNIST`."""

    _namespace = "fashion-mnist"
    _train_data = MNIST._train_data[0], "0cf37b0d40ed5169c6b3aba31069a9770ac9043d"
    _train_label = MNIST._train_label[0], "236021d52f1e40852b06a4c3008d8de8aef1e40b"
    _test_data = MNIST._test_data[0], "626ed6a7c06dd17c0eec72fa3be1740f146a2863"
    _test_label = MNIST._test_label[0], "17f9ab60e7257a1620f4ad76bbbaf857c3920701"


class CIFAR10(_DownloadedDataset):
    """Photographs of 32 x 32 x 3 in ten classes. `transform` is as for `MNIST`."""

    _namespace = "cifar10"
    _archive_file = "cifar-10-binary.tar.gz", "fab780a1e191a7eda0f345501ccd62d20f7ed891"
    _train_data: list[File] = [
        ("data_batch_1.bin", "aadd24acce27caa71bf4b10992e9e7b2d74c2540"),
        ("data_batch_2.bin", "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795"),
        ("data_batch_3.bin", "1dd00a74ab1d17a6e7d73e185b69dbf31242f295"),
        ("data_batch_4.bin", "aab85764eb3584312d3c7f65fd2fd016e36a258e"),
        ("data_batch_5.bin", "26e2849e66a845b7f1e4614ae70f4889ae604628"),
    ]
    _test_data: list[File] = [("test_batch.bin", "67eb016db431130d61cd03c7ad570b013799c88c")]
    _label_bytes, _label_column = 1, 0

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        files = self._train_data if self._train else self._test_data
        paths = fetch(self._root, self._namespace, files, self._archive_file)
        rows = np.concatenate([np.fromfile(path, "uint8") for path in paths])
        rows = rows.reshape(-1, self._label_bytes + 3 * 32 * 32)
        planes = rows[:, self._label_bytes :].reshape(-1, 3, 32, 32)
        return np.moveaxis(planes, 1, -1), rows[:, self._label_column]


class CIFAR100(CIFAR10):
    """As `CIFAR10`, with 20 classes, or 100 with `fine_label`."""

    _namespace = "cifar100"
    _archive_file = "cifar-100-binary.tar.gz", "a0bb982c76b83111308126cc779a992fa506b90b"
    _train_data = [("train.bin", "e207cd2e05b73b1393c74c7f5e7bea451d63e08e")]
    _test_data = [("test.bin", "8fb6623e830365ff53cf14adec797474f5478006")]
    _label_bytes = 2

    def __init__(
        self,
        root: Folder | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: Transform = None,
    ) -> None:
        self._label_column = 1 if fine_label else 0
        super().__init__(root, train, transform)


class ImageRecordDataset(RecordFileDataset):
    """The images and labels in a .rec file: RGB, or grey if `flag` is 0."""

    def __init__(self, filename: Folder, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        record = super().__getitem__(idx)
        try:
            header, encoded = unpack(record)
            image = imdecode(encoded, self._flag)
        except MXNetError as error:
            raise blame(self._origin(idx), error) from error
        return _sample(self._transform, image, header.label)

    def _origin(self, idx: int) -> str:
        return f"{self.filename}, record {self._record.keys[idx]}"


class ImageFolderDataset(Dataset):
    """Images stored as `root`/class/file: RGB, or grey if `flag` is 0.

    `synsets` lists the classes in sorted order, and `items` the path and label of each image.
    """

    def __init__(self, root: Folder, flag: int = 1, transform: Transform = None) -> None:
        self._root = os.path.expanduser(root)
        self._flag, self._transform = flag, transform
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        skipped = []
        for name in sorted(os.listdir(root)):
            folder = os.path.join(root, name)
            if not os.path.isdir(folder):
                skipped.append(folder)
                continue
            for path in (os.path.join(folder, file) for file in sorted(os.listdir(folder))):
                if path.lower().endswith(tuple(self._exts)):
                    self.items.append((path, len(self.synsets)))
                else:
                    skipped.append(path)
            self.synsets.append(name)
        if skipped:
            warnings.warn(
                f"Skipping {len(skipped)} entries, such as {skipped[0]}, that are not "
                f"{', '.join(self._exts)} files in the folder of a class.",
                stacklevel=3,
            )

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _sample(self._transform, imread(path, self._flag), label)

    def __len__(self) -> int:
        return len(self.items)


class ImageListDataset(Dataset):
    """Images under `root`, each with a vector of labels: RGB, or grey if `flag` is 0.

    `imglist` is a list of `[label or labels, path]`, or the name of a .lst file in `root`.
    """

    def __init__(self, root: Folder = ".", imglist: Any = None, flag: int = 1) -> None:
        self._root, self._flag = os.path.expanduser(root), flag
        if isinstance(imglist, str | os.PathLike):
            entries = listed_in_file(os.path.join(self._root, imglist), "float32")
        elif isinstance(imglist, list | tuple):
            entries = listed_in_rows(imglist, "float32")
        else:
            raise InvalidValueError(
                f"ImageListDataset: imglist must be a list or a file's name, got {imglist!r}"
            )
        self.items = [(os.path.join(self._root, path), labels) for labels, path in entries.values()]

    def __getitem__(self, idx: Any) -> Any:
        path, labels = self.items[idx]
        return imread(path, self._flag), in_current_mode(nd.array(labels))

    def __len__(self) -> int:
        return len(self.items)

    def _origin(self, idx: int) -> str:
        return self.items[idx][0]
