"""A home: the folder with `scan2part.toml`, under which everything is written."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from scan2part_core.base.errors import InputError, Scan2PartError, error_context
from scan2part_core.base.output import write_whole
from scan2part_core.config.identity import identify
from scan2part_core.config.section import parse_toml, validate
from scan2part_core.config.settings import Settings, SourceSettings, StoreSettings
from scan2part_core.io.text import parse_text
from scan2part_core.store.artifacts import Identity, Store
from scan2part_core.store.homes import Homes

SETTINGS = "scan2part.toml"


@dataclass(frozen=True)
class Home:
    path: Path  # absolute

    @classmethod
    def at(cls, path: "str | os.PathLike[str] | Home | None" = None) -> "Home":
        """The home at `path`; by default `$SCAN2PART_HOME`, then the current folder."""
        if isinstance(path, Home):
            return path
        return cls(Path(path or os.environ.get("SCAN2PART_HOME") or ".").expanduser().resolve())

    @property
    def settings_file(self) -> Path:
        return self.path / SETTINGS

    @property
    def cache(self) -> Path:
        """What can be deleted at no cost but time."""
        return self.path / ".cache"

    @property
    def models(self) -> Path:
        return self.path / "models"

    def resolve(self, setting: str) -> Path:
        """Where a path in the settings leads."""
        spellings = [os.fsdecode(setting.encode(errors="surrogateescape"))]  # in UTF-8, as the settings file has it
        with suppress(UnicodeEncodeError):
            spellings.insert(0, os.fsdecode(os.fsencode(setting)))  # in the locale's encoding, which may be another
        paths = [self.path / os.path.expanduser(name) for name in spellings]  # noqa: PTH111 - Path raises on ~unknown
        return next(filter(os.path.lexists, paths), paths[0])

    def source_folder(self, sources: SourceSettings, source: str) -> Path:
        """A source's own path if it has one; else its folder under the root, in any letter case."""
        if own := getattr(sources, source, ""):
            return self.resolve(own)
        root = self.resolve(sources.root)
        spellings = [source, *({"shapenet": ["shapenetcore.v2", "shapenetcore"]}.get(source, []))]
        present = {entry.name.lower(): entry for entry in sorted(root.glob("*"))}
        return next((present[name] for name in spellings if name in present), root / source)

    def settings_bytes(self) -> bytes:
        with error_context(self.settings_file, "run `scan2part init` there, or name your home with --home"):
            return self.settings_file.read_bytes()

    def settings(self) -> Settings:
        return validate(Settings, self._tables(), self.settings_file)

    def store(self, settings: StoreSettings | None = None) -> Store:
        """The store. It opens even while other sections of the settings are wrong."""
        settings = settings or validate(StoreSettings, self._tables().get("store", {}), self.settings_file, "store")
        return Store(settings.url if "://" in settings.url else str(self.resolve(settings.url)), self)

    def identity(self, store: Store, *, save: bool = False) -> Identity:
        """Which home this is, among those that share `store`."""

        def uses_store(other: str) -> bool:
            with suppress(Scan2PartError):
                return Home(Path(other)).store().folder == store.folder
            return False

        around = (store.folder, *store.folder.parents) if store.folder else ()
        owner = next((folder for folder in around if os.path.lexists(folder / SETTINGS)), None)
        return identify(self.path, store, owner=owner, uses_store=uses_store, save=save)

    def hold(self, dataset: str) -> bool:
        """Keep other homes' `gc` from removing a version or point set. False if the store is read-only."""
        return Homes(self.store()).hold(dataset)

    def named_versions(self) -> dict[str, str]:
        """The ids and tags of versions that the settings name, by key."""
        settings = self.settings()
        named = {f"experiments.{name}.dataset": table.get("dataset") for name, table in settings.experiments.items()}
        named |= {f"{section}.keep": getattr(table, "keep", "") for section, table in settings}
        return {key: str(name) for key, name in named.items() if name}

    def create(self) -> bool:
        """Write the commented default settings, unless there are settings already. Were they written?"""
        if os.path.lexists(self.settings_file):
            return False
        write_whole(self.settings_file, files("scan2part_core.config").joinpath(SETTINGS).read_bytes(), place="home")
        return True

    def update(self, *table: str, **values: Any) -> None:
        """Set some keys of one table in the file, and keep the rest of it as the user wrote it."""
        import tomlkit

        self.settings()  # a file that is wrong is reported, not rewritten
        if bad := [value for value in values.values() if re.search("[\ud800-\udfff]", str(value))]:
            cause = f"it cannot hold {bad[0]!r}, which is not valid UTF-8"
            raise InputError(self.settings_file, cause, "rename that folder, or name a symbolic link to it")
        text = parse_text(self.settings_bytes())
        keys = document = tomlkit.parse(text)
        for name in table:
            keys = keys.setdefault(name, {})
        if any(keys.get(key) != value for key, value in values.items()):
            keys.update(values)
            text = re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", document.as_string())
            write_whole(self.settings_file.resolve(), text.encode(), place="home")

    def _tables(self) -> dict[str, Any]:
        return parse_toml(self.settings_bytes(), self.settings_file)
