"""LLVM for loads and stores: plain, masked, gathered and scattered. A bool is one byte in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from lanewise.codegen.llvm import avx2
from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.operations import splat
from lanewise.codegen.llvm.syntax import constant, element_type, suffix, value_type, vector_of
from lanewise.cpu.machine import Machine
from lanewise.ir import I32, U8, Const, Type

STREAMING = "!nontemporal !{i32 1}"


def in_memory(type_: Type) -> Type:
    return U8.widened(type_.lanes) if type_.is_bool else type_


@dataclass(frozen=True)
class Place:
    """Consecutive elements from `pointer`, or one at each of `offsets` from it; only the lanes of `mask`.

    `leading` is their number, an i32, if they are known to be the first.
    """

    pointer: str
    type: Type
    offsets: str | None
    mask: str | None
    leading: str | None = None


def load(body: Body, place: Place, machine: Machine) -> str:
    stored = in_memory(place.type)
    spelled = value_type(stored)
    if place.offsets is None and place.mask is None:
        value = body.value(f"load {spelled}, ptr {place.pointer}, align {stored.itemsize}")
    elif _is_native(place, machine):
        value = _masked_load(body, place, machine)
    elif _goes_in_words(place, machine):
        value = _load_in_words(body, place, machine)
    else:
        value = _lane_by_lane(body, place, None)
    return body.value(f"icmp ne {spelled} {value}, zeroinitializer") if place.type.is_bool else value


def store(body: Body, place: Place, value: str, streaming: bool, machine: Machine) -> None:
    stored = in_memory(place.type)
    spelled = value_type(stored)
    if place.type.is_bool:
        value = body.value(f"zext {value_type(place.type)} {value} to {spelled}")
    if streaming:
        alignment = min(stored.itemsize * stored.lanes, 64)
        body.do(f"store {spelled} {value}, ptr {place.pointer}, align {alignment}, {STREAMING}")
    elif place.offsets is None and place.mask is None:
        body.do(f"store {spelled} {value}, ptr {place.pointer}, align {stored.itemsize}")
    elif _is_native(place, machine):
        name, target = _masked(body, place, "scatter" if place.offsets else "store")
        body.call("void", name, (spelled, value), target, _mask(place))
    elif _goes_in_words(place, machine):
        _store_in_words(body, place, value)
    else:
        _lane_by_lane(body, place, value)


def prefetch(body: Body, pointer: str) -> None:
    """For reading, into the nearest data cache."""
    body.call("void", "llvm.prefetch.p0", ("ptr", pointer), ("i32", "0"), ("i32", "3"), ("i32", "1"))


def _is_native(place: Place, machine: Machine) -> bool:
    """LLVM expands other masked accesses into a branch a lane, which is slow to compile and to predict."""
    stored = in_memory(place.type)
    if place.offsets:
        return place.mask is None or (machine.vector_bytes == 64 and stored.itemsize >= 4)
    return machine.can_mask(stored)


def _mask(place: Place) -> tuple[str, str]:
    return vector_of("i1", place.type.lanes), place.mask or "splat (i1 true)"


def _masked(body: Body, place: Place, action: str) -> tuple[str, tuple[str, str]]:
    """The intrinsic's name, and its address argument."""
    stored, lanes = in_memory(place.type), place.type.lanes
    if place.offsets is None:
        return f"llvm.masked.{action}.{suffix(stored)}.p0", ("ptr", place.pointer)
    pointers = body.value(f"getelementptr {element_type(stored)}, ptr {place.pointer}, <{lanes} x i64> {place.offsets}")
    return f"llvm.masked.{action}.{suffix(stored)}.v{lanes}p0", (f"<{lanes} x ptr>", pointers)


def _masked_load(body: Body, place: Place, machine: Machine) -> str:
    if place.offsets is None and place.mask and avx2.is_needed(machine):
        return avx2.masked_load(body, place.pointer, place.type, place.mask)
    spelled = value_type(in_memory(place.type))
    name, target = _masked(body, place, "gather" if place.offsets else "load")
    return body.call(spelled, name, target, _mask(place), (spelled, "zeroinitializer"))


def _goes_in_words(place: Place, machine: Machine) -> bool:
    """Leading lanes of a narrow type go as masked 32-bit words, and the few that may fill no word one by one."""
    is_leading = place.leading is not None and place.offsets is None
    return is_leading and machine.can_mask(I32) and in_memory(place.type).itemsize * place.type.lanes >= 8


def _load_in_words(body: Body, place: Place, machine: Machine) -> str:
    stored, words = in_memory(place.type), _whole_words(body, place)
    spelled, element, wide = value_type(stored), element_type(stored), value_type(words.type)
    value = body.value(f"bitcast {wide} {_masked_load(body, words, machine)} to {spelled}")
    for lane, pointer in _last_lanes(body, place):
        loaded = splat(body, body.value(f"load {element}, ptr {pointer}, align 1"), stored)
        is_there = _compared(body, "eq", body.value(f"trunc i32 {lane} to {element}"), stored)
        value = body.value(f"select <{stored.lanes} x i1> {is_there}, {spelled} {loaded}, {spelled} {value}")
    return value


def _store_in_words(body: Body, place: Place, value: str) -> None:
    stored, words = in_memory(place.type), _whole_words(body, place)
    spelled, wide = value_type(stored), value_type(words.type)
    name, target = _masked(body, words, "store")
    body.call("void", name, (wide, body.value(f"bitcast {spelled} {value} to {wide}")), target, _mask(words))
    for lane, pointer in _last_lanes(body, place):
        element = body.value(f"extractelement {spelled} {value}, i32 {lane}")
        body.do(f"store {element_type(stored)} {element}, ptr {pointer}, align 1")


def _whole_words(body: Body, place: Place) -> Place:
    each = I32.itemsize // in_memory(place.type).itemsize
    words = I32.widened(place.type.lanes // each)
    count = body.value(f"lshr i32 {place.leading}, {each.bit_length() - 1}")
    return Place(place.pointer, words, None, _compared(body, "slt", count, words))


def _last_lanes(body: Body, place: Place) -> Iterator[tuple[str, str]]:
    """The number and the address of each."""
    stored = in_memory(place.type)
    for back in range(1, I32.itemsize // stored.itemsize):
        lane = body.value(f"sub i32 {place.leading}, {back}")
        lane = lane if back == 1 else body.call("i32", "llvm.smax.i32", ("i32", lane), ("i32", "0"))
        yield lane, body.value(f"getelementptr {element_type(stored)}, ptr {place.pointer}, i32 {lane}")


def _compared(body: Body, test: str, value: str, type_: Type) -> str:
    """The mask of the lanes whose numbers pass a test against a value."""
    numbers = constant(Const(tuple(range(type_.lanes)), type_))
    return body.value(f"icmp {test} {value_type(type_)} {numbers}, {splat(body, value, type_)}")


def _lane_by_lane(body: Body, place: Place, value: str | None) -> str:
    """Loads, or stores `value`, in a loop over the set bits of the mask. Whole contiguous vectors skip the loop."""
    stored, lanes = in_memory(place.type), place.type.lanes
    spelled, element, bits = value_type(stored), element_type(stored), f"i{lanes}"
    staging = body.alloca(spelled, 64)
    body.do(f"store {spelled} {value or 'zeroinitializer'}, ptr {staging}")
    if place.offsets:
        table = body.alloca(f"<{lanes} x i64>", 64)
        body.do(f"store <{lanes} x i64> {place.offsets}, ptr {table}")
    active = body.value(f"bitcast <{lanes} x i1> {body.value(f'freeze <{lanes} x i1> {place.mask}')} to {bits}")
    whole, head, step, done = (body.name(hint) for hint in ("whole", "lanes", "lane", "done"))
    if place.offsets is None:
        body.do(f"br i1 {body.value(f'icmp eq {bits} {active}, -1')}, label %{whole}, label %{head}")
        before = body.label
        body.start(whole)
        source, target = (staging, place.pointer) if value else (place.pointer, staging)
        body.do(f"store {spelled} {body.value(f'load {spelled}, ptr {source}, align 1')}, ptr {target}, align 1")
        body.do(f"br label %{done}")
    else:
        before = body.label
        body.do(f"br label %{head}")
    body.start(head)
    left = body.value(f"phi {bits} [{active}, %{before}], [%{step}.left, %{step}]")
    body.do(f"br i1 {body.value(f'icmp eq {bits} {left}, 0')}, label %{done}, label %{step}")
    body.start(step)
    lane = body.call(bits, f"llvm.cttz.{bits}", (bits, left), ("i1", "true"))
    offset = lane = lane if lanes == 64 else body.value(f"zext {bits} {lane} to i64")
    if place.offsets:
        offset = body.value(f"load i64, ptr {body.value(f'getelementptr i64, ptr {table}, i64 {lane}')}")
    in_buffer = body.value(f"getelementptr {element}, ptr {place.pointer}, i64 {offset}")
    staged = body.value(f"getelementptr {element}, ptr {staging}, i64 {lane}")
    source, target = (staged, in_buffer) if value else (in_buffer, staged)
    body.do(f"store {element} {body.value(f'load {element}, ptr {source}, align 1')}, ptr {target}, align 1")
    body.do(f"%{step}.left = and {bits} {left}, {body.value(f'add {bits} {left}, -1')}")
    body.do(f"br label %{head}")
    body.start(done)
    return "" if value else body.value(f"load {spelled}, ptr {staging}")
