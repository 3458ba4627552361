"""How loops get compiled: `@kernel` for whole loops, `@inline` for the steps inside them.

A kernel has one signature, read from its annotations, and other kernels call it by its address,
so it compiles once whatever calls it. An inline step is copied into each kernel that uses it.
Arrays are C-contiguous. `Floats` and its kin may be read-only; `Out...` arrays are written to.
"""

import copy
import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints, overload

import numpy as np
from llvmlite.binding import add_symbol, get_host_cpu_features, parse_assembly
from numba import config, njit, types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numpy.typing import NDArray

if config.DISABLE_JIT:
    raise ImportError("fastgof's kernels cannot run as plain Python; unset NUMBA_DISABLE_JIT")

F = TypeVar("F", bound=Callable[..., Any])

Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
Ints = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
Floats = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
IntMatrix = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C", readonly=True)]
Matrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
Cube = Annotated[NDArray[np.float64], types.Array(types.float64, 3, "C", readonly=True)]
OutBytes = Annotated[NDArray[np.uint8], types.uint8[::1]]
Indexes = Annotated[NDArray[np.uint32], types.Array(types.uint32, 1, "C", readonly=True)]
OutIndexes = Annotated[NDArray[np.uint32], types.uint32[::1]]
OutInts = Annotated[NDArray[np.int64], types.int64[::1]]
OutIntMatrix = Annotated[NDArray[np.int64], types.int64[:, ::1]]
OutFloats = Annotated[NDArray[np.float64], types.float64[::1]]
OutMatrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
OutCube = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, np.uint64: types.uint64}
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_ALLOCATORS = {"empty", "zeros", "ones", "full", "copy"}

KERNELS: list["Kernel"] = []  # of the modules imported so far


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first set up its whole compiler, which takes a fifth of a short process."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Callers link by address, so Numba's copy for linking, slow to load, needs only names."""
        names = data.fndesc.mangled_name, data.fndesc.llvm_cpython_wrapper_name
        stubs = "".join(f'@"{name}" = global i8 0\n' for name in names)
        data.library._shared_module = parse_assembly(stubs)
        super().save_overload(sig, data)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Compiles on first use, for the annotated types; other arguments convert or are refused."""

    def compile(self, sig: object = None) -> Any:
        with global_compiler_lock:  # another thread may have been here first
            if not self.overloads:
                for callee in self.callees():
                    callee.compile()
                for step in _steps(self):
                    step.targetoptions["_nrt"] = _counts_references(step)
                hints = get_type_hints(self.py_func, include_extras=True)
                names = inspect.signature(self.py_func).parameters
                super().compile(tuple(_numba_type(hints[name]) for name in names))
                self._link_by_address()
                self._can_compile = False
                if self._cache_misses and (folder := self._cache.cache_path):
                    _remove_stale(Path(folder), Path(inspect.getfile(self.py_func)).parent)
        return next(iter(self.overloads.values())).entry_point

    @property
    def is_cached(self) -> bool:
        return bool(self._cache.cache_path)

    def callees(self) -> list["Kernel"]:
        """The kernels that this one calls, itself or from its inline steps."""
        return [used for step in _steps(self) for used in _used(step) if isinstance(used, Kernel)]

    def _link_by_address(self) -> None:
        """Numba would optimise a copy in each caller, which takes long and can move a last bit."""
        (compiled,) = self.overloads.values()
        declared = copy.copy(compiled.fndesc)
        declared.mangled_name = f"{self.py_func.__module__}.{self.py_func.__qualname__}"
        address = compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name)
        add_symbol(declared.mangled_name, address)
        self.targetctx.remove_user_function(compiled.entry_point)
        self.targetctx.insert_user_function(compiled.entry_point, declared)

    def _compile_for_args(self, *args: object) -> Any:
        self.compile()
        return self  # called again, so that the first call's arguments are checked too

    def __reduce__(self) -> str:
        return str(self.py_func.__name__)  # by name, so that a worker uses its own cache


class _ArrayKernel(Kernel):
    """One that may return an array. The guard takes time, so the others go without it."""

    def __call__(self, *args: object) -> Any:
        try:
            return CPUDispatcher.__call__(self, *args)
        except SystemError as error:
            # Numba runs Python code to hand back an array, and garbles a Ctrl-C that lands there.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None


def _used(dispatcher: Any) -> list[Any]:
    """The kernels and inline steps that it names."""
    named = map(dispatcher.py_func.__globals__.get, dispatcher.py_func.__code__.co_names)
    return [value for value in named if isinstance(value, CPUDispatcher)]


def _steps(dispatcher: Any) -> list[Any]:
    """It, and all that gets inlined into it."""
    inlined = (used for used in _used(dispatcher) if not isinstance(used, Kernel))
    return [dispatcher, *(step for used in inlined for step in _steps(used))]


def _counts_references(dispatcher: Any) -> bool:
    """Code that makes no array can go without, and is then quicker to compile and to call."""
    return bool(_ALLOCATORS.intersection(dispatcher.py_func.__code__.co_names)) or any(
        _may_return_array(other.py_func) for other in [dispatcher, *_used(dispatcher)]
    )


def _may_return_array(function: Any) -> bool:
    returned = function.__annotations__["return"]
    parts = get_args(returned) if get_origin(returned) is tuple else [returned]
    return not set(parts) <= {None, *_SCALARS}


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    return types.BaseTuple.from_types([_numba_type(item) for item in get_args(hint)])


@functools.cache
def _digest(path: Path) -> str:
    """Fingerprint a file together with the kernel files that it imports."""
    source = path.read_bytes()
    imported = re.findall(rb"^from fastgof\._kernels\.(\w+) import", source, re.MULTILINE)
    parts = [_digest(Path(__file__).with_name(f"{name.decode()}.py")) for name in imported]
    return hashlib.sha256(source + "".join(parts).encode()).hexdigest()[:12]


@functools.cache
def _target() -> str:
    target = f"{config.BOUNDSCHECK}{config.CPU_NAME}{get_host_cpu_features().flatten()}"
    return hashlib.sha256(target.encode()).hexdigest()[:4]


@functools.cache
def _remove_stale(cache: Path, sources: Path) -> None:
    """Delete what was compiled from files that have since changed or gone."""
    for file in cache.glob("*.nb[ci]"):
        source = sources / f"{file.name.partition('.')[0]}.py"
        with suppress(OSError):
            if not source.exists() or _digest(source) not in file.name:
                file.unlink()


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, reorder: bool) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, reorder: bool = False) -> Any:
    """Compile a loop that releases the GIL, and cache it on disk.

    `reorder=True` lets sums be regrouped so that they vectorise. It is for reductions only:
    never where equal rows must give equal bits.
    """
    if function is None:
        return functools.partial(kernel, reorder=reorder)
    # Numba checks only a kernel's own file for changes, and names its cache after __qualname__.
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)))}{_target()}"
    fastmath = {"reassoc", "contract", "nsz"} if reorder else False
    options = {**_OPTIONS, "nopython": True, "fastmath": fastmath}
    kind = _ArrayKernel if _may_return_array(function) else Kernel
    KERNELS.append(compiled := kind(function, targetoptions=options))
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = _Cache(function)
    return compiled


def inline(function: F) -> F:
    """Compile a small step into the kernels that use it. Python cannot call it."""
    options = {"forceinline": True, "fastmath": False, "no_cpython_wrapper": True}
    return cast(F, njit(**_OPTIONS, **options)(function))
