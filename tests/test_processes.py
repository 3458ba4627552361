"""Forks, shared and unwritable caches, upgrades and Ctrl-C, each in processes of its own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastgof

pytestmark = [pytest.mark.processes, pytest.mark.skipif(os.name != "posix", reason="needs POSIX")]

SOURCE = Path(fastgof.__file__).parent
PRINT_AUC = "import fastgof as fg; print(fg.auc([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 7, 9]))"


def start(code, folder=SOURCE.parent, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    inherited = {
        k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR" or folder == SOURCE.parent
    }
    return subprocess.Popen(
        command, cwd=folder, env=inherited | environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    printed = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return printed.strip()


@pytest.fixture
def install(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "fastgof", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_calls_after_a_fork():
    code = """
        import multiprocessing, numpy as np, fastgof as fg
        p = np.random.default_rng(0).random(600_000)
        y = np.random.default_rng(1).random(p.size) < p
        def measure(_):
            return fg.auc(y, p, threads=2), fg.hosmer_lemeshow(y, p, threads=2).statistic
        expected = measure(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(measure, range(4)) == [expected] * 4)
    """
    assert output(start(code)) == "True"


def test_four_processes_compile_into_one_empty_cache(tmp_path):
    racers = [start(PRINT_AUC, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(4)]
    assert [float(output(racer)) for racer in racers] == [pytest.approx(8 / 9)] * 4
    written = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")}
    assert float(output(start(PRINT_AUC, NUMBA_CACHE_DIR=str(tmp_path)))) == pytest.approx(8 / 9)
    assert written
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")} == written


def test_after_compile_nothing_is_left_to_compile():
    command = [sys.executable, "-m", "fastgof", "compile"]
    done = subprocess.run(command, cwd=SOURCE.parent, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("kernels are ready.\n")
    code = """
        import fastgof._api, fastgof._batch.assess_batch
        from fastgof._kernels.jit import KERNELS
        for kernel in KERNELS:
            kernel.compile()
        print(len(KERNELS) > 50, [kernel for kernel in KERNELS if kernel.stats.cache_misses])
    """
    assert output(start(code)) == "True []"


def test_running_without_the_compiler_is_refused_by_name():
    code = "try:\n    " + PRINT_AUC + "\nexcept ImportError as error:\n    print(error)"
    assert "unset NUMBA_DISABLE_JIT" in output(start(code, NUMBA_DISABLE_JIT="1"))


def test_an_install_where_no_cache_can_be_written(install):
    # A file in a folder's place stops even root, whom permissions would not.
    (install / "fastgof" / "_kernels" / "__pycache__").touch()
    (install / "home").touch()
    nowhere = {"HOME": str(install / "home"), "XDG_CACHE_HOME": str(install / "home")}
    assert float(output(start(PRINT_AUC, install, **nowhere))) == pytest.approx(8 / 9)
    assert not list(install.rglob("*.nbc"))


def test_an_upgrade_that_changes_only_a_called_kernel(install):
    assert float(output(start(PRINT_AUC, install))) == pytest.approx(8 / 9)
    stale = list(install.rglob("concordance.*.nb?"))
    assert stale
    callee = install / "fastgof" / "_kernels" / "sort.py"
    callee.write_text(callee.read_text().replace("bits_of(score + 0.0)", "bits_of(0.0 - score)"))
    assert float(output(start(PRINT_AUC, install))) == pytest.approx(1 / 9)
    assert not any(file.exists() for file in stale)


@pytest.mark.parametrize(
    "call",
    [
        "fg.auc_interval(y, p, method='bootstrap', n_resamples=size)",
        "fg.hosmer_lemeshow(fg.fit(y, p), method='bootstrap', n_resamples=size)",
    ],
)
def test_ctrl_c_stops_a_call_that_would_run_for_hours(call):
    process = start(f"""
        import signal, numpy as np, fastgof as fg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        p = np.random.default_rng(0).random(500_000)
        y = np.random.default_rng(1).random(p.size) < p
        size = 2
        {call}
        size = 10**7
        try:
            print("started", flush=True)
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert process.stdout.readline() == "started\n"
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    process.send_signal(signal.SIGINT)
    assert output(process) == "stopped"


def test_ctrl_c_arrives_as_itself_wherever_it_lands():
    code = """
        import signal, numpy as np, fastgof as fg
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        rng = np.random.default_rng(0)
        p = rng.uniform(0.1, 0.9, 20_000)
        y = rng.random(p.size) < p
        def measure():
            return fg.hosmer_lemeshow(y, p).statistic, fg.fit(y, p).loglik
        expected, caught = measure(), 0
        for delay in rng.uniform(1e-4, 3e-3, 300):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(1000):
                    measure()
            except KeyboardInterrupt:
                caught += 1
        print(caught > 270, measure() == expected)  # Python ignores one that lands in a finaliser
    """
    assert output(start(code)) == "True True"
