"""The ways in which specializing a statement can end early."""

from lanewise.specializer.code.tree import Place


class Refusal(Exception):
    """Python that cannot be compiled. With no place, it is at what is being evaluated."""

    def __init__(self, message: str, code: str = "unsupported", place: Place | None = None) -> None:
        super().__init__(message)
        self.message, self.code, self.place = message, code, place


class Raises(Exception):
    """Whenever a call gets here, Python raises `error`."""

    def __init__(self, error: type[BaseException], *arguments: object) -> None:
        super().__init__(error, *arguments)
        self.error, self.arguments = error, arguments


class Abandoned(Exception):
    """Nothing more is to be said of this statement: a refusal was recorded, or no call gets to its end."""

    def __init__(self, is_reached: bool = True) -> None:
        super().__init__()
        self.is_reached = is_reached
