"""MAP against noise, as a self-contained SVG."""

from collections.abc import Mapping, Sequence

# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = ("#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000", "#999999")
LEFT, TOP, WIDTH, HEIGHT = 60, 20, 420, 300


def noise_plot(curves: Mapping[str, Sequence[tuple[float, float, float, float]]]) -> str:
    """Each curve is a list of (σ, MAP, low, high)."""
    levels = sorted({point[0] for points in curves.values() for point in points})

    def x(level: float) -> float:
        return round(LEFT + 15 + (WIDTH - 30) * level / (levels[-1] or 1), 1)

    def y(value: float) -> float:
        return round(TOP + HEIGHT * (1 - value), 1)

    def text(left: float, top: float, words: object, anchor: str = "middle") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{words}</text>'

    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="680" height="370" viewBox="0 0 680 370" '
        'font-family="sans-serif" font-size="13" role="img">',
        "<title>MAP on CLEVR against noise, with 95% intervals</title>",
        '<rect width="680" height="370" fill="white"/>',
        text(LEFT + WIDTH / 2, TOP + HEIGHT + 40, "noise σ on colour and size"),
        f'<g transform="rotate(-90)">{text(-TOP - HEIGHT / 2, 18, "MAP")}</g>',
        *(text(x(level), TOP + HEIGHT + 18, f"{level:g}") for level in levels),
    ]
    for tick in (0, 0.2, 0.4, 0.6, 0.8, 1):
        parts.append(f'<path d="M{LEFT} {y(tick)}h{WIDTH}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(tick) + 4, tick, "end"))
    for n, (name, points) in enumerate(curves.items()):
        colour, row = COLOURS[n % len(COLOURS)], TOP + 10 + 22 * n
        line = "L".join(f"{x(level)} {y(mean)}" for level, mean, _, _ in points)
        bars = "".join(f"M{x(level)} {y(low)}V{y(high)}" for level, _, low, high in points)
        key = f"M{LEFT + WIDTH + 16} {row}h22"
        parts.append(
            f'<path d="M{line}{bars}{key}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts += [f'<circle cx="{x(p[0])}" cy="{y(p[1])}" r="3" fill="{colour}"/>' for p in points]
        parts.append(text(LEFT + WIDTH + 44, row + 4, name, "start"))
    return "\n".join([*parts, "</svg>", ""])
