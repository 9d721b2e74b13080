"""Fetching files and data sets for tests. Anything already on disk is used as it is."""

import bz2
import gzip
import os
import shutil
import urllib.parse
import zipfile
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from mxnet._expect import expect
from mxnet.gluon import utils as gluon_utils
from mxnet.io import NDArrayIter
from remx.core.errors import MXNetError
from remx.formats import files

_MNIST = {
    "train_data": "train-images-idx3-ubyte",
    "train_label": "train-labels-idx1-ubyte",
    "test_data": "t10k-images-idx3-ubyte",
    "test_label": "t10k-labels-idx1-ubyte",
}


def download(
    url: str, fname: str | None = None, dirname: str | None = None, overwrite: bool = False, retries: int = 5
) -> str:
    """Save `url` as `dirname/fname`, by default under its own name, and return that path.

    An existing file is kept unless `overwrite`. A failed transfer leaves nothing behind.
    """
    name = fname or os.path.basename(urllib.parse.urlsplit(url).path)
    expect(name, f"{url} has no file name; give one as fname")
    return gluon_utils.download(url, os.path.join(dirname or "", name), overwrite, retries=retries)


def get_zip_data(data_dir: str, url: str, data_origin_name: str) -> None:
    """Unpack into `data_dir` the zip at `url`, which is kept there as `data_origin_name`."""
    with zipfile.ZipFile(download(url, data_origin_name, data_dir)) as archive:
        archive.extractall(data_dir)


def get_bz2_data(data_dir: str, data_name: str, url: str, data_origin_name: str) -> None:
    """Unless `data_dir/data_name` exists, make it from the bz2 file at `url`."""
    target = os.path.join(data_dir, data_name)
    if not os.path.exists(target):
        packed = download(url, data_origin_name, data_dir)
        with bz2.open(packed) as source, files.replacing(target) as file:
            shutil.copyfileobj(source, file)
        os.remove(packed)


def _unhosted(what: str, remedy: str) -> NoReturn:
    raise MXNetError(f"{what} came from MXNet's own servers, which remx does not use; {remedy}")


def get_mnist_ubyte() -> None:
    """Make sure that `./data` has MNIST's four files, unpacking them from their `.gz` there if need be."""
    for name in _MNIST.values():
        path = os.path.join("data", name)
        if not os.path.exists(path):
            if not os.path.exists(path + ".gz"):
                _unhosted("MNIST", f"put {name}.gz in ./data")
            with gzip.open(path + ".gz") as source, files.replacing(path) as file:
                shutil.copyfileobj(source, file)


def get_mnist() -> dict[str, np.ndarray]:
    """MNIST from `./data`: `train_data` and `test_data`, (n, 1, 28, 28) in [0, 1], and their `_label`s."""
    get_mnist_ubyte()
    arrays = {}
    for key, name in _MNIST.items():
        raw = np.fromfile(os.path.join("data", name), np.uint8)
        is_label = key.endswith("label")
        arrays[key] = (
            raw[8:].astype(np.int8) if is_label else raw[16:].reshape(-1, 1, 28, 28) / np.float32(255)
        )
    return arrays


def get_mnist_iterator(
    batch_size: int, input_shape: tuple[int, ...], num_parts: int = 1, part_index: int = 0
) -> tuple[Any, Any]:
    """Iterators over part `part_index` of MNIST's shuffled training set and of its test set."""
    arrays, part = get_mnist(), slice(part_index, None, num_parts)
    train, test = (
        NDArrayIter(
            arrays[f"{half}_data"][part].reshape(-1, *input_shape),
            arrays[f"{half}_label"][part].astype(np.float32),
            batch_size,
            shuffle=half == "train",
        )
        for half in ("train", "test")
    )
    return train, test


def get_mnist_pkl() -> None:
    """Fail unless `./data/mnist.pkl.gz` exists."""
    if not os.path.exists("data/mnist.pkl.gz"):
        _unhosted("The pickled MNIST", "put mnist.pkl.gz in ./data")


def get_cifar10() -> None:
    """Fail unless `./data/cifar` has the CIFAR-10 record files."""
    if not all(os.path.exists(f"data/cifar/{half}.rec") for half in ("train", "test")):
        _unhosted("CIFAR-10", "put train.rec and test.rec in ./data/cifar")


def download_model(
    model_name: str, dst_dir: str = "./", meta_info: Mapping[str, Mapping[str, str]] | None = None
) -> tuple[str, int]:
    """Fetch the "symbol" and "params" URLs of `meta_info[model_name]`. Returns (prefix, epoch 0)."""
    if meta_info is None or model_name not in meta_info:
        _unhosted(f"The model {model_name}", "give the URLs of its files in meta_info")
    for key, ending in (("symbol", "-symbol.json"), ("params", "-0000.params")):
        download(meta_info[model_name][key], model_name + ending, dst_dir)
    return os.path.join(dst_dir, model_name), 0


def get_im2rec_path(home_env: str = "MXNET_HOME") -> str:
    """The path of `tools/im2rec.py` in the MXNet source tree that the variable `home_env` names."""
    path = os.path.join(os.environ.get(home_env, ""), "tools", "im2rec.py")
    if home_env not in os.environ or not os.path.isfile(path):
        raise files.MissingFileError(
            f"im2rec.py is not part of remx; set {home_env} to a tree that has {path}"
        )
    return path
