"""Every builder, by the name of its format. Tests that hold for all sources run over these."""

from builders.history import Builder

BUILDERS: dict[str, type[Builder]] = {}
