"""Templates and SVG elements. Both escape whatever is not already `Markup`."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import starmap
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from graphseer.formats.atomic import staged

INK, MUTED, RULE = "#1c2330", "#5b6576", "#e3e7ee"
PLAIN_EDGE: dict[str, Any] = {"stroke": "#9aa3b2", "stroke_width": 1.2}
HALO: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}  # for text


def number(value: float | None, digits: int = 4) -> str:
    """That many significant digits, with a true minus sign; nothing for a missing value."""
    if value is None or not math.isfinite(value):
        return ""
    whole = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e9
    return (f"{value:,.0f}" if whole else f"{value + 0.0:#.{digits}g}").replace("-", "−")


def element(name: str, *children: object, **attributes: object) -> Markup:
    """An SVG element. Underscores in the names of attributes become hyphens; None omits one."""
    written = "".join(starmap(_attribute, attributes.items()))
    inside = "".join([child if type(child) is Markup else escape(child) for child in children])
    return Markup(f"<{name}{written}>{inside}</{name}>" if inside else f"<{name}{written}/>")


@lru_cache(1 << 14, typed=True)  # most recur: styles, and a query's places beside every hit
def _attribute(name: str, value: object) -> str:
    if value is None:
        return ""
    written = f"{value:.2f}".rstrip("0").rstrip(".") if isinstance(value, float) else escape(value)
    return f' {name.rstrip("_").replace("_", "-")}="{written}"'


def coordinates(points: Iterable[complex]) -> str:
    return " ".join(f"{point.real:.1f} {point.imag:.1f}" for point in points)


def text(words: object, x: float, y: float, anchor: str = "middle", **style: object) -> Markup:
    return element("text", words, x=x, y=y, text_anchor=anchor, **style)


def svg(
    label: str,
    box: tuple[float, float, float, float],
    parts: Iterable[Markup],
    kind: str,
    style: str | None = None,
) -> Markup:
    """A picture that also stands alone as a file. `box` is its left, top, width and height."""
    return element(
        "svg",
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=" ".join(str(round(side)) for side in box),
        width=round(box[2]),
        height=round(box[3]),
        font_family="Helvetica, Arial, sans-serif",
        font_size=12,
        fill=INK,
        role="img",
        aria_label=label,
        class_=kind,
        style=style,
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("graphseer.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["number"] = number
    return environment


def pieces(template: str, /, **values: Any) -> Iterator[str]:
    """A filled template, bit by bit. Iterators among the values are read as it goes."""
    return _environment().get_template(template).generate(values)


def fill(template: str, /, **values: Any) -> Markup:
    return Markup("".join(pieces(template, **values)))


def write_page(path: Path, template: str, /, **values: Any) -> None:
    with staged(path) as draft, draft.open("w", encoding="utf-8") as stream:
        stream.writelines(pieces(template, **values))
