"""Matches a launch's arguments to a kernel's parameters, with errors that point at the user's lines."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from jumar.base.errors import InvalidOperation, InvalidType, PyptoProError
from jumar.base.locations import Location
from jumar.frontend.source import function_ast
from jumar.runtime.parameters import Binding, Parameter, TilingParameter, parameter_for


class Signature:
    """`names` are what annotations may use beside the function's globals, if they are still text."""

    def __init__(self, function: Callable[..., Any], names: Mapping[str, Any]) -> None:
        self.function = function
        self.python = inspect.signature(function)
        self.parameters: list[Parameter] = []
        for name, parameter in self.python.parameters.items():
            with self.blaming(name):
                if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                    raise InvalidType("a kernel cannot take *args or **kwargs", hint="name each parameter")
                self.parameters.append(parameter_for(name, self._evaluated(parameter.annotation, names)))
        for declared in self.parameters[:-1]:
            if isinstance(declared, TilingParameter):
                with self.blaming(declared.name):
                    raise InvalidOperation(
                        "tiling data must be the last parameter", hint="declare one tiling class, at the end"
                    )

    def _evaluated(self, annotation: Any, names: Mapping[str, Any]) -> Any:
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, self.function.__globals__, names)
        except PyptoProError:
            raise
        except Exception as error:
            raise InvalidType(f"its annotation cannot be evaluated: {error}") from None

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Binding:
        if keywords or len(arguments) != len(self.parameters):
            arguments = self._in_order(arguments, keywords)
        binding = Binding()
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            try:
                parameter.bind(argument, binding)
            except PyptoProError:
                with self.blaming(parameter.name):
                    raise
        return binding

    def _in_order(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self.python.bind(*arguments, **keywords)
        except TypeError as error:
            raise InvalidType(
                f"{self.function.__name__} takes {len(self.parameters)} arguments: {error}",
                hint=f"pass {', '.join(self.python.parameters)}",
                location=self.location_of(),
            ) from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Gives an error the parameter's name, and its line."""
        try:
            yield
        except PyptoProError as error:
            error.message = f"{self.function.__name__}, parameter `{name}`: {error.message}"
            error.location = self.location_of(name)
            raise

    def location_of(self, name: str = "") -> Location:
        """Of a parameter, or else of the `def`."""
        definition = function_ast(self.function)
        declared = definition.args.posonlyargs + definition.args.args + definition.args.kwonlyargs
        node = next((parameter for parameter in declared if parameter.arg == name), definition)
        span = node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0
        return Location(self.function.__code__.co_filename, *span)
