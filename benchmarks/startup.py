"""Time whole new processes, with an empty cache of compiled kernels and then with a warm one.

python benchmarks/startup.py
python benchmarks/startup.py assess    # `fastgof assess` on a small file, beside three imports
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fastgof

SCORES = """
import numpy as np, fastgof as fg
rng = np.random.default_rng(0)
p = rng.uniform(0.1, 0.9, {rows})
y = rng.random(p.size) < p
"""
BOTH = "fg.hosmer_lemeshow(y, p), fg.auc(y, p)"
COMMANDS = {
    "`fastgof --help`": ["-m", "fastgof", "--help"],
    "Hosmer-Lemeshow and AUC, 1,000 rows": ["-c", SCORES.format(rows=1000) + BOTH],
    "Hosmer-Lemeshow and AUC, 10 million rows": ["-c", SCORES.format(rows=10**7) + BOTH],
    "Hosmer-Lemeshow and AUC, sparse groups": ["-c", SCORES.format(rows=60) + BOTH],
    "`fastgof demo`": ["-m", "fastgof", "demo"],
    "`fastgof demo --report`": ["-m", "fastgof", "demo", "--report", "{folder}/demo.html"],
    "`simulate`, 1,000 replicates": [
        "-c",
        "import fastgof; fastgof.simulate('null', n=500, replications=1000)",
    ],
}
IMPORTS = ["-c", "import numba, pandas, duckdb"]
ASSESS = {
    "scores": ["--outcome", "y", "--score", "p"],
    "a plain formula": ["--formula", "y ~ p + x"],
    "a formula with an interaction": ["--formula", "y ~ p * x"],
}


def seconds(arguments, folder, environment=None):
    command = [sys.executable, *(argument.replace("{folder}", folder) for argument in arguments)]
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def first_and_later():
    print("| New process | First use, s | After that, s |\n|---|--:|--:|")
    for name, arguments in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            cold, *warm = (seconds(arguments, folder, environment) for _ in range(3))
        print(f"| {name} | {cold:.1f} | {min(warm):.2f} |", flush=True)


def beside_imports(rounds=8):
    """Mean times, after one round to compile. The commands take turns, as machines drift."""
    p, x, u = np.random.default_rng(0).uniform(0.1, 0.9, (3, 500))
    commands = [["-m", "fastgof", "assess", "{folder}/small.csv", *own] for own in ASSESS.values()]
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(
            f"{folder}/small.csv", np.c_[u < p, p, x], "%g", ",", header="y,p,x", comments=""
        )
        times = [[seconds(c, folder) for c in (IMPORTS, *commands)] for _ in range(rounds)]
    imports, *ours = np.mean(times[1:], axis=0)
    print(f"Importing numba, pandas and duckdb: {imports:.2f} s")
    for name, mean in zip(ASSESS, ours, strict=True):
        print(f"`fastgof assess` with {name}: {mean:.2f} s, {mean / imports:.2f} times as long")


if __name__ == "__main__":
    compileall.compile_dir(Path(fastgof.__file__).parent, quiet=1)  # as an install does
    beside_imports() if sys.argv[1:] == ["assess"] else first_and_later()
