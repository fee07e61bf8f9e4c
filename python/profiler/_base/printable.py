"""Apart from `_text`, which is slow to import, as an exception needs it at any moment."""


def printable(text: str) -> str:
    """Keeps the escape codes and stray bytes in a user's text from reaching the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
