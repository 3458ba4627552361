"""Single machine instructions that Numba has no spelling for. Only kernels can call these."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from fastgof._kernels.jit import Floats, Ints, inline

BATCH = 128  # rows that a streaming kernel takes through its short loops at a time
WINDOW = 8  # keys that are compared at once
LINE = 8  # keys or floats in a cache line

_INT = ir.IntType(64)
_FLOAT = ir.DoubleType()
_LANE = ir.IntType(32)

instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@instruction
def bits_of(typing: Any, x: Any) -> Any:
    """The bits of a float, as a signed integer."""
    return types.int64(types.float64), lambda _, code, __, args: code.bitcast(args[0], _INT)


@instruction
def float_of(typing: Any, bits: Any) -> Any:
    """The float that has these bits."""
    return types.float64(types.int64), lambda _, code, __, args: code.bitcast(args[0], _FLOAT)


@instruction
def bit_length(typing: Any, x: Any) -> Any:
    """As `int.bit_length`, reading `x` as unsigned."""

    def emit(context: Any, code: Any, signature: Any, args: Any) -> Any:
        return code.sub(_INT(64), code.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


@instruction
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded the same way in a loop's vector body and in its scalar tail."""

    def emit(context: Any, code: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(_FLOAT, [_FLOAT] * 3)
        return code.call(code.module.declare_intrinsic("llvm.fmuladd", [_FLOAT], shape), args)

    return types.float64(types.float64, types.float64, types.float64), emit


@instruction
def add_pair(typing: Any, array: Any, at: Any, first: Any, second: Any) -> Any:
    """Add two floats to two neighbours in an array's memory, with one load and one store."""

    def emit(context: Any, code: Any, signature: Any, args: Any) -> None:
        address = _address(context, code, signature, args, ir.VectorType(_FLOAT, 2))
        total = code.fadd(code.load(address, align=8), _vector(code, args[2:]))
        code.store(total, address, align=8)

    return types.none(array, types.int64, types.float64, types.float64), emit


@instruction
def rank_in_window(typing: Any, keys: Any, at: Any, key: Any) -> Any:
    """Among keys[at : at + WINDOW], the number below `key` plus the number not above it."""

    def emit(context: Any, code: Any, signature: Any, args: Any) -> Any:
        address = _address(context, code, signature, args, ir.VectorType(_INT, WINDOW))
        window, copies = code.load(address, align=8), _vector(code, [args[2]] * WINDOW)
        masks = (code.icmp_signed(order, window, copies) for order in ("<", "<="))
        lanes = ir.VectorType(_LANE, 2 * WINDOW)([*range(2 * WINDOW)])
        both = code.bitcast(code.shuffle_vector(*masks, lanes), ir.IntType(2 * WINDOW))
        return code.ctpop(code.zext(both, _INT))

    return types.int64(keys, types.int64, types.int64), emit


@instruction
def transpose_four(typing: Any, table: Any, at: Any, out: Any, to: Any) -> Any:
    """Copy a square of four by four floats, turned over. Positions count through the memory."""

    def emit(context: Any, code: Any, signature: Any, args: Any) -> None:
        def lines(first: int) -> list[Any]:
            kind, (array, start) = signature.args[first], args[first : first + 2]
            matrix = context.make_array(kind)(context, code, array)
            width = code.extract_value(matrix.shape, 1)
            starts = (code.add(start, code.mul(width, _INT(line))) for line in range(4))
            pointer = ir.VectorType(_FLOAT, 4).as_pointer()
            return [code.bitcast(code.gep(matrix.data, [at]), pointer) for at in starts]

        four = [code.load(line, align=8) for line in lines(0)]
        for _ in range(2):  # two perfect shuffles
            halves = (ir.VectorType(_LANE, 4)(lanes) for lanes in ([0, 4, 1, 5], [2, 6, 3, 7]) * 2)
            four = [code.shuffle_vector(*four[i // 2 :: 2], half) for i, half in enumerate(halves)]
        for values, line in zip(four, lines(2), strict=True):
            code.store(values, line, align=8)

    return types.none(table, types.int64, out, types.int64), emit


@instruction
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start loading an entry's cache line. It is harmless past the end of the array."""

    def emit(context: Any, code: Any, signature: Any, args: Any) -> None:
        address = _address(context, code, signature, args, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, _LANE, _LANE, _LANE])
        function = get_or_insert_function(code.module, shape, "llvm.prefetch.p0")
        code.call(function, [address, _LANE(0), _LANE(3), _LANE(1)])  # to read, and keep; data

    return types.none(array, types.int64), emit


@inline
def read_ahead(values: Floats | Ints, start: int) -> None:
    """Fetch a later batch while this one is worked on, when memory would otherwise stand idle."""
    for line in range(0, BATCH, LINE):
        prefetch(values, start + 4 * BATCH + line)


def _address(context: Any, code: Any, signature: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, code, args[0]).data
    return code.bitcast(code.gep(data, [args[1]]), vector.as_pointer())


def _vector(code: Any, values: Any) -> Any:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = code.insert_element(vector, value, _LANE(lane))
    return vector
