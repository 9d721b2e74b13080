"""How the processes of a job find each other, under `remx launch`, `torchrun` or `DMLC_*` variables."""

import contextlib
import os
import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as c10d

from remx.core.errors import MXNetError, require
from remx.dist.launcher import MEETING_FILE, is_launched

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Meeting:
    store: Any
    rank: int
    size: int
    address: str  # of this host, on which it listens
    scheduler: Any = None  # the connection whose closing tells a scheduler that this worker is done


def timeout() -> timedelta:
    """How long one waits for the others. It is long because one of them may be validating or saving."""
    return timedelta(seconds=_number("REMX_DIST_TIMEOUT", "1800"))


def _number(name: str, default: str | None = None) -> int:
    text = os.environ.get(name, default)
    if text is None or not text.strip().isdecimal():
        raise MXNetError(f"distributed training needs a whole number in {name}, but it is {text!r}")
    return int(text)


def _host(name: str) -> str:
    require(os.environ.get(name), f"distributed training needs an address in {name}")
    return os.environ[name]


def _address_towards(host: str) -> str:
    """This machine's address on the way to `host`. Connecting a datagram socket sends nothing."""
    family, _, _, _, remote = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(remote)
        return str(probe.getsockname()[0])


def gloo(store: Any, prefix: str, rank: int, size: int, address: str) -> Any:
    """A group of its own, so that a program's own use of `torch.distributed` is left alone."""
    kind: Any = c10d.ProcessGroupGloo
    interface = os.environ.get("GLOO_SOCKET_IFNAME") or os.environ.get("DMLC_INTERFACE")
    options = kind._Options()
    options._timeout = timeout()
    is_chosen = interface and MEETING_FILE not in os.environ
    options._devices = [kind.create_device(interface=interface) if is_chosen else kind.create_device(address)]
    return kind(c10d.PrefixStore(f"remx/{prefix}", store), rank, size, options)


def meet() -> Meeting:
    """Join the job that this process was launched as a worker of."""
    require(
        is_launched(),
        "a distributed store needs several processes: start the script with `remx launch -n N script.py`, "
        "with torchrun, or with MXNet's DMLC_* variables",
    )
    if MEETING_FILE in os.environ:
        store = c10d.FileStore(os.environ[MEETING_FILE], -1)
        store.set_timeout(timeout())
        return Meeting(store, _number("RANK"), _number("WORLD_SIZE"), _LOOPBACK)
    if "DMLC_ROLE" not in os.environ:
        shared, rank, size = next(c10d.rendezvous("env://", timeout=timeout()))
        # torchrun's store outlives a restart, and still holds the addresses of the processes before it.
        attempt = c10d.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), shared)
        return Meeting(attempt, rank, size, _address_towards(_host("MASTER_ADDR")))
    host, size = _host("DMLC_PS_ROOT_URI"), _number("DMLC_NUM_WORKER")
    root = c10d.TCPStore(host, _number("DMLC_PS_ROOT_PORT"), timeout=timeout())
    rank = root.add("workers", 1) - 1
    require(rank < size, f"DMLC_NUM_WORKER is {size}, but more workers than that have started")
    rank = _number("DMLC_RANK", str(rank))
    address = os.environ.get("DMLC_NODE_HOST") or _address_towards(host)
    return Meeting(root, rank, size, address, gloo(root, "scheduler", rank, size + 1, address))


def schedule() -> None:
    """Be the `DMLC_ROLE=scheduler` process: introduce the workers, and stay until they have all ended."""
    host, port, size = _host("DMLC_PS_ROOT_URI"), _number("DMLC_PS_ROOT_PORT"), _number("DMLC_NUM_WORKER")
    try:
        address = _address_towards(host)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        # Left to itself, the store would listen on every interface.
        listener = socket.create_server((host if host.startswith("127.") else address, port), family=family)
        store = c10d.TCPStore(
            host,
            port,
            is_master=True,
            timeout=timeout(),
            wait_for_workers=False,
            master_listen_fd=listener.detach(),
        )
        group = gloo(store, "scheduler", size, size + 1, address)
    except (OSError, RuntimeError) as error:
        raise MXNetError(f"the scheduler at {host}:{port} could not gather {size} workers: {error}") from None
    for rank in range(size):
        # Nothing is ever sent. The wait ends when the worker's process does.
        with contextlib.suppress(RuntimeError):
            group.recv([torch.empty(1, device="cpu")], rank, 0).wait(timedelta(days=3650))
