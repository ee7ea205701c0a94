from __future__ import annotations


def in_quotes(text: str) -> str:
    """Return text as it must stand between the quotes of a SQL string."""
    return text.replace("\\", "\\\\").replace("'", "\\'")
