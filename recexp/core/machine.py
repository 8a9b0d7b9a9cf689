"""This machine: its free memory, and what a manifest records about it."""

import platform
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from recexp import __version__


def _find(path: str, pattern: str) -> str | None:
    with suppress(OSError):
        if match := re.search(pattern, Path(path).read_text(), re.MULTILINE):
            return match[1]
    return None


def free_bytes() -> int:
    """Available memory, within a container's limit."""
    available, limit = psutil.virtual_memory().available, _find("/sys/fs/cgroup/memory.max", r"^(\d+)")
    return min(available, int(limit or available))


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
