"""Collects what an export could not carry over."""

from collections.abc import Callable

Warn = Callable[[str], None]


class Report:
    def __init__(self) -> None:
        # Each message once, in order, with the first object that it applies to.
        self.messages: dict[str, str | None] = {}

    def add(self, message: str, on_object: str | None = None) -> None:
        self.messages.setdefault(message, on_object)

    def about(self, kind: str, name: str) -> Warn:
        return lambda message: self.add(f'{kind} "{name}": {message}')

    def lines(self) -> list[str]:
        return [f'object "{name}": {message}' if name else message for message, name in self.messages.items()]
