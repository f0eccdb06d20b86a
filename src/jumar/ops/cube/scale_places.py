"""Where an MX scale tile must lie. The cube is not told: it works that out from the data's address."""

from __future__ import annotations

from jumar.base.errors import InvalidVal
from jumar.ir.builder import current
from jumar.ir.expr import Expr, constant_of
from jumar.ir.values import Tile, TileField
from jumar.ops import checks
from jumar.ops.versions import older_only

_DATA_PER_SCALE = 16  # bytes


def scale_place(name: str, scale: Tile, data: Tile) -> Expr:
    """The address at which the cube looks. What is known to lie elsewhere is refused."""
    address, found, base = data.field(TileField.ADDRESS), _known_address(scale), _known_address(data)
    if len(scale.buffers) == len(data.buffers) == 1:
        [scales], [operands] = scale.buffers, data.buffers
        first, size = operands.addresses[0], operands.tile_size
        expected = tuple(each // _DATA_PER_SCALE for each in operands.addresses)
        wider = tuple((2 * each - first) // _DATA_PER_SCALE for each in operands.addresses)
        hint = f"give it addrs=[{', '.join(map(hex, expected))}]"
        if operands.spaced_wider_before and scales.addresses == wider:
            what = f"a group as {name} that suits 4-bit slots of a byte per element"
            older_only(InvalidVal, what, f"{hint}, and list the data's slots in its addrs too")
            return current().let((address + (address - first) // size * size) // _DATA_PER_SCALE)
        # The newest compiler pairs the slots of two groups by position, whichever of them a run takes.
        is_paired = scales.addresses == expected or len({*expected, *scales.addresses}) == 1
        if found is None and base is None and not is_paired:
            what = f"a group as {name} whose slots are not each at the data slot's address >> 4"
            older_only(InvalidVal, what, hint)
    if found is not None and base is not None and found != base // _DATA_PER_SCALE:
        raise InvalidVal(
            f"{checks.subject(name, scale)} lies at {found:#x}, but its address must equal its data "
            "tile's address >> 4",
            hint=f"place it at {base // _DATA_PER_SCALE:#x}",
        )
    return current().let(address // _DATA_PER_SCALE)


def _known_address(tile: Tile) -> int | None:
    handle = constant_of(tile.handle)
    return None if handle is None else tile.descriptors.initial[handle + TileField.ADDRESS]
