"""The tables that turn the machine's numbers back into the user's terms."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from jumar.base.dtypes import DataType
from jumar.base.enums import CoreKind, PipeType, Space
from jumar.base.locations import Location
from jumar.ir.records import Opcode
from jumar.ir.traits import Trait

if TYPE_CHECKING:
    from jumar.ir.values import Declarations, TileType


@dataclass(frozen=True)
class Operand:
    """A tile, tensor or pointer that an op takes. Regions refer to it by its index in the site."""

    name: str  # as the user wrote it in the call
    dtype: DataType
    tile_type: TileType | None = None
    locked: bool = False  # whether the instruction takes this tile's mutex ids
    declared_at: Declarations = None


@dataclass(frozen=True)
class Site:
    """One instruction, or one access or check inside an instruction, in the program's text."""

    op: str  # such as "load", "system.sync_src" or "vf.store_align"; a vector function's own name
    location: Location
    pipe: PipeType = PipeType.S
    opcode: Opcode = Opcode.DATA
    operands: tuple[Operand, ...] = ()
    traits: Trait = Trait.NONE


class Excess(IntEnum):
    """How a diagnostic shows that its op's first tile may not have been narrowed, and its integers."""

    NONE = 0
    WINDOW = 1  # the axis, the first and last element, and the tensor's size
    RESULT = 2  # the rows and columns of the result, and those of a source
    PITCH = 3  # the lines that were written, and those that are read


@dataclass(frozen=True)
class Diagnostic:
    """A finding that generated code detects itself.

    `message` and `hint` are `str.format` templates: `{0}` is the first reported integer, and `{names[0]}`
    the name of the site's first operand. Keep users' text out of the templates.
    """

    kind: str
    severity: str
    message: str
    hint: str
    other_site: int | None = None  # index of the reported integer that is a second site, if any
    on_other_core: bool = False  # of the second site, whose core is then not known
    is_check: bool = False  # dropped under `--check off`
    sanitizer_kind: str = ""  # upstream's name, if that does not follow from `kind` and the operand
    barrier: str = ""  # a call that ends it, if it stands between the two sites
    axis: int | None = None  # of a subscript: upstream's sanitizer lists each axis by itself
    excess: Excess = field(default=Excess.NONE, repr=False)  # it follows from the message


@dataclass(frozen=True)
class Notice:
    """What the compiler has to say of a line that only some versions of PyPTO Pro take."""

    message: str
    hint: str
    location: Location


@dataclass(frozen=True)
class HookCall:
    """What a hook gets. Floats in `values` are bit patterns; assigning to it changes what the code sees."""

    site: Site
    core: str
    values: Any


Hook = Callable[[HookCall], None]


@dataclass(frozen=True)
class Allocation:
    """One declared tile."""

    name: str
    core: CoreKind
    space: Space
    address: int
    size: int
    tile_type: TileType
    mutex_ids: tuple[int, ...]
    location: Location

    def overlaps(self, other: Allocation) -> bool:
        return self.space is other.space and -self.size < self.address - other.address < other.size


@dataclass(frozen=True)
class SyncUse:
    """A flag, event or mutex that an op of `pl.system` names. `peer` is that of its instruction."""

    core: CoreKind
    opcode: Opcode
    pipe: PipeType
    peer: int
    id: int | None  # None: chosen at run time
    location: Location


@dataclass(frozen=True)
class Charge:
    """What an op in a vector function costs in one pass of its stretch: code that runs straight through."""

    offset: int  # its site less that of the function's call, so that equal functions share their code
    port: str
    cycles: float


Entry = TypeVar("Entry", bound=Hashable)


class Table(Generic[Entry]):
    """Numbers its entries; equal entries share a number."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._numbers: dict[Entry, int] = {}

    def number(self, entry: Entry) -> int:
        number = self._numbers.setdefault(entry, len(self.entries))
        if number == len(self.entries):
            self.entries.append(entry)
        return number

    def __getitem__(self, number: int) -> Entry:
        return self.entries[number]


class Handover(IntEnum):
    """The part that a site can play in handing data from block to block."""

    NONE = 0
    LISTENS = 1  # an atomic whose result the program uses
    POLLS = 2  # a read that a loop repeats until it sees a write
    POLLS_CACHE = 3  # the same, through the scalar cache and with no dcci
    SIGNALS = 4  # a plain write that may be polled for
    AWAITS = 5  # an atomic load that polls what atomics change. It still races with plain writes


class Diagnostics(dict[int, Diagnostic]):
    """Numbered by their text, so that an op's code is the same in every kernel."""

    def number(self, entry: Diagnostic) -> int:
        number = zlib.crc32(repr(entry).encode()) >> 2
        while self.setdefault(number, entry) != entry:
            number += 1
        return number


@dataclass
class Tables:
    """One per compiled kernel, shared by its cube and vector programs."""

    sites: Table[Site] = field(default_factory=Table)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    hooks: Table[Hook] = field(default_factory=Table)
    notices: Table[Notice] = field(default_factory=Table)
    stretches: Table[tuple[Charge, ...]] = field(default_factory=Table)
    handovers: dict[int, Handover] = field(default_factory=dict)  # by site
    allocations: list[Allocation] = field(default_factory=list)
    sync_uses: list[SyncUse] = field(default_factory=list)
    dense_uses: set[int] = field(default_factory=set)  # the buffers that it addresses with dense strides
    has_breakpoints: bool = False
    probed: dict[Any, Any] = field(default_factory=dict)  # by kind of probe: what its launches need
    tensor_lists: set[int] = field(default_factory=set)  # the buffers that hold other tensors' addresses
