"""The process's one profile: its settings, its records and its trace file."""

import atexit
import json
import os
import threading
from typing import Any

from mxnet._profiling.statistics import Statistics
from remx.formats.files import replace_ending, replacing
from remx.runtime.timeline import Record, Timeline, now

_END = b'\n], "displayTimeUnit": "ms"}\n'


class Session:
    def __init__(self) -> None:
        self.timeline = Timeline(self._take)
        self.statistics: Statistics | None = None
        self.filename: Any = "profile.json"
        self.dump_period: float | None = None  # seconds, if the trace is written as it grows
        self.started = False  # and not stopped since; it may be paused
        self._records: list[Record] = []
        self._unfinished: str | None = None  # the file that the next dump adds to
        self._dumped_at, self._process, self._lock = now(), os.getpid(), threading.RLock()
        atexit.register(self._dump_own)

    def _take(self, record: Record) -> None:
        self._records.append(record)
        if self.statistics is not None:
            self.statistics.add(record)
        if self.dump_period is not None and now() - self._dumped_at > self.dump_period * 1e6:
            self._dump_own()

    def dump(self, finished: bool) -> None:
        """Add the new records to the file, and leave it whole. After a `finished` dump a new trace begins."""
        with self._lock:
            records, self._records, self._dumped_at = self._records, [], now()
            try:
                self._write("".join(f",\n{json.dumps(_event(record))}" for record in records).encode())
            except OSError:
                self._records[:0] = records
                raise
            self._unfinished = None if finished else self.filename

    def _write(self, events: bytes) -> None:
        if self._unfinished == self.filename and os.path.isfile(self.filename):
            replace_ending(self.filename, _END, events + _END)
        else:
            title = {"name": "process_name", "ph": "M", "pid": os.getpid(), "args": {"name": "mxnet"}}
            with replacing(self.filename) as new:
                new.write(f'{{"traceEvents": [\n{json.dumps(title)}'.encode() + events + _END)

    def _dump_own(self) -> None:
        # A forked worker has a copy of the records, and must not write it into its parent's file.
        if self._records and os.getpid() == self._process:
            self.dump(finished=False)


def _event(record: Record) -> dict[str, Any]:
    phase, category, name, start, value, thread = record
    event = {"name": name, "cat": category, "ph": phase, "ts": start, "pid": os.getpid(), "tid": thread}
    return event | {"X": {"dur": value}, "C": {"args": {name: value}}, "i": {"s": value}}[phase]


session = Session()
