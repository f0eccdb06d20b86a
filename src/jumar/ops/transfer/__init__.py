"""Data movement: between global memory and tiles, and from tile to tile."""

from jumar.ops.transfer.convolution import Img2ColConfig, img2col
from jumar.ops.transfer.enums import AccToVecMode, AtomicType, ReluPreMode, STPhase, TLoadL2Hint, TStoreL2Hint
from jumar.ops.transfer.loads import load, load_tile
from jumar.ops.transfer.moves import insert, move
from jumar.ops.transfer.stores import store, store_tile

__all__ = [
    "AccToVecMode",
    "AtomicType",
    "Img2ColConfig",
    "ReluPreMode",
    "STPhase",
    "TLoadL2Hint",
    "TStoreL2Hint",
    "img2col",
    "insert",
    "load",
    "load_tile",
    "move",
    "store",
    "store_tile",
]
