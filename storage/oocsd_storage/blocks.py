"""A block is a few named arrays in one byte string."""

import json
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

Arrays = dict[str, np.ndarray]

_ALIGNMENT = 8


@dataclass(frozen=True)
class DataBlock(ABC):
    is_in_memory: ClassVar[bool] = True

    size: int

    @abstractmethod
    def read(self) -> bytes | memoryview: ...

    def load(self) -> Arrays:
        return unpack(self.read())


@dataclass(frozen=True)
class MemoryBlock(DataBlock):
    data: bytes

    @classmethod
    def of(cls, data: bytes) -> "MemoryBlock":
        return cls(len(data), data)

    def read(self) -> bytes:
        return self.data


@dataclass(frozen=True)
class ArraysBlock(DataBlock):
    """Arrays that were never packed."""

    arrays: Arrays

    @classmethod
    def of(cls, arrays: Arrays) -> "ArraysBlock":
        return cls(sum(array.nbytes for array in arrays.values()), arrays)

    def read(self) -> bytes:
        return pack(self.arrays)

    def load(self) -> Arrays:
        return self.arrays


def pack(arrays: Arrays) -> bytes:
    layout = json.dumps([[name, array.dtype.str, array.shape] for name, array in arrays.items()]).encode()
    pieces = [len(layout).to_bytes(_ALIGNMENT, "little"), layout, bytes(-len(layout) % _ALIGNMENT)]
    for array in arrays.values():
        pieces += [array.tobytes(), bytes(-array.nbytes % _ALIGNMENT)]
    return b"".join(pieces)


def unpack(data: bytes | memoryview) -> Arrays:
    """Read-only views into `data`."""
    offset = _ALIGNMENT + int.from_bytes(data[:_ALIGNMENT], "little")
    arrays = {}
    for name, dtype, shape in json.loads(bytes(data[_ALIGNMENT:offset])):
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays
