"""Attention's operands, taken apart into sequences and heads."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from jumar.torch.fused.library import require, require_shape, require_tensor

_WHOLE_MASK, _BAND, _TRIANGLE = 1, 4, 2048


def _axes(layout: str) -> str:
    """T, the tokens of all sequences, is the S of a batch of one."""
    return "B" * ("T" in layout) + layout.replace("T", "S").replace("H", "ND")


def by_head(name: str, x: Tensor, layout: str, heads: int) -> Tensor:
    """A view as [batch, head, position, width]."""
    require_tensor(f"{name}, in the layout {layout},", x, [len(layout)])
    fits = heads > 0 and (x.shape[2] % heads == 0 if "H" in layout else x.shape[layout.index("N")] == heads)
    if not fits:
        raise RuntimeError(f"{name} {list(x.shape)} is not {layout} with {heads} head(s).")
    x = x.unflatten(2, (heads, x.shape[2] // heads)) if "H" in layout else x[None] if "T" in layout else x
    return x.permute([_axes(layout).index(axis) for axis in "BNSD"])


def new_in_layout(like: Tensor, layout: str, sizes: Sequence[int]) -> Tensor:
    """`sizes` is [batch, head, position, width]."""
    named = dict(zip("BNSD", sizes, strict=True), T=sizes[2], H=sizes[1] * sizes[3])
    return like.new_empty([named[axis] for axis in layout])


class Span(NamedTuple):
    """Where a sequence's tokens lie."""

    batch: int
    tokens: slice

    @property
    def length(self) -> int:
        return int(self.tokens.stop - self.tokens.start)


def packed_spans(name: str, ends: Sequence[int] | None, total: int) -> list[Span]:
    require(ends, f"A layout with T needs {name}.")
    bounds = [0, *(ends or ())]
    require(
        bounds == sorted(bounds) and bounds[-1] <= total,
        f"{name} is {ends}, but it must hold the sequences' ends, which rise to at most {total}.",
    )
    return [Span(0, slice(*pair)) for pair in itertools.pairwise(bounds)]


def padded_spans(name: str, lengths: Sequence[int] | None, batch: int, room: int) -> list[Span]:
    each = list(lengths or [room])
    each = each * batch if len(each) == 1 else each[:batch]
    require(
        len(each) == batch and all(0 <= length <= room for length in each),
        f"{name} is {lengths}, but there are {batch} sequences with room for {room}.",
    )
    return [Span(number, slice(0, length)) for number, length in enumerate(each)]


class Scores(NamedTuple):
    """What is done to query times key. `shift` and `mask` are [batch, head, row, column], or broadcast."""

    scale: float
    shift: Tensor | None = None
    shift_scale: float = 1.0
    mask: Tensor | None = None
    mode: int = _WHOLE_MASK
    before: int = 0
    after: int = 0

    def masked(self, mask: Tensor | None, mode: int, before: int, after: int) -> Scores:
        """The sparse modes from 2 take a fixed triangle, and go by position alone."""
        if mode not in range(_BAND + 1):
            raise NotImplementedError(f"Jumar has sparse_mode 0 to {_BAND}, and not {mode}.")
        if mask is None:
            return self
        require_tensor("atten_mask", mask, (2, 3, 4), torch.bool, torch.int8, torch.uint8)
        if mode > _WHOLE_MASK:
            require_shape("atten_mask", mask, *([1] * ones + [_TRIANGLE] * 2 for ones in range(3)))
            return self._replace(mode=mode, before=before, after=after)
        mask = mask[None, None] if mask.dim() == 2 else mask[:, None] if mask.dim() == 3 else mask
        return self._replace(mask=mask, mode=mode, before=before, after=after)

    def groups(
        self, batch: int, shape: Sequence[int], shared: int
    ) -> Iterator[tuple[slice, slice, list[object]]]:
        """For scores of [head, row, column]: each key head, its query heads, and the settings for those."""
        heads, rows, columns = shape
        parts = []
        for name, whole in ("The position term", self.shift), ("atten_mask", self.mask):
            if whole is not None:
                fits = whole.dim() == 4 and (len(whole) == 1 or len(whole) > batch)
                fits = fits and whole.shape[1] in (1, heads) and whole.shape[3] >= columns
                fits = fits and (whole.shape[2] >= rows or (whole is self.shift and whole.shape[2] == 1))
                require(fits, f"{name} {list(whole.shape)} does not cover sequence {batch}, {list(shape)}.")
                whole = whole[batch % len(whole), :, :rows, :columns].expand(heads, rows, columns)
            parts.append(whole)
        for head in range(shared):
            own = slice(head * heads // shared, (head + 1) * heads // shared)
            cut = [None if part is None else part[own] for part in parts]
            yield (
                slice(head, head + 1),
                own,
                [*cut, self.scale, self.shift_scale, self.mode, self.before, self.after],
            )


def require_matching(query: Tensor, key: Tensor, value: Tensor) -> None:
    """They are by head."""
    heads, shared = query.shape[1], key.shape[1]
    require(heads % shared == 0, f"{heads} query heads cannot share {shared} key heads.")
    require(query.dtype == key.dtype == value.dtype, "query, key and value must be of one type.")
    require_shape("By head, key", key, (*value.shape[:3], query.shape[3]))
