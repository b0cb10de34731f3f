"""The plot of what a prediction rests on."""

from matplotlib.figure import Figure

from bayesppl.presentation.figures import EXACT, MUTED, SAMPLED, label, panels


def plot_weights(bars: list[tuple[object, float]], favoured: object, against: object) -> Figure:
    names, values = zip(*bars, strict=True)
    with panels(1, height=0.28 * len(names) + 0.8) as (figure, (axes,)):
        colours = [EXACT if x > 0 else SAMPLED for x in values]
        drawn = axes.barh(range(len(names)), values, color=colours)
        axes.bar_label(drawn, [f"{x:+.2f}" for x in values], padding=3)
        axes.set_yticks(range(len(names)), [label(name, 32) for name in names])
        axes.axvline(0, color=MUTED, linewidth=1)
        axes.invert_yaxis()
        axes.use_sticky_edges = False
        axes.margins(x=0.15)
        axes.set_title(f"Weight of evidence for {label(favoured, 24)} against {label(against, 24)}")
        axes.set_xlabel("log odds")
    return figure
