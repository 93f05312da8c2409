"""The table of named methods: which prepare steps, sampler and model each one uses."""

from importlib import import_module
from importlib.util import find_spec

from fraudline.errors import InputError, did_you_mean
from fraudline.models.pipeline import Method, Step

DEFAULT_METHOD = "boosted"

_ROWS = [
    Method(
        "boosted",
        "LightGBM, regularised for rare labels",
        (Step("model", "models.boosted:Boosted"),),
        most_legitimate=250_000,
    ),
]
for _name in ("rows_classical", "rows_neural", "rows_statements"):
    if find_spec(f"fraudline.{_name}"):
        _ROWS += import_module(f"fraudline.{_name}").METHODS

METHODS = {method.name: method for method in _ROWS}


def get_method(name: str) -> Method:
    method = METHODS.get(name.strip().lower())
    if method is None:
        raise InputError(
            f"There is no method '{name}'.{did_you_mean(name, METHODS)} The methods are: {', '.join(METHODS)}."
        )
    return method
