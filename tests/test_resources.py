"""Default threads and memory under a container's quota, on mock files."""

import os

import pytest

from fastgof import _resources
from fastgof._batch.plan import memory_bytes
from fastgof._kernels.threads import thread_count

GB = 10**9
V2 = [("/", "", "cgroup2", "rw")]


def v1(root):
    trees = ["cpuset", "cpu,cpuacct", "memory"]
    return [(root, tree, "cgroup", f"rw,{tree}") for tree in trees]


@pytest.fixture
def limits(tmp_path, monkeypatch):
    """The default threads and memory limit on a machine of 64 cores and 100 GB."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    pages = {"SC_PAGE_SIZE": 1000, "SC_PHYS_PAGES": 10**8}
    monkeypatch.setattr(os, "sysconf", pages.get, raising=False)
    monkeypatch.setattr(_resources, "_PROCESS", tmp_path)

    def forget():
        _resources._core_quota.cache_clear()
        _resources._memory_quota.cache_clear()

    def limits(groups, mounts, files):
        top = tmp_path / "control groups"
        lines = ["20 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw"]
        for root, folder, kind, options in mounts:
            place = str(top / folder).replace(" ", r"\040")
            lines.append(f"31 20 0:26 {root} {place} ro,nosuid shared:4 - {kind} cgroup {options}")
        if groups:
            (tmp_path / "mountinfo").write_text("\n".join(lines))
            (tmp_path / "cgroup").write_text(groups)
        for name, content in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(f"{content}\n")
        forget()
        return thread_count(None), memory_bytes(None) / GB

    yield limits
    forget()


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "expected"),
    [
        ("", [], {}, (64, 50)),
        ("0::/", V2, {"cpu.max": "max 100000", "memory.max": "max"}, (64, 50)),
        ("0::/", V2, {"cpu.max": "150000 100000", "memory.max": 4 * GB}, (2, 2)),
        ("0::/", V2, {"cpu.max": "1000 100000", "memory.high": 2 * GB}, (1, 1)),
        ("0::/", V2, {"cpu.max": "9900000 100000", "memory.max": 500 * GB}, (64, 50)),
        ("0::/", V2, {"cpu.max": "100000 0", "memory.max": "?"}, (64, 50)),
        (
            "0::/pod/job:1",
            V2,
            {
                "pod/cpu.max": "300000 100000",
                "pod/memory.max": 8 * GB,
                "pod/job:1/cpu.max": "800000 100000",
                "pod/job:1/memory.max": 6 * GB,
                "other/cpu.max": "100000 100000",
            },
            (3, 3),
        ),
        (
            "5:memory:/docker/a/in\n4:cpu,cpuacct:/docker/a\n3:cpuset:/\n0::/",
            v1("/docker/a"),
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 200000,
                "cpu,cpuacct/cpu.cfs_period_us": 50000,
                "memory/memory.limit_in_bytes": 9223372036854771712,
                "memory/in/memory.limit_in_bytes": 2 * GB,
            },
            (4, 1),
        ),
        (
            "5:memory:/slurm/job\n4:cpu,cpuacct:/slurm/job",
            v1("/"),
            {
                "cpu,cpuacct/slurm/job/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/slurm/job/cpu.cfs_period_us": 100000,
                "memory/slurm/memory.limit_in_bytes": 10 * GB,
            },
            (64, 5),
        ),
    ],
)
def test_defaults_follow_the_tightest_quota(limits, groups, mounts, files, expected):
    assert limits(groups, mounts, files) == expected


def test_the_user_may_exceed_the_quota_which_is_read_once(limits, tmp_path):
    limits("0::/", V2, {"cpu.max": "100000 100000"})
    (tmp_path / "cgroup").unlink()
    assert (thread_count(8), thread_count(None)) == (8, 1)
