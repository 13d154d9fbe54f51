"""A place for compiled kernels when the package and the home are read-only, as in a container.

numba tries those two, and otherwise refuses to define a cached kernel at all.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

SHARED = (os.environ.get("TMPDIR", "/tmp"), "/dev/shm")


def provide() -> None:
    if os.name != "posix" or os.environ.get("NUMBA_CACHE_DIR") or _writable(Path(__file__).parent):
        return
    home = os.path.expanduser("~/.cache")  # noqa: PTH111, as Path's raises for an unknown user
    if _writable(Path(os.environ.get("XDG_CACHE_HOME", home), "numba")):
        return
    for shared in SHARED:
        with suppress(OSError):
            (folder := Path(shared, f"graphseer-kernels-{os.getuid()}")).mkdir(0o700, exist_ok=True)
            # numba runs what it finds there, so nobody else may have been able to write it.
            if folder.lstat().st_uid == os.getuid() and not folder.lstat().st_mode & 0o022:
                os.environ["NUMBA_CACHE_DIR"] = str(folder)
                if numba := sys.modules.get("numba"):
                    numba.config.reload_config()
                return


def _writable(folder: Path) -> bool:
    """Or able to be created."""
    nearest = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)
