"""A SIMD value for Numba, whose own `exp` is scalar and whose vectoriser skips reductions.

A `Lanes` value is a few vector registers of floats. It takes `+ - * /` and `<` with numbers and
other lanes, and the functions below. LLVM lowers it for whichever processor is present.
Everything here works only inside compiled code, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import intrinsic


def _lane_bytes() -> int:
    """Six values must fit in the registers with room to spare: that sets the width."""
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 256 if "+avx512f" in features else 64


LANE_BYTES = _lane_bytes()
SQUARE = 8  # the side of the square that `transpose` moves
TAG_BITS = 11  # `tag` can label this many bits of positions


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = ir.IntType(1)
        if lanes.dtype != types.boolean:
            element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _lanes_of(array: Any) -> Lanes:
    return Lanes(array.dtype, LANE_BYTES * 8 // array.dtype.bitwidth)


def _indices(values: Any) -> ir.Constant:
    values = list(values)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), values)


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _indices([0] * count))


def _binary(instruction: str, swapped: bool = False) -> Callable[["Vector", Any], "Vector"]:
    def method(self: "Vector", other: Any) -> "Vector":
        operands = (self.value, self.like(other))
        flags = ("contract",) if instruction.startswith("f") else ()
        emit = getattr(self.builder, instruction)
        options = {"flags": flags} if flags else {}
        return self.wrap(emit(*(operands[::-1] if swapped else operands), **options))

    return method


class Vector:
    """An LLVM vector under construction: its operators emit instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def single(self) -> bool:
        return self.value.type.element in (ir.FloatType(), ir.IntType(32))

    def wrap(self, value: Any) -> "Vector":
        return Vector(self.builder, value)

    def like(self, other: Any) -> Any:
        if isinstance(other, Vector):
            return other.value
        return ir.Constant(self.value.type, [other] * self.value.type.count)

    __add__, __radd__ = _binary("fadd"), _binary("fadd", swapped=True)
    __sub__, __rsub__ = _binary("fsub"), _binary("fsub", swapped=True)
    __mul__, __rmul__ = _binary("fmul"), _binary("fmul", swapped=True)
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", swapped=True)
    __and__, __or__ = _binary("and_"), _binary("or_")
    __lshift__, __rshift__ = _binary("shl"), _binary("lshr")

    def __lt__(self, other: Any) -> "Vector":
        return self.wrap(self.builder.fcmp_ordered("<", self.value, self.like(other)))

    def __gt__(self, other: Any) -> "Vector":
        return self.wrap(self.builder.fcmp_ordered(">", self.value, self.like(other)))

    def choose(self, yes: Any, no: Any) -> "Vector":
        """`np.where(self, yes, no)`."""
        model = yes if isinstance(yes, Vector) else no
        return self.wrap(self.builder.select(self.value, model.like(yes), model.like(no)))

    def bits(self) -> "Vector":
        return self._viewed(ir.IntType(32 if self.single else 64))

    def floats(self) -> "Vector":
        return self._viewed(ir.FloatType() if self.single else ir.DoubleType())

    def _viewed(self, element: Any) -> "Vector":
        kind = ir.VectorType(element, self.value.type.count)
        return self.wrap(self.builder.bitcast(self.value, kind))

    def call(self, name: str) -> "Vector":
        """Apply one of LLVM's own lane-wise functions."""
        kind = self.value.type
        symbol = f"llvm.{name}.v{kind.count}f{32 if self.single else 64}"
        signature = ir.FunctionType(kind, [kind])
        function = cgutils.get_or_insert_function(self.builder.module, signature, symbol)
        return self.wrap(self.builder.call(function, [self.value]))


def _register(name: Any, emit: Callable[..., Vector], patterns: list[tuple[Any, ...]]) -> None:
    def result_type(*operands: Any) -> Lanes | None:
        lanes = [operand for operand in operands if isinstance(operand, Lanes)]
        if lanes and name is operator.lt:
            return Lanes(types.boolean, lanes[0].count)
        return lanes[-1] if lanes else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [kind for kind in signature.args if isinstance(kind, Lanes)][-1]
        vectors = []
        for kind, value in zip(signature.args, values, strict=True):
            if not isinstance(kind, Lanes):
                number = context.cast(builder, value, kind, lanes.dtype)
                value = _broadcast(builder, number, lanes.count)
            vectors.append(Vector(builder, value))
        return emit(*vectors).value

    typers: dict[int, Any] = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        3: lambda a, b, c: result_type(a, b, c),
    }
    type_callable(name)(lambda context: typers[len(patterns[0])])
    for pattern in patterns:
        lower_builtin(name, *pattern)(lower)


def lanewise(function: Callable[..., Vector]) -> Any:
    """Let compiled code call a function of `Vector`s on lanes; numbers are broadcast."""
    _register(function, function, [(types.Any,) * function.__code__.co_argcount])
    return function


for _operator in (operator.add, operator.sub, operator.mul, operator.truediv, operator.lt):
    _register(_operator, _operator, [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)])


@lanewise
def where(mask: Vector, yes: Vector, no: Vector) -> Vector:
    return mask.choose(yes, no)


@lanewise
def maximum(a: Vector, b: Vector) -> Vector:
    """The larger value, or `b` where either is NaN."""
    return (a > b).choose(a, b)


@lanewise
def absolute(x: Vector) -> Vector:
    return x.call("fabs")


@lanewise
def sqrt(x: Vector) -> Vector:
    return x.call("sqrt")


@intrinsic
def tag(typing: Any, lanes: Any, first: Any) -> Any:
    """Overwrite the low bits of finite values with first, first + 1, ...

    A plain maximum then finds the arg-max too, to about four digits in float32.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = Vector(builder, values[0]).bits()
        integer = types.int32 if bits.single else types.int64
        start = _broadcast(builder, context.cast(builder, values[1], first, integer), lanes.count)
        positions = bits.wrap(start) | bits.wrap(ir.Constant(start.type, list(range(lanes.count))))
        return (bits & -(1 << TAG_BITS) | positions).floats().value

    return lanes(lanes, first), emit


def _fold(vector: Vector, combine: Callable[[Vector, Vector], Vector]) -> Vector:
    while (count := vector.value.type.count) > 1:
        halves = (_indices(range(start, start + count // 2)) for start in (0, count // 2))
        value, shuffle = vector.value, vector.builder.shuffle_vector
        vector = combine(*(vector.wrap(shuffle(value, value, half)) for half in halves))
    return vector


@intrinsic
def best_tag(typing: Any, lanes: Any) -> Any:
    """The position that `tag` wrote into the largest value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = _fold(Vector(builder, values[0]), maximum).bits() & (1 << TAG_BITS) - 1
        position = builder.extract_element(bits.value, ir.IntType(32)(0))
        return builder.zext(position, ir.IntType(64))

    return types.int64(lanes), emit


def _reduction(combine: Callable[[Vector, Vector], Vector]) -> Any:
    def define(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded = _fold(Vector(builder, values[0]), combine)
            return builder.extract_element(folded.value, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return intrinsic(define)


total = _reduction(operator.add)
highest = _reduction(maximum)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    """A pointer to `count` elements of a contiguous array, from a flat offset."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), count)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def lane_count(typing: Any, array: Any) -> Any:
    """How many of the array's elements make one value; a constant once compiled."""
    count = _lanes_of(array).count
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, count)


@intrinsic
def filled(typing: Any, array: Any, number: Any) -> Any:
    """Lanes of the array's dtype that all hold `number`."""
    lanes = _lanes_of(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(
            builder, context.cast(builder, values[1], number, lanes.dtype), lanes.count
        )

    return lanes(array, number), emit


@intrinsic
def element(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.int64), emit


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    lanes = _lanes_of(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _address(context, builder, array, values[0], values[1], lanes.count), align=4
        )

    return lanes(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], lanes.count)
        builder.store(values[2], address, align=4)

    return types.void(array, types.int64, _lanes_of(array)), emit


@intrinsic
def accumulate(typing: Any, sums: Any, offset: Any, lanes: Any) -> Any:
    """Add lanes of either precision to a float64 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, sums, values[0], values[1], lanes.count)
        before = Vector(builder, builder.load(address, align=8))
        after = before + before.wrap(builder.fpext(values[2], before.value.type))
        builder.store(after.value, address, align=8)

    return types.void(sums, types.int64, lanes), emit


@intrinsic
def transpose(typing: Any, panel: Any, corner: Any, source: Any, starts: Any, shift: Any) -> Any:
    """Copy a square of `source`, whose rows begin at `starts[:SQUARE] + shift`, transposed.

    Its columns land in `panel` from offset `corner`, one whole `Lanes` apart.
    """
    stride = _lanes_of(panel).count

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        offsets = context.make_array(starts)(context, builder, values[3]).data
        pieces = []
        for row in range(SQUARE):
            start = builder.add(builder.load(cgutils.gep(builder, offsets, row)), values[4])
            address = _address(context, builder, source, values[2], start, SQUARE)
            pieces.append(builder.load(address, align=4))
        half = SQUARE // 2
        for _ in range(half.bit_length()):  # interleaving log2(SQUARE) times transposes
            pieces = [
                builder.shuffle_vector(
                    a, b, _indices(i + side for i in range(low, low + half) for side in (0, SQUARE))
                )
                for a, b in zip(pieces[:half], pieces[half:], strict=True)
                for low in (0, half)
            ]
        for column, piece in enumerate(pieces):
            offset = builder.add(values[1], values[1].type(column * stride))
            address = _address(context, builder, panel, values[0], offset, SQUARE)
            builder.store(piece, address, align=4)

    return types.void(panel, types.int64, source, starts, types.int64), emit
