"""A compiled graph, drawn. LangChain's own drawings lose loops (text) or call a service (PNG).

Nodes stand in one column. An edge that skips ahead runs down the right, one that goes back runs up
the left. Text and picture are made from the same grid.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

UP, DOWN, LEFT, RIGHT = (-1, 0), (1, 0), (0, -1), (0, 1)
Cell = tuple[int, int]
Span = tuple[int, int, bool]  # an edge: the places of its source and target, and whether dashed
_JOINTS = {"ud": "│", "lr": "─", "dr": "┌", "dl": "┐", "ur": "└", "ul": "┘"}
_JOINTS |= {"udr": "├", "udl": "┤", "dlr": "┬", "ulr": "┴", "udlr": "┼"}
_SIDES = {"u": UP, "d": DOWN, "l": LEFT, "r": RIGHT}
_ARROWS = {"▼": DOWN, "◀": LEFT, "▶": RIGHT}
LEGEND = "dashed: a conditional edge"


class Diagram:
    def __init__(self, graph: Any) -> None:
        drawn = graph.get_graph()
        self.mermaid = drawn.draw_mermaid()
        self._edges = {(edge.source, edge.target): edge.conditional for edge in drawn.edges}
        self._lines: dict[Cell, set[Cell]] = defaultdict(set)
        self._dashed: set[Cell] = set()
        self._marks: dict[Cell, str] = {}
        self._labels: dict[int, str] = {}
        self._lay_out(self._in_order(list(drawn.nodes)))

    def text(self) -> str:
        rows = []
        for row in range(self._height):
            line = "".join(self._character((row, column)) for column in range(self._width))
            if label := self._labels.get(row):
                start = self._middle - len(label) // 2
                line = line[:start] + label + line[start + len(label) :]
            rows.append(line.rstrip())
        return "\n".join([*rows, *([LEGEND] if self._dashed else [])])

    def png(self, path: Path) -> None:
        from PIL import Image, ImageDraw, ImageFont

        wide, high = 18, 32
        image = Image.new("RGB", ((self._width + 2) * wide, (self._height + 2) * high), "white")
        pen = ImageDraw.Draw(image)

        def point(cell: Cell, toward: Cell = (0, 0), part: float = 0.5) -> tuple[float, float]:
            row, column = cell[0] + 1.5 + toward[0] * part, cell[1] + 1.5 + toward[1] * part
            return column * wide, row * high

        for cell, sides in self._lines.items():
            reach = 0.3 if self._character(cell) in "┆┄" else 0.5
            for side in sides:
                pen.line([point(cell), point(cell, side, reach)], "black", 3)
        for cell, mark in self._marks.items():
            way = _ARROWS[mark]
            x, y = point(cell, way, 1)
            back, across = (x - way[1] * 16, y - way[0] * 16), (way[0] * 7, way[1] * 7)
            pen.line([point(cell, way, -0.5), back], "black", 3)
            corners = [(back[0] + s * across[0], back[1] + s * across[1]) for s in (1, -1)]
            pen.polygon([(x, y), *corners], "black")
        for row, label in self._labels.items():
            pen.text(point((row, self._middle)), label, "navy", ImageFont.load_default(26), "mm")
        image.save(path, "PNG")

    def _in_order(self, nodes: list[str]) -> list[str]:
        """Reverse post-order, in which only the edges that close a loop point backwards."""
        seen: set[str] = {"__end__"}
        order: list[str] = []

        def visit(node: str) -> None:
            seen.add(node)
            for target in reversed(nodes):
                if (node, target) in self._edges and target not in seen:
                    visit(target)
            order.insert(0, node)

        visit("__start__")
        return order + [node for node in nodes if node not in order]

    def _lay_out(self, nodes: list[str]) -> None:
        place = {node: number for number, node in enumerate(nodes)}
        spans = [(place[a], place[b], dashed) for (a, b), dashed in self._edges.items()]
        spans.sort(key=lambda span: abs(span[0] - span[1]))
        back = _lanes([span for span in spans if span[1] <= span[0]])
        ahead = _lanes([span for span in spans if span[1] > span[0] + 1])
        left = 2 * max(back.values(), default=-1) + 4 if back else 0
        half = max(map(len, nodes)) // 2 + 2
        self._middle, right = left + half, left + 2 * half
        self._width, self._height = right + 2 * len(ahead) + 4, 5 * len(nodes) - 2
        for node, number in place.items():
            top = 5 * number
            self._path([(top, left), (top, right), (top + 2, right), (top + 2, left), (top, left)])
            self._labels[top + 1] = node
        for span in spans:
            source, target, dashed = 5 * span[0], 5 * span[1], span[2]
            if span in back:
                edge, lane, mark = left, left - 4 - 2 * back[span], "▶"
            elif span in ahead:
                edge, lane, mark = right, right + 4 + 2 * ahead[span], "◀"
            else:
                self._path([(source + 2, self._middle), (target - 1, self._middle)], dashed)
                self._marks[target - 1, self._middle] = "▼"
                continue
            # An edge leaves at a corner and arrives in the middle, so the two never share a line.
            row, tip = source + (0 if target < source else 2), edge + (-1 if span in back else 1)
            self._path([(row, edge), (row, lane), (target + 1, lane), (target + 1, tip)], dashed)
            self._marks[target + 1, tip] = mark

    def _path(self, corners: list[Cell], dashed: bool = False) -> None:
        cell = corners[0]
        for corner in corners[1:]:
            while cell != corner:
                down = (corner[0] > cell[0]) - (corner[0] < cell[0])
                right = (corner[1] > cell[1]) - (corner[1] < cell[1])
                self._lines[cell].add((down, right))
                cell = cell[0] + down, cell[1] + right
                self._lines[cell].add((-down, -right))
                self._dashed |= {cell} if dashed else set()

    def _character(self, cell: Cell) -> str:
        sides = "".join(name for name, side in _SIDES.items() if side in self._lines.get(cell, ()))
        if cell in self._dashed and sides in ("ud", "lr"):
            return "┆" if sides == "ud" else "┄"
        return self._marks.get(cell) or _JOINTS.get(sides, " ")


def _lanes(spans: list[Span]) -> dict[Span, int]:
    """The innermost lane for each edge in which it meets no other."""
    lanes: dict[Span, int] = {}
    for span in spans:
        low, high = sorted(span[:2])
        met = [other for other in lanes if min(other[:2]) <= high and max(other[:2]) >= low]
        lanes[span] = min(set(range(len(spans))) - {lanes[other] for other in met})
    return lanes
