"""Assigns each child of a box to a column. A link within one column is drawn as a U-turn."""

from collections import deque
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from ..model.scene import Box, Link

# dot's running time grows steeply with the total number of columns that links cross.
MAX_TOTAL_SPAN = 1200
FOLDED_COLUMN_COUNT = 6

type IndexPairs = Sequence[tuple[int, int]]


class SiblingLink(NamedTuple):
    """A link with the children that contain its ends. An end outside all children is None."""

    link: Link
    tail: Box | None
    head: Box | None


def assign_columns(boxes: Sequence[Box], links: Sequence[SiblingLink]) -> dict[Box, int]:
    """Return each box's column, by the first strategy that stays within `MAX_TOTAL_SPAN`."""
    ordered_boxes = _sort_boxes(boxes, links)
    pairs = _get_index_pairs(ordered_boxes, links)
    for strategy in (_assign_by_order, _assign_by_distance, _assign_folded):
        columns = strategy(len(ordered_boxes), pairs)
        if sum(abs(columns[tail] - columns[head]) for tail, head in pairs) <= MAX_TOTAL_SPAN:
            break
    return dict(zip(ordered_boxes, columns, strict=True))


def _get_index_pairs(boxes: Sequence[Box], links: Sequence[SiblingLink]) -> IndexPairs:
    indexes = {box: index for index, box in enumerate(boxes)}
    return [
        (indexes[tail], indexes[head]) for _, tail, head in links if tail and head and tail != head
    ]


def _get_successors(box_count: int, pairs: IndexPairs) -> list[list[int]]:
    successors: list[list[int]] = [[] for _ in range(box_count)]
    for tail, head in pairs:
        successors[tail].append(head)
    return successors


def _sort_boxes(boxes: Sequence[Box], links: Sequence[SiblingLink]) -> list[Box]:
    """Put the initial box first, and each box that it reaches after one of its predecessors.

    Apart from that, boxes keep their declared order, with final states last.
    """
    declared = sorted(boxes, key=lambda box: box.kind == "final")
    successors = _get_successors(len(declared), _get_index_pairs(declared, links))
    frontier = [declared.index(head) for link, _, head in links if head and not link.source]
    visited: dict[int, Box] = {}
    while frontier:
        index = heappop(frontier)
        if index not in visited:
            visited[index] = declared[index]
            for successor in successors[index]:
                heappush(frontier, successor)
    unreachable = [box for index, box in enumerate(declared) if index not in visited]
    return [*visited.values(), *unreachable]


def _assign_by_order(box_count: int, pairs: IndexPairs) -> list[int]:
    columns = [0] * box_count
    for left, right in sorted(map(sorted, pairs)):
        columns[right] = max(columns[right], columns[left] + 1)
    return columns


def _assign_by_distance(box_count: int, pairs: IndexPairs) -> list[int]:
    successors = _get_successors(box_count, pairs)
    columns: dict[int, int] = {}
    for start in range(box_count):
        queue = deque([(start, 0)])
        while queue:
            index, column = queue.popleft()
            if index not in columns:
                columns[index] = column
                queue += [(successor, column + 1) for successor in successors[index]]
    return [columns[index] for index in range(box_count)]


def _assign_folded(box_count: int, pairs: IndexPairs) -> list[int]:
    """Map distances onto a zigzag over a few columns, which keeps neighbours adjacent."""
    period = 2 * FOLDED_COLUMN_COUNT
    distances = _assign_by_distance(box_count, pairs)
    return [FOLDED_COLUMN_COUNT - abs(value % period - FOLDED_COLUMN_COUNT) for value in distances]
