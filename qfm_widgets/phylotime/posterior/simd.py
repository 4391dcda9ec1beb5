"""Sixteen float32 values as one value inside a kernel, with +, -, * and / and the functions below.

Numba leaves loops as short as a barcode unvectorised. LLVM lowers these vectors to whatever the processor has.
After editing this file, delete the cached kernels that use it: the cache does not notice.
It rests on numba's extension API and on llvmlite; tests/phylotime/test_simd.py fails if those change.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Any], Any] = extending.intrinsic  # its own annotations count the typing context as an argument

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_LOG2_SERIES = (
    0.04525448,
    -0.19348613,
    0.41522276,
    -0.70885857,
    1.44187930,
)  # log2(1 + x) / x on [0, 1], by least squares


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, order))


def _on_vectors(build: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that hands `build` its arguments as vectors, a number being repeated in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if kind != _LANES:
                number = context.cast(builder, value, kind, types.float32)
                value = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
                value = _shuffled(builder, value, [0] * WIDTH)
            vectors.append(value)
        return build(builder, *vectors)

    return generate


def _define(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    generate = _on_vectors(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [*(context.cast(builder, value, kind, types.intp) for value, kind in parts), cgutils.intp_t(0)]
    item = cgutils.get_item_pointer(context, builder, array_type, array, index, boundscheck=context.enable_boundscheck)
    return builder.bitcast(item, _FLOATS.as_pointer())


def _holds_lanes(array: Any, index: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C" and array.ndim == len(index) + 1)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`, where `index` is a tuple and the array's last axis has `WIDTH` entries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return (_LANES(array, index), generate) if _holds_lanes(array, index) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, _LANES), generate) if _holds_lanes(array, index) else None


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _LANES(number), _on_vectors(lambda builder, vector: vector)


@intrinsic
def if_equal(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `a == b`, else `otherwise`."""
    generate = _on_vectors(lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered("==", a, b), x, y))
    return _LANES(a, b, then, otherwise), generate


@intrinsic
def at_least(_: Any, a: Any, floor: Any) -> Any:
    return _LANES(a, floor), _on_vectors(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def at_most(_: Any, a: Any, cap: Any) -> Any:
    return _LANES(a, cap), _on_vectors(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def positive_bits(_: Any, vector: Any) -> Any:
    """An integer whose bit k says whether lane k is above zero."""

    def build(builder: Any, vector: Any) -> Any:
        signs = builder.fcmp_ordered(">", vector, ir.Constant(_FLOATS, None))
        return builder.zext(builder.bitcast(signs, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(vector), _on_vectors(build)


def _each(number: float) -> Any:
    return ir.Constant(_INTEGERS if isinstance(number, int) else _FLOATS, [number] * WIDTH)


@intrinsic
def log2(_: Any, vector: Any) -> Any:
    """The binary logarithm of each positive lane, within 2e-5."""

    def build(builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(vector, _INTEGERS)
        exponent = builder.sub(builder.lshr(bits, _each(23)), _each(127))
        mantissa = builder.bitcast(builder.or_(builder.and_(bits, _each(0x007FFFFF)), _each(0x3F800000)), _FLOATS)
        rest, series = builder.fsub(mantissa, _each(1.0)), _each(_LOG2_SERIES[0])
        for term in (*_LOG2_SERIES[1:], None):
            added = builder.sitofp(exponent, _FLOATS) if term is None else _each(term)
            series = builder.fadd(builder.fmul(series, rest, flags=["contract"]), added, flags=["contract"])
        return series

    return _LANES(vector), _on_vectors(build)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        for step in (8, 4, 2, 1):
            vector = builder.fadd(vector, _shuffled(builder, vector, [lane ^ step for lane in range(WIDTH)]))
        return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())

    return types.float64(vector), _on_vectors(build)
