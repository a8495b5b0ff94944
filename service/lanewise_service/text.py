"""Makes users' text safe to show."""


def printable(text: str) -> str:
    """One line, free of the control characters that would steer a terminal or break XML."""
    return "".join(character if character.isprintable() else "?" for character in text.expandtabs(4))
