"""`pl.pipeline`: overlaps the cube and vector stages of a loop, and synchronises the cores between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import InitVar, dataclass
from typing import Any, TypeVar

from jumar.base.errors import InvalidArgument
from jumar.ops.registry import op

__all__ = ["PipelineConfig", "stage"]

MAX_PRELOAD = 64

Function = TypeVar("Function", bound=Callable[..., Any])


@op("Structure", namespace="pipeline")
@dataclass(frozen=True)
class PipelineConfig:
    """For `pl.jit(pipeline=...)`. A core's stage runs `preload` iterations ahead of its next stage.

    A list gives one number per pipelined loop. 0 keeps the loop serial, and only adds the cross-core events.
    It replaces `sync_only`, which raises an error.
    """

    preload: int | Sequence[int] = 2
    sync_only: InitVar[None] = None

    def __post_init__(self, sync_only: object) -> None:
        if sync_only is not None:
            raise InvalidArgument("sync_only has been removed from the language", hint="use preload=0")
        numbers = self.preload if isinstance(self.preload, list | tuple) else [self.preload]
        if not numbers or any(
            type(number) is not int or not 0 <= number <= MAX_PRELOAD for number in numbers
        ):
            raise InvalidArgument(
                f"preload must be an integer from 0 to {MAX_PRELOAD}, or a list of them, got {self.preload!r}"
            )


@op("Structure", namespace="pipeline")
def stage(function: Function) -> Function:
    """Marks one core's step of a pipelined loop. In a kernel without `pipeline=`, it is a plain helper."""
    function.is_pipeline_stage = True  # type: ignore[attr-defined]
    return function


def is_stage(function: object) -> bool:
    return getattr(function, "is_pipeline_stage", False) is True
