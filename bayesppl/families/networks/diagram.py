"""A network as SVG: nodes in layers, with a bar for each state. It needs no system package."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from html import escape
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import isotonic_regression

from bayesppl.core.inputs import Array
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.presentation.tables import plain_text

WIDTH, LINE, HEAD, GAP_X, GAP_Y, MARGIN = 132, 13, 19, 12, 34, 8
MOST_STATES = 6
MOST_CROSSED = 30  # layers; a longer arc runs behind the nodes, so that the work stays linear
PLAIN, MARKED = ("#0072B2", "#EAF3F9"), ("#D55E00", "#FDEBDD")

Item = Hashable  # what a layer holds: a node's name, or the waypoint of an arc that crosses it
Link = tuple[Item, Item]  # from an item to one in a lower layer
Mark = Literal["", "observed", "set", "likelihood"]  # how a node is known, if it is
Value = TypeVar("Value")


class Box(NamedTuple):
    """What is drawn of one node."""

    name: str
    states: Sequence[Hashable]
    probs: Array | None  # None draws the states without bars
    mark: Mark

    @property
    def height(self) -> int:
        return HEAD + LINE * min(len(self.states), MOST_STATES) + 5


def network_svg(dag: Dag, evidence: NetEvidence, marginals: Mapping[str, Array]) -> str:
    """With the evidence marked, and bars for the nodes that have marginals."""
    marks: dict[int, Mark] = dict.fromkeys(evidence.likelihoods, "likelihood")
    marks |= dict.fromkeys(evidence.findings, "observed")
    marks |= dict.fromkeys(evidence.interventions, "set")
    boxes: dict[Item, Box] = {}
    for node in dag.order:
        name, states = dag.domains[node].name, dag.domains[node].states
        boxes[name] = Box(name, states, marginals.get(name), marks.get(node, ""))
    layers, paths = _layers({dag.domains[n].name: dag.parent_names(n) for n in dag.order})
    links = [link for path in paths for link in pairwise(path)]
    _untangle(layers, links)
    x = _spread(layers, links, boxes)
    top, bottom, y = {}, {}, MARGIN
    for layer in layers:
        tallest = max(boxes[item].height for item in layer if item in boxes)
        for item in layer:
            top[item], bottom[item] = y, y + tallest
        y += tallest + GAP_Y
    shapes = _arcs(paths, boxes, x, top, bottom)
    shapes += [_box(box, x[name] - WIDTH / 2, top[name]) for name, box in boxes.items()]
    width, height = round(max(x.values()) + WIDTH / 2 + MARGIN), y - GAP_Y + MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" style="max-width:100%;height:auto;background:#fff" '
        f'font-family="sans-serif" font-size="10" role="img">{"".join(shapes)}</svg>'
    )


def _arcs(
    paths: list[list[Item]],
    boxes: Mapping[Item, Box],
    x: Mapping[Item, float],
    top: Mapping[Item, int],
    bottom: Mapping[Item, int],
) -> list[str]:
    """A curve and an arrowhead for each path, from each item's centre and its layer's edges."""
    arriving = _neighbours([(path[-1], path) for path in paths])
    ports = {}
    for name, siblings in arriving.items():
        for i, path in enumerate(sorted(siblings, key=lambda path: x[path[-2]])):
            ports[path[0], name] = (i - (len(siblings) - 1) / 2) * min(16, 110 / len(siblings))
    shapes = []
    for first, *rest in paths:
        port = ports[first, rest[-1]]
        curve = f"M{x[first]:.0f},{top[first] + boxes[first].height} V{bottom[first]}"
        for above, item in pairwise([first, *rest]):
            end, to = (top[item] - 6, x[item] + port) if item in boxes else (top[item], x[item])
            middle = (bottom[above] + end) / 2
            curve += f" C{x[above]:.0f},{middle} {to:.0f},{middle} {to:.0f},{end}"
            curve += f" V{bottom[item]}" * (item not in boxes)
        shapes.append(f'<path d="{curve}" fill="none" stroke="#777"/>')
        shapes.append(f'<path d="M{to:.0f},{end + 6} l-3.5,-7 h7 z" fill="#777"/>')
    return shapes


def _layers(parents: Mapping[str, Sequence[str]]) -> tuple[list[list[Item]], list[list[Item]]]:
    """The items of each layer, and each arc as a path with a waypoint in every layer it crosses.

    `parents` lists every node after its parents.
    """
    depth: dict[str, int] = {}
    for name, above in parents.items():
        depth[name] = max((depth[parent] + 1 for parent in above), default=0)
    children = _neighbours([(parent, name) for name, above in parents.items() for parent in above])
    for name in reversed(list(parents)):  # each node sinks to just above its first child
        below = [depth[child] for child in children.get(name, ())]
        if len(below) > len(parents[name]):
            depth[name] = min(below) - 1
    layers: list[list[Item]] = [[] for _ in range(max(depth.values()) + 1)]
    paths: list[list[Item]] = []
    for name, above in parents.items():
        layers[depth[name]].append(name)
        for parent in above:
            crossed = range(depth[parent] + 1, depth[name])
            waypoints = [(parent, name, d) for d in crossed] if len(crossed) <= MOST_CROSSED else []
            for waypoint in waypoints:
                layers[waypoint[2]].append(waypoint)
            paths.append([parent, *waypoints, name])
    return layers, paths


def _neighbours(links: Iterable[tuple[Item, Value]]) -> dict[Item, list[Value]]:
    neighbours: dict[Item, list[Value]] = {}
    for one, other in links:
        neighbours.setdefault(one, []).append(other)
    return neighbours


def _untangle(layers: list[list[Item]], links: list[Link]) -> None:
    """Sorts each layer by the mean place of its neighbours, down and up by turns."""
    sides = _neighbours([(b, a) for a, b in links]), _neighbours(links)
    place = {item: (i + 0.5) / len(layer) for layer in layers for i, item in enumerate(layer)}
    for sweep in range(13):
        for layer in layers[:: -1 if sweep % 2 else 1]:
            near = sides[sweep % 2]
            key = {item: fmean([place[o] for o in near.get(item, [item])]) for item in layer}
            layer.sort(key=key.__getitem__)
            place.update({item: (i + 0.5) / len(layer) for i, item in enumerate(layer)})


def _spread(
    layers: list[list[Item]], links: list[Link], boxes: Mapping[Item, Box]
) -> dict[Item, float]:
    """Centres that lie as near their neighbours as the order and the widths allow."""
    near = _neighbours(links + [(b, a) for a, b in links])
    x = {item: 0.0 for layer in layers for item in layer}
    for _ in range(12):
        for layer in layers:
            widths = np.array([WIDTH + GAP_X if item in boxes else GAP_X for item in layer])
            packed = np.cumsum(widths) - widths / 2
            # A slight pull to the middle keeps the picture narrow enough to read.
            wanted = [0.8 * fmean([x[o] for o in near.get(item, [item])]) for item in layer]
            x.update(zip(layer, isotonic_regression(wanted - packed).x + packed, strict=True))
    left = min(x.values()) - WIDTH / 2 - MARGIN
    return {item: centre - left for item, centre in x.items()}


def _text(text: object, most: int) -> str:
    text = plain_text(str(text))
    return escape(text if len(text) <= most else text[: most - 1] + "…")


def _box(box: Box, x: float, y: float) -> str:
    name, (colour, tint) = box.name, MARKED if box.mark else PLAIN
    title = {"set": f"do({name})", "likelihood": f"≈ {name}"}.get(box.mark, name)
    shapes = [
        f"<title>{_text(name, 200)}{f' ({box.mark})' * bool(box.mark)}</title>",
        f'<rect width="{WIDTH}" height="{box.height}" rx="4" fill="{tint}" stroke="{colour}" '
        f'stroke-width="{2.5 if box.mark else 1}"/>',
        f'<text x="5" y="14" font-weight="bold" font-size="11">{_text(title, 16)}</text>',
    ]
    shown: Sequence[int] = range(len(box.states))
    if len(shown) > MOST_STATES:
        ranked = shown if box.probs is None else np.argsort(-box.probs, kind="stable")
        shown = sorted(ranked[: MOST_STATES - 1])
        rest = f"and {len(box.states) - len(shown)} more"
        shapes.append(f'<text x="5" y="{box.height - 7}" fill="#666">{rest}</text>')
    for line, state in enumerate(shown):
        top = HEAD + LINE * line
        if box.probs is not None:
            p = box.probs[state]
            share = "<0.1" if 0 < p < 0.001 else ">99.9" if 0.999 < p < 1 else f"{100 * p:.1f}"
            shapes += [
                f'<rect x="3" y="{top + 1}" width="{(WIDTH - 6) * p:.1f}" height="{LINE - 2}" '
                f'fill="{colour}" opacity="0.35"/>',
                f'<text x="{WIDTH - 5}" y="{top + 10}" text-anchor="end">{escape(share)}%</text>',
            ]
        shapes.append(f'<text x="5" y="{top + 10}">{_text(box.states[state], 12)}</text>')
    return f'<g transform="translate({x:.0f},{y})">{"".join(shapes)}</g>'
