"""JPEG files to normalised batches of 224 x 224 images, with a thread or a worker process for each core."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import report
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Entry, Pace, measure

LIBRARIES = (REMX, MXNET)
_PHOTO, _SMALL = (500, 375), (224, 224)  # the first is ImageNet's commonest size
_TREATMENTS = {"as stored": _SMALL, "central crop": _PHOTO, "training": _PHOTO}
_WORKLOADS = {
    f"{reader}, {treatment}": (function, treatment)
    for reader, function in (("ImageRecordIter", "record_iter"), ("DataLoader", "loader"))
    for treatment in _TREATMENTS
}
_DISTINCT_IMAGES = 16
# Resizing may round a pixel to the next level, which is this share of the largest normalised value.
_TOLERANCE = 1.01 / 131


def names() -> list[str]:
    return list(_WORKLOADS)


def _image_count(options: Options) -> int:
    return 64 if options.quick else 1024


def _picture(size: tuple[int, int], seed: int) -> bytes:
    """A JPEG of noise whose amplitude falls with frequency, as a photograph's does."""
    from PIL import Image

    width, height = size
    noise = np.random.default_rng(seed).standard_normal((4, height, width))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)).clip(min=1 / width)
    grey, *tints = np.fft.irfft2(np.fft.rfft2(noise) / frequency, (height, width))
    pixels = 118 + (grey[..., None] + np.stack(tints, 2) / 4) * 55 / grey.std()
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(file, "JPEG", quality=90)
    return file.getvalue()


def _write_records(stem: Path, size: tuple[int, int], count: int) -> None:
    from remx.formats import recordio

    pictures = [_picture(size, seed) for seed in range(_DISTINCT_IMAGES)]
    with open(f"{stem}.rec", "wb") as records, open(f"{stem}.idx", "w") as index:
        for key in range(count):
            print(key, records.tell(), sep="\t", file=index)
            record = recordio.pack((0, key, key, 0), pictures[key % _DISTINCT_IMAGES])
            records.write(recordio.frame(record, records.name))


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            function, treatment = _WORKLOADS[name]
            size = _TREATMENTS[treatment]
            stem = Path(folder, "{}x{}".format(*size))
            if not stem.with_suffix(".rec").exists():
                _write_records(stem, size, _image_count(options))
            arguments = {"stem": str(stem), "treatment": treatment, "threads": options.threads}
            entries = [Entry(library, "benchmarks.jobs.data", function, arguments) for library in LIBRARIES]
            yield measure(name, entries, options, Pace(options.round_count(5), 0), _TOLERANCE)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    libraries, count = report.libraries_in(results), _image_count(options)
    rows = [
        [
            result.workload,
            *(f"{count / best.median:,.0f}" if (best := result.best(name)) else "" for name in libraries),
            report.ratio(result.speedup),
        ]
        for result in results
        if result.timings
    ]
    table = report.markdown([["Workload", *libraries, "Speedup"], *rows])
    return [f"Images a second, as the median of the rounds:\n\n{table}"] if rows else []
