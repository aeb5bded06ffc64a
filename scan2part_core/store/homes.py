"""The homes that use a store, and the versions that each one needs. `gc` in one home spares what the others need.

homes/ID             a home that has written to the store, and the last of its builds that its own `gc` has reviewed
holds/ID-DATASET     a version or point set that this home needs, whoever built it
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from scan2part_core.store.artifacts import Store, StoreError


@dataclass(frozen=True)
class Member:
    path: str
    reviewed: int = 0  # builds up to this number need their version only if the home holds it
    forgotten: bool = False


class Homes:
    def __init__(self, store: Store) -> None:
        self.store = store

    def members(self) -> dict[str, Member]:
        """By id. A home whose record is corrupt needs everything that it ever built."""
        records = {name.removeprefix("homes/"): self.store.record(name) for name in self.store.names("homes")}
        return {id: Member(**record.meta) if record else Member(id) for id, record in records.items()}

    def join(self) -> str:
        """Record that the store's home writes to it, and return that home's id."""
        assert self.store.home
        id, path = self.store.home.identity(self.store, save=True).id, str(self.store.home.path)
        known = self.members().get(id)
        if known != (member := replace(known or Member(path), path=path, forgotten=False)):
            self.store.replace(f"homes/{id}", asdict(member))
        return id

    def hold(self, dataset: str) -> bool:
        """Keep other homes' `gc` from removing a version or point set. False if the store is read-only."""
        with suppress(StoreError):
            if not self.store.record(name := f"holds/{self.join()}-{dataset}"):
                self.store.put(name, {}, {})
            return True
        return False

    def holds(self) -> list[tuple[str, str]]:
        """Pairs of a home's id and a dataset that it holds."""
        return [name.removeprefix("holds/").partition("-")[::2] for name in self.store.names("holds")]

    def settle(self, id: str, member: Member, needed: Collection[str]) -> None:
        """Make `needed` all that a home holds. The new holds come first, so a kill releases nothing too early."""
        held = {dataset for holder, dataset in self.holds() if holder == id}
        for dataset in set(needed) - held:
            self.store.put(f"holds/{id}-{dataset}", {}, {})
        self.store.replace(f"homes/{id}", asdict(member))
        for dataset in held - set(needed):
            self.store.remove_record(f"holds/{id}-{dataset}")
