"""Every builder, by the name of its format. Tests that hold for all sources run over these."""

from builders import cursor_ide
from builders.history import Builder

BUILDERS: dict[str, type[Builder]] = {
    "cursor": cursor_ide.CursorBuilder,
    "cursor-chunks": cursor_ide.CursorChunksBuilder,
    "cursor-inline": cursor_ide.CursorInlineBuilder,
    "cursor-tabs": cursor_ide.CursorTabsBuilder,
}
