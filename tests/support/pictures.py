"""Reads states and rules from the geometry of an SVG, and generates random charts to draw."""

import random
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import dist
from typing import NamedTuple
from xml.etree import ElementTree

from phaseline.machines import Chart, Region, Rule, State

SVG = "{http://www.w3.org/2000/svg}"
MIN_ARROWHEAD_DISTANCE = 7  # An arrowhead is 6 points wide.


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_points(cls, points):
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    def contains_point(self, x, y, margin=0):
        is_within_x = self.left - margin < x < self.right + margin
        return is_within_x and self.top - margin < y < self.bottom + margin

    def overlaps_rectangle(self, other):
        overlaps_x = self.left < other.right and other.left < self.right
        return overlaps_x and self.top < other.bottom and other.top < self.bottom


class Text(NamedTuple):
    text: str
    style: str
    bounds: Rectangle


@dataclass
class Figure:
    classes: list
    paths: dict
    texts: list

    @property
    def strings(self):
        return [text.text for text in self.texts]

    @cached_property
    def bounds(self):
        return Rectangle.from_points(self.paths["border"])

    def parse_rules(self):
        """Return (event, guards, actions) for each `event, event [guard] / action` in it."""
        rows, expects_event = [], False
        for text, style, _ in self.texts:
            if style in ("event", "taken"):
                if not expects_event:
                    rows.append({"event": [], "guard": [], "action": []})
                rows[-1]["event"].append(text.rstrip(","))
            elif style in ("guard", "action") and rows:
                rows[-1][style].append(text.strip("[]/, "))
            expects_event = style in ("event", "taken", "priority", "note") and text.endswith(",")
        return [
            (event, tuple(row["guard"]), tuple(row["action"]))
            for row in rows
            for event in row["event"]
        ]


def _parse_text(element):
    x, y, size, width = (float(element.get(key)) for key in ("x", "y", "font-size", "textLength"))
    bounds = Rectangle(x, y - 0.8 * size, x + width, y + 0.2 * size)
    return Text(element.text or "", element.get("class").split()[0], bounds)


def _parse_points(path):
    return [(float(x), float(y)) for x, y in re.findall(r"(-?[\d.]+),(-?[\d.]+)", path.get("d"))]


def _sample_curves(points):
    """Yield points on consecutive cubic Bézier curves, a few units apart."""
    for start in range(0, len(points) - 3, 3):
        a, b, c, d = controls = points[start : start + 4]
        step_count = int(sum(dist(*pair) for pair in pairwise(controls)) / 4) + 1
        for t in (step / step_count for step in range(step_count + 1)):
            u = 1 - t
            yield [u**3 * a[k] + 3 * u * t * (u * b[k] + t * c[k]) + t**3 * d[k] for k in (0, 1)]


class Picture:
    """A parsed diagram. `source` is a `Diagram` or the text of its SVG."""

    def __init__(self, source):
        root = ElementTree.fromstring(source if isinstance(source, str) else source.text("svg"))
        self.width, self.height = float(root.get("width")), float(root.get("height"))
        self.figures = [
            Figure(
                group.get("class").split(),
                {path.get("class"): _parse_points(path) for path in group.iter(f"{SVG}path")},
                [_parse_text(element) for element in group.iter(f"{SVG}text")],
            )
            for group in root.findall(f"{SVG}g")
        ]
        self.boxes = [figure for figure in self.figures if "border" in figure.paths]
        self.initial_markers = [figure for figure in self.figures if "start" in figure.paths]
        self.links = [f for f in self.figures if "line" in f.paths and "start" not in f.paths]
        self.strings = [string for figure in self.figures for string in figure.strings]

    def get_box(self, name):
        return next(box for box in self.boxes if box.strings[:1] == [name])

    def get_names(self, css_class):
        return [box.strings[0] for box in self.boxes if css_class in box.classes]

    def _find_border_owner(self, point):
        [name] = [
            box.strings[0]
            for box in self.boxes
            if box.bounds.contains_point(*point, 3) and not box.bounds.contains_point(*point, -3)
        ]
        return name

    def get_ends(self, link):
        return self._find_border_owner(link.paths["line"][0]), self.get_target(link)

    def get_target(self, link):
        return self._find_border_owner(link.paths["arrow"][0])

    def get_arrows(self):
        return {self.get_ends(link): link.strings for link in self.links}

    def parse_rules(self):
        """Return (source, target, event, guards, actions). An internal rule has no target."""
        rules = {
            (*self.get_ends(link), *rule) for link in self.links for rule in link.parse_rules()
        }
        return rules | {(b.strings[0], None, *rule) for b in self.boxes for rule in b.parse_rules()}

    def find_overlapping_arrowheads(self):
        arrows = [*self.links, *self.initial_markers]
        return [
            self.get_target(first)
            for first, second in combinations(arrows, 2)
            if dist(first.paths["arrow"][0], second.paths["arrow"][0]) < MIN_ARROWHEAD_DISTANCE
        ]

    def find_defects(self):
        """Return texts that overlap, are clipped or are crossed by a path, and crossed states."""
        texts = [text for figure in self.figures for text in figure.texts]
        canvas = Rectangle(0, 0, self.width, self.height)
        defects = {
            f"{first.text} overlaps {second.text}"
            for first, second in combinations(texts, 2)
            if first.bounds.overlaps_rectangle(second.bounds)
        }
        for text, _, bounds in texts:
            if not canvas.contains_point(bounds.right, bounds.bottom):
                defects.add(f"{text} is clipped")
        states = [Text(b.strings[0], "", b.bounds) for b in self.boxes if "state" in b.classes]
        for figure in self.figures:
            for role, points in figure.paths.items():
                defects |= _find_crossings(role, points, texts, margin=0)
                if role == "line":
                    defects |= _find_crossings(role, points, states, margin=-3)
        return defects


def _find_crossings(role, points, obstacles, margin):
    path_bounds = Rectangle.from_points(points)
    nearby = [item for item in obstacles if item.bounds.overlaps_rectangle(path_bounds)]
    return {
        f"a {role} crosses {obstacle.text}"
        for x, y in (_sample_curves(points) if nearby else ())
        for obstacle in nearby
        if obstacle.bounds.contains_point(x, y, margin)
    }


def make_function(name):
    """Return a guard or action called `name`, which does nothing and lets every event pass."""

    def function(data, event):
        return True

    function.__name__ = name
    return function


def generate_chart(seed, state_count, rule_count, nesting_probability=0.3):
    """Return nested states and regions, with random rules that enter no region from outside."""
    rng, regions_by_state = random.Random(seed), {}

    def generate_states(count, region_path, depth):
        states = []
        while count:
            name = f"S{len(regions_by_state)}"
            regions_by_state[name] = region_path
            descendant_count = rng.randint(0, min(count - 1, 12))
            if not (depth < 3 and rng.random() < nesting_probability):
                descendant_count = 0
            if descendant_count > 1 and rng.random() < 0.3:
                half = descendant_count // 2
                sizes = {f"{name}_a": half, f"{name}_b": descendant_count - half}
                regions = [
                    Region(region, generate_states(size, (*region_path, region), depth + 1))
                    for region, size in sizes.items()
                ]
                states.append(State(name, regions=regions))
            else:
                states.append(
                    State(name, generate_states(descendant_count, region_path, depth + 1))
                )
            count -= 1 + descendant_count
        return states

    states, rules = generate_states(state_count, (), 0), []
    while len(rules) < rule_count:
        source, target = rng.choices(list(regions_by_state), k=2)
        target_regions = regions_by_state[target]
        if regions_by_state[source][: len(target_regions)] == target_regions:
            suffix = len(rules)  # No action is common to all rules.
            guards = [make_function(f"is_ok_{n}") for n in range(rng.choice([0, 0, 1, 2]))]
            actions = [make_function(f"run_{suffix}_{n}") for n in range(rng.choice([0, 0, 1, 2]))]
            target = target if rng.random() < 0.85 else None
            rules.append(Rule(source, f"event_{suffix}", target, guard=guards, actions=actions))
    return Chart("generated", states, rules)
