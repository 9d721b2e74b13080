"""Whether the package `mxnet` is remx's own, and the repair if not.

pip lets Apache MXNet's wheel and remx's overwrite each other's files without a word. This module imports
neither `mxnet` nor torch, so that it works in such an environment.
"""

import base64
import hashlib
import importlib.util
import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution


def _distributions() -> list["Distribution"]:
    from importlib import metadata  # slow to import, and a sound `import mxnet` does not need it

    return list(metadata.distributions())


def _own_distribution() -> "Distribution | None":
    return next((found for found in _distributions() if found.metadata["Name"] == "remx"), None)


def rivals() -> list[str]:
    """The other installed distributions that claim the package `mxnet`, such as `mxnet-cu112`."""
    return sorted(
        {
            name
            for found in _distributions()
            if "mxnet" in (name := found.metadata["Name"] or "").lower()
            and any(file.parts == ("mxnet", "__init__.py") for file in found.files or ())
        }
    )


def native_libraries(folder: Path) -> list[Path]:
    """Apache MXNet's C library, if it is in the package at `folder`."""
    return sorted(folder.glob("libmxnet.*"))


def _source() -> str:
    """The arguments of `pip install` that name where remx came from."""
    own = _own_distribution()
    origin = json.loads((own and own.read_text("direct_url.json")) or "{}")
    if "url" not in origin:
        return "PATH_OR_GIT_URL_OF_REMX"
    if repository := origin.get("vcs_info"):
        return shlex.quote(f"{repository['vcs']}+{origin['url']}@{repository['commit_id']}")
    return ("--editable " if origin.get("dir_info", {}).get("editable") else "") + shlex.quote(origin["url"])


def repair(folder: Path | None) -> list[str]:
    """The commands that leave remx as the only `mxnet`. `folder` is the package that Python finds now."""
    python = shlex.quote(sys.executable)
    if names := rivals():
        removal = [f"{python} -m pip uninstall --yes {' '.join(names)}"]
    else:
        libraries = native_libraries(folder) if folder else []
        removal = [f"rm {shlex.quote(str(library))}" for library in libraries]
    # Uninstalling takes the files that the two have in common with it.
    return [*removal, f"{python} -m pip install --force-reinstall --no-deps {_source()}"]


def refuse_mixture(folder: Path) -> None:
    """Raise `ImportError` if remx's `mxnet` at `folder` was installed over Apache MXNet's."""
    if libraries := native_libraries(folder):
        commands = "".join(f"\n    {command}" for command in repair(folder))
        raise ImportError(
            f"remx was installed over Apache MXNet, and their files are mixed: "
            f"{libraries[0]} is still there. To repair that, run:{commands}"
        )


def package_folder() -> Path | None:
    """Where `import mxnet` would go."""
    spec = importlib.util.find_spec("mxnet")
    return Path(spec.origin).resolve().parent if spec and spec.origin else None


def _altered_files() -> list[str]:
    """The files of `mxnet` that are no longer as remx's wheel installed them."""
    own, altered = _own_distribution(), []
    # `Distribution.files` leaves out those that are gone.
    for line in ((own and own.read_text("RECORD")) or "").splitlines():
        name, checksum, _ = line.rsplit(",", 2)
        if own and name.startswith("mxnet/") and checksum:
            algorithm, _, expected = checksum.partition("=")
            path = Path(str(own.locate_file(name)))
            digest = hashlib.new(algorithm, path.read_bytes()).digest() if path.is_file() else b""
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") != expected:
                altered.append(name)
    return altered


def diagnose(folder: Path | None) -> tuple[str, list[str]] | None:
    """What is wrong with the `mxnet` that Python finds at `folder`, and the commands that repair it."""
    expected = Path(__file__).resolve().parents[2] / "mxnet"
    if folder is None:
        problem = "remx's package mxnet is gone, as happens when Apache MXNet is uninstalled after it"
    elif folder != expected:
        problem = f"`import mxnet` finds {folder}, which hides remx's {expected}"
        if not rivals():
            return f"{problem}; rename it, or take it off PYTHONPATH", []
    elif altered := _altered_files():
        problem = f"{len(altered)} of remx's files were overwritten or removed, such as {altered[0]}"
    elif libraries := native_libraries(folder):
        problem = f"remx was installed over Apache MXNet: {libraries[0]} is still there"
    elif names := rivals():
        problem = f"{names[0]} is installed too, and claims the package mxnet"
    else:
        return None
    return problem, repair(folder)
