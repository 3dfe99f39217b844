"""The `evidence_packet` chart: one node of a task's evidence graph.

Each packet is an object of its own, so recording one costs the same however many the task has.
A packet is immutable and may depend only on packets that exist, so the graph cannot have a cycle.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256
from typing import Any

from ..engine import Chart, Context, Create, Data, Erase, Outcome, Refuse, State, Update
from .chart_helpers import build_labels
from .references import RELATED
from .task_payloads import Evidence, Task

_MAX_PREFIX_LENGTH = 150


class EvidencePacket(Data):
    """The data of an `evidence_packet`. `number` counts its task's packets from 1."""

    task: str | None = None
    number: int = 1
    id: str | None = None
    depends_on: list[str] = []
    provider_call: str | None = None
    content: dict[str, Any] = {}


def _build_ref(task_id: str, packet_key: str | int) -> str:
    """Return the ref of the packet with that `id`, or with that number if it has no id.

    The key is hashed: it may be long, and may be content (such as a URL) that erasure must remove.
    """
    digest = sha256(repr((task_id, packet_key)).encode()).hexdigest()[:16]
    return f"evidence_packet/{task_id[:_MAX_PREFIX_LENGTH]}.{digest}"


def _sort_topologically(packets: Sequence[Evidence]) -> list[Evidence]:
    """Return `packets` with each after those that it depends on. Raises `Refuse` for a cycle."""
    index_by_id = {packet.id: index for index, packet in enumerate(packets)}
    graph = {
        index: [index_by_id[link] for link in packet.depends_on if link in index_by_id]
        for index, packet in enumerate(packets)
    }
    try:
        return [packets[index] for index in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        cycle = " depends on ".join(str(packets[index].id) for index in reversed(error.args[1]))
        raise Refuse(f"depends_on: the evidence has a cycle: {cycle}.") from None


def record_packets(
    task: Task, packets: Sequence[Evidence], event: Context[Any]
) -> Iterator[Outcome]:
    """Create an object for each of `packets`, except an exact repeat of a recorded one.

    Raises:
        Refuse: A link is dangling or forms a cycle, or an `id` is reused for other content.
    """
    new_packets: dict[str, EvidencePacket] = {}

    def get_packet(ref: str) -> EvidencePacket | None:
        snapshot = event.get(ref)
        return snapshot.data if snapshot else new_packets.get(ref)

    for evidence in _sort_topologically(packets):
        for link in evidence.depends_on:
            if get_packet(_build_ref(event.id, link)) is None:
                raise Refuse(f"depends_on: {event.ref} has no evidence packet {link!r}.")
        number = task.evidence_count + len(new_packets) + 1
        ref, content = _build_ref(event.id, evidence.id or number), evidence.model_extra or {}
        if (recorded := get_packet(ref)) is None:
            declared = {name: getattr(evidence, name) for name in Evidence.model_fields}
            new_packets[ref] = EvidencePacket(
                task=event.id, number=number, content=content, **declared
            )
        elif (recorded.depends_on, recorded.content) != (evidence.depends_on, content):
            raise Refuse(f"id: {event.ref} already has another evidence packet {evidence.id!r}.")
    if new_packets:
        yield Update(evidence_count=task.evidence_count + len(new_packets))
        yield from (Create(ref, packet) for ref, packet in new_packets.items())


def erase_packets(task: Task, event: Context[Any]) -> list[Erase]:
    packets = event.find("evidence_packet", task=event.id) if task.evidence_count else []
    return [Erase(packet.ref) for packet in packets]


EVIDENCE_PACKET = Chart(
    "evidence_packet",
    [State("RECORDED", final=True, labels=build_labels("Recorded", "已记录"))],
    description="One packet of a task's evidence. An immutable record, with no lifecycle.",
    labels=build_labels("Evidence packet", "证据包"),
    data=EvidencePacket,
    indexes={"task": lambda packet, _: packet.task},
    related=RELATED,
    owner=lambda packet: packet.task and f"task/{packet.task}",
    kept=["task", "number"],
    refers_to=["task"],
)
