import gzip
import hashlib
import struct
import tarfile

import numpy as np
import pytest

import mxnet as mx
from mxnet.gluon.data import vision
from mxnet.gluon.data.vision import transforms

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), "uint8")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MXNET_GLUON_REPO", tmp_path.as_uri())
    return tmp_path / "gluon" / "dataset"


def publish(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path.name, hashlib.sha1(content).hexdigest()


def test_mnist_is_fetched_into_mxnet_home(mirror, tmp_path):
    images, labels = (
        struct.pack(">4I", 0x803, 3, 6, 8) + PIXELS.tobytes(),
        struct.pack(">2I", 0x801, 3) + b"\7\1\2",
    )

    class Small(vision.MNIST):
        _train_data = publish(mirror / "mnist" / "images.gz", gzip.compress(images))
        _train_label = publish(mirror / "mnist" / "labels.gz", gzip.compress(labels))

    image, label = Small()[0]
    np.testing.assert_array_equal(image.asnumpy(), PIXELS.reshape(3, 6, 8, 1)[0])
    assert (label, label.dtype) == (7, np.int32)
    assert (tmp_path / "home/datasets/mnist/labels.gz").exists()
    with pytest.raises(mx.MXNetError, match=r"Put t10k-images.* into .*fashion-mnist"):
        vision.FashionMNIST(train=False)


def test_cifar_is_unpacked(mirror, tmp_path):
    planes = np.random.default_rng(0).integers(0, 256, (3, 32, 32), "uint8")
    member = publish(tmp_path / "train.bin", bytes([4, 77]) + planes.tobytes())
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as archive:
        archive.add(tmp_path / "train.bin", "folder/train.bin")

    class Small(vision.CIFAR100):
        _archive_file = publish(mirror / "cifar100" / "all.tgz", (tmp_path / "all.tgz").read_bytes())
        _train_data = [member]

    np.testing.assert_array_equal(Small()[0][0].asnumpy(), planes.transpose(1, 2, 0))
    assert (Small()[0][1], Small(fine_label=True)[0][1]) == (4, 77)


def test_image_folder(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    for name in ("dog", "cat"):
        publish(tmp_path / name / "notes.txt", b"")
        pillow.fromarray(PIXELS).save(tmp_path / name / "a.PNG")
    with pytest.warns(UserWarning, match="Skipping 2"):
        dataset = vision.ImageFolderDataset(tmp_path)
    assert (dataset.synsets, len(dataset), dataset[1][1]) == (["cat", "dog"], 2, 1)
    np.testing.assert_array_equal(dataset[1][0].asnumpy(), PIXELS)


def test_composed_transforms():
    steps = [transforms.CenterCrop((4, 2)), transforms.ToTensor(), transforms.Normalize((0.1, 0.2, 0.3), 0.5)]
    result = transforms.Compose([*steps, transforms.Rotate(180)])(mx.nd.array(PIXELS, dtype="uint8"))
    wanted = (PIXELS[2:4, 2:6] / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(result.asnumpy(), wanted[::-1, ::-1].transpose(2, 0, 1), atol=1e-5)


@pytest.mark.parametrize("kind", [transforms.Compose, transforms.HybridCompose])
def test_a_slice_of_transforms_is_a_transform(kind):
    steps = kind([transforms.Cast("float64")])
    steps.add(transforms.Cast("int32"))
    assert steps[:1](mx.nd.ones(1)).dtype == np.float64


def test_zoomed_rotation_matches_mxnet():
    image = mx.nd.arange(15).reshape(1, 3, 5)
    np.testing.assert_allclose(
        mx.image.imrotate(image, 30, zoom_in=True)[0, 0, :2].asnumpy(), [1.1499445, 2.7653716], atol=1e-5
    )
    np.testing.assert_allclose(
        mx.image.imrotate(image, 30, zoom_out=True)[0, 0, 2:4].asnumpy(), [1.5055207, 3.9971182], atol=1e-5
    )
