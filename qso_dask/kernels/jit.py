"""How loops are compiled, and the primitives that let them vectorise. Only this knows numba.

A recursion over epochs is serial, but parameter samples are independent. So the kernels take a
block of `LANES` samples at a time, with epochs as the outer loop and lanes as the inner ones.
"""

from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

LANES = 64
SOURCE_HASH = blake2b(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))),
    digest_size=6,
).hexdigest()


def _target() -> str:
    """A hash of the compiler, and of the CPU that it compiles for."""
    facts = [numba.__version__, binding.get_process_triple(), binding.get_host_cpu_name()]
    facts += [getattr(numba.config, name) for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    with suppress(RuntimeError):
        facts.append(binding.get_host_cpu_features().flatten())
    return blake2b(repr(facts).encode(), digest_size=6).hexdigest()


TARGET = _target()

Floats = NDArray[np.float64]
Lanes = Any
"""A pointer to rows of `LANES` float64 values."""

# Numba's own annotations miss some options, and the hidden first argument of an intrinsic.
njit: Any = numba.njit
intrinsic: Any = extending.intrinsic

# Fused multiply-adds are the only liberty: NaN, infinity and the order of sums are kept.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
inline = njit(forceinline=True, no_cpython_wrapper=True, fastmath={"contract"}, **_OPTIONS)
"""Decorates a function that only kernels call."""
reduction = njit(no_cpython_wrapper=True, fastmath={"contract", "reassoc"}, **_OPTIONS)
"""As `inline`, for a sum that may be taken in vector order."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorates a function that Python calls.

    Numba's cache watches only the function's own file, but a kernel inlines code from the others.
    And it numbers a function's files without a lock, so that unlike nodes which compile at once can
    be left with each other's machine code. So the name under which a kernel is cached carries a
    hash of all the files and one of the CPU; and a kernel must be called with one signature only.
    """
    function.__qualname__ += f"_{SOURCE_HASH}_{TARGET}"
    compiled = njit(nogil=True, fastmath={"contract"}, **_OPTIONS)(function)
    with suppress(RuntimeError):  # with no folder to write to, each process compiles
        compiled.enable_caching()
    return cast(Function, compiled)


def awaits_caching(compiled: Any) -> bool:
    """Whether a kernel has a cache on disk, and is not in it yet."""
    folder = compiled.stats.cache_path
    return bool(folder) and not any(Path(folder).glob(f"*.{compiled.__qualname__}-*.nbc"))


@intrinsic(prefer_literal=True)
def scratch(_: Any, rows: Any) -> Any:
    """Uninitialised stack memory, which the compiler knows to overlap no array."""
    if not isinstance(rows, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = cgutils.alloca_once(
            builder, ir.ArrayType(ir.DoubleType(), rows.literal_value * LANES)
        )
        block.align = 64
        return builder.bitcast(block, ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(rows), generate


@intrinsic
def row(_: Any, block: Any, index: Any) -> Any:
    """Row `index` of a block of scratch memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        offset = builder.mul(arguments[1], arguments[1].type(LANES))
        return builder.gep(arguments[0], [offset], inbounds=True)

    return block(block, types.intp), generate


@intrinsic
def at(_: Any, array: Any, offset: Any) -> Any:
    """A pointer `offset` items into a contiguous array; see `keep_alive`."""
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]], inbounds=True)

    return types.CPointer(array.dtype)(array, types.intp), generate


@intrinsic
def keep_alive(_: Any, arrays: Any) -> Any:
    """Numba frees a local array after its last mention, pointers or not. This is such a mention."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_dummy_value()

    return types.none(arrays), generate


@inline
def fill(target: Lanes, value: float, count: int) -> None:
    for j in range(count):
        target[j] = value


@inline
def copy(target: Lanes, source: Lanes, count: int) -> None:
    for j in range(count):
        target[j] = source[j]


@intrinsic
def reinterpret(_: Any, value: Any) -> Any:
    """The bits of a float64 as an int64, or the reverse."""
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Horner's rule, unrolled, in two interleaved chains; the highest power comes first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, terms = arguments
        square = builder.fmul(x, x)
        chains = [builder.extract_value(terms, k) for k in range(2)]
        for k in range(2, len(coefficients)):
            product = builder.fmul(chains[0], square, flags=["contract"])
            term = builder.extract_value(terms, k)
            chains = [chains[1], builder.fadd(product, term, flags=["contract"])]
        odd = builder.fmul(chains[0], x, flags=["contract"])
        return builder.fadd(odd, chains[1], flags=["contract"])

    return types.float64(types.float64, coefficients), generate


@intrinsic
def prefetch(_: Any, source: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
        builder.call(function, [address, word(0), word(3), word(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(source, types.intp), generate


@intrinsic(prefer_literal=True)
def singles(_: Any, width: Any) -> Any:
    """A zeroed vector of float32 on the stack."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = cgutils.alloca_once(builder, ir.VectorType(ir.FloatType(), width.literal_value))
        builder.store(vector.type.pointee(None), vector)
        return builder.bitcast(vector, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(width), generate


@intrinsic(prefer_literal=True)
def add_vector(_: Any, total: Any, weight: Any, source: Any, offset: Any, width: Any) -> Any:
    """total[:width] += weight * source[offset:][:width], as single vector instructions."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = width.literal_value
        vector, index = ir.VectorType(ir.FloatType(), lanes), ir.IntType(32)
        target = builder.bitcast(arguments[0], vector.as_pointer())
        origin = builder.bitcast(builder.gep(arguments[2], [arguments[3]]), vector.as_pointer())
        scale = builder.insert_element(vector(None), arguments[1], index(0))
        scale = builder.shuffle_vector(scale, scale, ir.VectorType(index, lanes)(None))
        term = builder.fmul(scale, builder.load(origin, align=4), flags=["contract"])
        builder.store(builder.fadd(builder.load(target), term, flags=["contract"]), target)
        return context.get_dummy_value()

    return types.none(total, types.float32, source, types.intp, width), generate


@intrinsic
def reverse_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitreverse(arguments[0])

    return types.uint32(types.uint32), generate
