"""The `[statements]` table of the config file."""

from os import PathLike
from typing import Any

from fraudline.config import read_config
from fraudline.errors import InputError

_PARTS = ("columns", "settings")


def read_statements_config(path: str | PathLike[str] | None) -> dict[str, Any]:
    """Its `columns` and `settings`, as keyword arguments for `rank_statements`."""
    table = {} if path is None else read_config(path).get("statements", {})
    if not isinstance(table, dict):
        raise InputError(f"In {path}, 'statements' must be a table, such as [statements.columns].")
    for key, value in table.items():
        if key not in _PARTS or not isinstance(value, dict):
            raise InputError(
                f"{path} has '{key}' under [statements]. Put column names under [statements.columns], and "
                "the method's settings under [statements.settings]."
            )
    return table
