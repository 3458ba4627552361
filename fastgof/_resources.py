"""The cores and memory that this process may use: the machine's, or its container's share."""

import functools
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")
_MOUNT = r"\d+:\d+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)"
_ASSUMED_MEMORY = 8 * 10**9  # where the system does not say


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(allowed or 1, _core_quota()))


def usable_memory() -> int:
    total = _ASSUMED_MEMORY
    with suppress(AttributeError, ValueError):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(min(total, _memory_quota()))


@functools.cache
def _core_quota() -> float:
    """Rounded up, as two threads can use all of a core and a half."""
    cores = math.inf
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match [number for name in files for number in _limits(group / name)]:
                case [quota, period]:
                    cores = min(cores, math.ceil(quota / period))
    return cores


@functools.cache
def _memory_quota() -> float:
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    files = [group / name for group in _control_groups("memory") for name in names]
    return min((limit for file in files for limit in _limits(file)), default=math.inf)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's Linux control group and of those above it, which also bind.

    Version 1 has a tree for each controller, and version 2 one tree that names none.
    """
    memberships = {}
    for controllers, group in re.findall(r"^\d+:(.*?):(.*)", _text(_PROCESS / "cgroup"), re.M):
        if not controllers or controller in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = Path(group)
    for root, folder, version, options in re.findall(_MOUNT, _text(_PROCESS / "mountinfo")):
        if version in memberships and (version == "cgroup2" or controller in options.split(",")):
            # A container's mount often starts at its own group, and not at the tree's root.
            top, group = _unescaped(root), memberships[version]
            inner = group.relative_to(top) if group.is_relative_to(top) else Path()
            yield from (_unescaped(folder) / level for level in (inner, *inner.parents))


def _unescaped(path: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path))


def _limits(file: Path) -> list[int]:
    """A file's positive numbers. No limit is written as "max" or -1."""
    return [int(word) for word in _text(file).split() if word.isdecimal() and int(word)]


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
