"""Compiling kernels ahead of use, in several processes, since Numba compiles on one thread."""

import multiprocessing
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from graphlib import TopologicalSorter

from fastgof._kernels.jit import KERNELS, Kernel


def compile_all(processes: int) -> int:
    """Fill the cache with every kernel imported so far, callees first. Returns their number."""
    if not all(kernel.is_cached for kernel in KERNELS):
        raise OSError("no folder for compiled kernels is writable; set NUMBA_CACHE_DIR to one")
    order = TopologicalSorter({kernel: kernel.callees() for kernel in KERNELS})
    order.prepare()
    running: dict[Future[None], Kernel] = {}
    with ProcessPoolExecutor(min(processes, 16), multiprocessing.get_context("spawn")) as pool:
        while order.is_active():
            running |= {pool.submit(_compile, kernel): kernel for kernel in order.get_ready()}
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                order.done(running.pop(future))
    return len(KERNELS)


def _compile(kernel: Kernel) -> None:
    kernel.compile()
