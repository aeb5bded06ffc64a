"""The split of every room that was ever published under one `[split]`. `gc` leaves these small records alone."""

from collections.abc import Mapping

from scan2part_core.store.artifacts import Store


class RoomSplits:
    def __init__(self, store: Store, settings_key: str) -> None:
        self.store, self.prefix = store, f"splits/{settings_key}-"

    def read(self) -> dict[str, str]:
        return next((record.meta for record in map(self.store.record, reversed(self._names())) if record), {})

    def write(self, rooms: Mapping[str, str]) -> None:
        """Records are only ever added, so a kill loses no room."""
        if rooms != self.read():
            last = max((int(name.removeprefix(self.prefix)) for name in self._names()), default=0)
            self.store.put(f"{self.prefix}{last + 1:08}", {}, dict(rooms))

    def _names(self) -> list[str]:
        names = self.store.names("splits")
        return [name for name in names if name.startswith(self.prefix) and name.removeprefix(self.prefix).isdecimal()]
