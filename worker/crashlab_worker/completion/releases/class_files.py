"""Parses the members and line number tables of a Java class file (JVM Specification, chapter 4)."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

_MAGIC = b"\xca\xfe\xba\xbe"
_UTF8, _LONG, _DOUBLE, _METHOD_REF, _INTERFACE_METHOD_REF = 1, 5, 6, 10, 11
# The size in bytes of each fixed-length constant, without its tag byte, keyed by tag.
_CONSTANT_SIZES = {
    **dict.fromkeys((7, 8, 16, 19, 20), 2),
    15: 3,
    **dict.fromkeys((3, 4, 9, 10, 11, 12, 17, 18), 4),
    **dict.fromkeys((_LONG, _DOUBLE), 8),
}
_ACC_VARARGS = 0x80
_PARAMETER = re.compile(r"\[*(?:L[^;]*;|\w)")
# invokevirtual, invokespecial, invokestatic or invokeinterface, and its constant's index.
_INVOCATION = re.compile(rb"[\xb6-\xb9](?=(..))", re.DOTALL)


@dataclass(frozen=True)
class ClassMember:
    """A field or a method."""

    descriptor: str
    is_varargs: bool
    # The offset of the member's Code attribute contents in the class file, or None if the member has no code.
    code_offset: int | None

    @property
    def result_class(self) -> str | None:
        """The internal name of the field's type or the method's return type, if that is a class."""
        result = self.descriptor.rpartition(")")[2]
        return result[1:-1] if result.startswith("L") else None

    def accepts_arguments(self, argument_count: int | None) -> bool:
        """Return whether the member is a method with `argument_count` arguments, or a field if `argument_count`
        is None.
        """
        if argument_count is None or not self.descriptor.startswith("("):
            return argument_count is None and not self.descriptor.startswith("(")
        parameter_count = len(_PARAMETER.findall(self.descriptor.partition(")")[0]))
        return argument_count >= parameter_count - 1 if self.is_varargs else argument_count == parameter_count


class ClassFile:
    """A parsed class file. The constructor and `read_lines` raise `ValueError` for malformed data. No code is
    executed.
    """

    def __init__(self, data: bytes) -> None:
        if not data.startswith(_MAGIC):
            raise ValueError(f"data starts with {data[:4]!r}, not the class file magic number")
        self._data = data
        # The offset of each constant's tag, by its index.
        self._constant_offsets = [0]
        self.members: dict[str, list[ClassMember]] = {}
        try:
            offset = self._parse_constants() + 4
            interface_count = self._read_u2(offset + 2)
            indexes = [self._read_u2(offset), *struct.unpack_from(f">{interface_count}H", data, offset + 4)]
            # The internal names of the class's superclass and interfaces.
            self.supertypes = [self._read_text(self._read_operand(index)) for index in indexes if index]
            self._parse_members(self._parse_members(offset + 4 + 2 * interface_count))
        except (struct.error, LookupError) as error:
            raise ValueError(f"the class file is malformed: {error!r}") from error

    def read_lines(self, method_name: str) -> dict[int, set[str]]:
        """Return the line numbers of all overloads of `method_name`, each with the methods that it calls."""
        callees_by_line: dict[int, set[str]] = {}
        try:
            for member in self.members.get(method_name, ()):
                for line, bytecode in self._split_bytecode(member.code_offset) if member.code_offset else ():
                    callees_by_line.setdefault(line, set()).update(self._find_callees(bytecode))
        except (struct.error, LookupError) as error:
            raise ValueError(f"the code of {method_name} is malformed: {error!r}") from error
        return callees_by_line

    def _parse_constants(self) -> int:
        """Return the offset that follows the constant pool."""
        data, offsets, count, offset = self._data, self._constant_offsets, self._read_u2(8), 10
        while len(offsets) < count:
            tag = data[offset]
            offsets += [offset] * (2 if tag in (_LONG, _DOUBLE) else 1)
            offset += (
                3 + (data[offset + 1] << 8 | data[offset + 2]) if tag == _UTF8 else 1 + _CONSTANT_SIZES[tag]
            )
        return offset

    def _parse_members(self, offset: int) -> int:
        """Parse the table of fields or methods at `offset`, and return the offset that follows it."""
        count, offset = self._read_u2(offset), offset + 2
        for _ in range(count):
            flags, name_index, descriptor_index = struct.unpack_from(">3H", self._data, offset)
            attributes, offset = self._read_attributes(offset + 6)
            member = ClassMember(
                self._read_text(descriptor_index), bool(flags & _ACC_VARARGS), attributes.get("Code")
            )
            self.members.setdefault(self._read_text(name_index), []).append(member)
        return offset

    def _read_attributes(self, offset: int) -> tuple[dict[str, int], int]:
        """Return the offset of each attribute's contents, and the offset that follows the table."""
        attributes, count, offset = {}, self._read_u2(offset), offset + 2
        for _ in range(count):
            name_index, length = struct.unpack_from(">HI", self._data, offset)
            attributes[self._read_text(name_index)] = offset + 6
            offset += 6 + length
        return attributes, offset

    def _split_bytecode(self, code_offset: int) -> Iterator[tuple[int, bytes]]:
        """Yield each entry of a method's line number table with its instructions."""
        (length,) = struct.unpack_from(">I", self._data, code_offset + 4)
        bytecode, end = self._data[code_offset + 8 : code_offset + 8 + length], code_offset + 8 + length
        attributes, _ = self._read_attributes(end + 2 + 8 * self._read_u2(end))
        if table := attributes.get("LineNumberTable"):
            entries = sorted(struct.iter_unpack(">HH", self._data[table + 2 :][: 4 * self._read_u2(table)]))
            for (start, line), (stop, _) in zip(entries, [*entries[1:], (length, 0)], strict=False):
                yield line, bytecode[start:stop]

    def _find_callees(self, bytecode: bytes) -> Iterator[str]:
        """Yield the names of the methods that `bytecode` invokes.

        The instructions are not decoded, so an operand that resembles an invocation may add a name.
        """
        for match in _INVOCATION.finditer(bytecode):
            index = int.from_bytes(match[1])
            if 0 < index < len(self._constant_offsets):
                offset = self._constant_offsets[index]
                if self._data[offset] in (_METHOD_REF, _INTERFACE_METHOD_REF):
                    yield self._read_text(self._read_operand(self._read_u2(offset + 3)))

    def _read_u2(self, offset: int) -> int:
        return self._data[offset] << 8 | self._data[offset + 1]

    def _read_operand(self, index: int) -> int:
        """Return the first two bytes of the constant `index`: a length, or the index of a name."""
        return self._read_u2(self._constant_offsets[index] + 1)

    def _read_text(self, index: int) -> str:
        start = self._constant_offsets[index] + 3
        return self._data[start : start + self._read_operand(index)].decode(errors="replace")
