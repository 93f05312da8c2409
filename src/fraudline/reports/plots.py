"""Line plots as inline SVG, in the page's own font and colours, light or dark.

Matplotlib draws only the lines and the ticks. Titles, axis labels and legends are the page's text.
"""

import io
import re
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from fraudline.evaluation.findings import Line, LinePlot, Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

SERIES = tuple(f"series-{number}" for number in range(1, 9))
# Matplotlib knows no CSS variables, so each is drawn as a stand-in colour and swapped afterwards.
STAND_INS = {name: f"#0000{index:02x}" for index, name in enumerate(("muted", "rule", "paper", *SERIES), 1)}
MOST_MARKERS = 31
# By the unit between ticks, from years to seconds. A tick that starts a larger unit uses the second list.
DATE_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
FIRST_DATE_TICKS = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
HALF_INCHES, WIDE_INCHES = (4.9, 3.0), (10.2, 3.2)

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fraudline",
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": STAND_INS["muted"],
    "axes.linewidth": 0.6,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0.02,
    "grid.color": STAND_INS["rule"],
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.7,
    "xtick.color": STAND_INS["muted"],
    "ytick.color": STAND_INS["muted"],
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "ytick.major.pad": 6,
}


def line_colours(plot: LinePlot) -> list[tuple[Line, str]]:
    """Each line with the name of its colour in the style sheet."""
    turn = count()
    return [
        (line, "muted" if line.style == "reference" else SERIES[next(turn) % len(SERIES)])
        for line in plot.lines
    ]


def line_svg(plot: LinePlot, wide: bool = False) -> Markup:
    from matplotlib import style
    from matplotlib.figure import Figure

    drawing = io.StringIO()
    with style.context(["default", STYLE]):
        figure = Figure(figsize=WIDE_INCHES if wide else HALF_INCHES, layout="constrained")
        _draw(figure.add_subplot(), plot)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", transparent=True, metadata=no_metadata)
    width, height = figure.get_size_inches() * 72
    shapes = re.split(r"<svg[^>]*>", drawing.getvalue(), maxsplit=1)[1]
    for name, stand_in in STAND_INS.items():
        shapes = shapes.replace(stand_in, f"var(--{name})")
    opening = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    return opening.format(width, height, plot.title) + Markup(shapes)


def _draw(axes: "Axes", plot: LinePlot) -> None:
    for line, colour in reversed(line_colours(plot)):
        axes.plot(line.x, line.y, color=STAND_INS[colour], **_stroke(line))
    if plot.log_x:
        axes.set_xscale("log")
    if plot.log_y:
        axes.set_yscale("log")
    if plot.x_range:
        axes.set_xlim(plot.x_range)
    if plot.y_range:
        axes.set_ylim(plot.y_range)
    axes.minorticks_off()
    _set_ticks(axes.xaxis, plot.x_format, [line.x for line in plot.lines])
    _set_ticks(axes.yaxis, plot.y_format, [line.y for line in plot.lines])


def _stroke(line: Line) -> dict[str, Any]:
    if line.style == "reference":
        return {"linewidth": 1, "dashes": (4, 3)}
    if line.style == "points":
        return {
            "linestyle": "",
            "marker": "o",
            "markersize": 8,
            "markeredgecolor": STAND_INS["paper"],
            "zorder": 3,
        }
    return {"marker": "o" if 2 != len(line.x) <= MOST_MARKERS else "", "markersize": 3.5}


def _set_ticks(axis: "Axis", spec: str, values: list[Values]) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import LogLocator, MaxNLocator

    kinds = {np.asarray(part).dtype.kind for part in values}
    if "M" in kinds:
        dates = AutoDateLocator(minticks=3, maxticks=7)
        axis.set_major_locator(dates)
        labels = ConciseDateFormatter(
            dates, formats=DATE_TICKS, zero_formats=FIRST_DATE_TICKS, show_offset=False
        )
        axis.set_major_formatter(labels)
        return
    if axis.get_scale() == "log":
        axis.set_major_locator(LogLocator(numticks=8))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=kinds == {"i"}))
    axis.set_major_formatter(lambda value, _position: _tick_text(value, spec))


def _tick_text(value: float, spec: str) -> str:
    """Only the digits that the tick needs, so that 0.5% and 50% can share an axis."""
    if spec.endswith("%"):
        return f"{100 * value:z.10g}%"
    is_year = not spec and 1900 <= value <= 2100
    return f"{value:z.10g}" if is_year else f"{value:z,.12g}"
