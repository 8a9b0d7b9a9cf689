"""This machine: its free memory, and what a manifest records about it."""

import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from recexp import __version__

_UNKNOWN_FREE_BYTES = 1 << 62


def _find(path: str, pattern: str) -> str | None:
    with suppress(OSError):
        if match := re.search(pattern, Path(path).read_text(), re.MULTILINE):
            return match[1]
    return None


def free_bytes() -> int:
    """Available memory, within a container's limit. Where the system does not say, all of it."""
    if not (available := _find("/proc/meminfo", r"^MemAvailable: *(\d+)")):
        with suppress(AttributeError, ValueError):
            return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return _UNKNOWN_FREE_BYTES
    limit = _find("/sys/fs/cgroup/memory.max", r"^(\d+)")
    return min(int(available) * 1024, int(limit or _UNKNOWN_FREE_BYTES))


def usable_cores() -> int:
    from joblib import cpu_count  # it knows about containers' limits

    return int(cpu_count())


def versions() -> dict[str, str]:
    loaded = [name for name in ("numpy", "scipy", "pandas", "numba", "joblib", "optuna") if name in sys.modules]
    return {"recexp": __version__, "python": platform.python_version()} | {
        n: sys.modules[n].__version__ for n in loaded
    }


def hardware() -> dict[str, Any]:
    cpu = _find("/proc/cpuinfo", r"^model name\s*: (.*)") or platform.machine()
    return {"cpu": cpu, "cores": usable_cores(), "system": f"{platform.system()} {platform.machine()}"}
