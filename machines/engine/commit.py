"""The commit: everything that one command changes."""

from collections.abc import Sequence

from msgspec import Struct

from .records import Definition, Effect, Entry, Snapshot


class ErasedEvent(Struct, frozen=True):
    """The entries of `event` of the object `ref`, which lose their content or only its `paths`."""

    ref: str
    event: str
    paths: tuple[str, ...] = ()


class Commit(Struct, gc=False):
    """A back end writes all of it or none.

    It first deletes the stored entries and effects of `pruned`, and applies `without_content` to
    those of `erased` and `erased_events`. The owner of every effect and entry is among `snapshots`,
    so a back end that protects objects from concurrent writers has protected everything.
    """

    snapshots: dict[str, Snapshot] = {}
    trail: list[Entry] = []
    outbox: dict[str, Effect] = {}
    erased: tuple[str, ...] = ()
    erased_events: tuple[ErasedEvent, ...] = ()
    pruned: tuple[str, ...] = ()
    definitions: tuple[Definition, ...] = ()

    def erase_content(self, refs: Sequence[str], events: Sequence[ErasedEvent]) -> None:
        """Add to `erased` and `erased_events`, and erase that content from the commit itself."""
        erased_refs = set(refs)
        paths_by_event = {(erased.ref, erased.event): erased.paths for erased in events}
        self.erased += tuple(refs)
        self.erased_events += tuple(events)
        for index, entry in enumerate(self.trail):
            paths = () if entry.ref in erased_refs else paths_by_event.get((entry.ref, entry.event))
            if paths is not None:
                self.trail[index] = entry.without_content(paths)
        for effect in list(self.outbox.values()):
            if effect.owner in erased_refs:
                self.outbox[effect.id] = effect.without_content()
