"""How much memory is left, for work that would rather be refused or repeated than killed."""

import os
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def available_memory() -> float:
    """Bytes, as far as the system and any container say."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, IndexError, ValueError):
        limits.append(
            1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        )
    # A container's own count of its use includes mapped files, which can be dropped.
    for name, held in (("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")):
        with suppress(OSError, KeyError, ValueError):
            limit = CGROUP / name
            use = dict(map(str.split, limit.with_name("memory.stat").read_text().splitlines()))
            limits.append(int(limit.read_text()) - int(use[held]))
    return min(limits)
