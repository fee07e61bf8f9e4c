"""How results print, and show in a notebook."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._base.plain_text import Block


class Shown:
    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        from profiler._base.plain_text import as_text

        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        from profiler._base.notebook_html import as_html

        return as_html(self._blocks())


def blocks_of(result: Shown) -> list[Block]:
    """For a result that shows it as one of its sections."""
    return result._blocks()
