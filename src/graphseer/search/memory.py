"""How much memory is left, for work that would rather be refused or repeated than killed."""

import os
from contextlib import suppress
from pathlib import Path


def available_memory() -> float:
    """Bytes, as far as the system and any container say."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, IndexError, ValueError):
        limits.append(
            1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        )
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)
