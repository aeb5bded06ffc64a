"""Removing the versions that nothing needs, and the artifacts that no other version uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scan2part_core.base.errors import FormatError, InputError, InputErrors, error_context
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.io.text import parse_json
from scan2part_core.points import sets
from scan2part_core.store.artifacts import Damaged, Store
from scan2part_core.store.lock import writing
from scan2part_core.store.versions import Versions

_KINDS = ("tables", "surveys", "voxels", "shapes", *sets.KINDS)
_ARTIFACT_OF_FILE = re.compile(
    r"(\w+/[\w-]+-[0-9a-f]{16}(?:\.zarr)?)(?:\.json|\.doubt|/.+)"
)  # other files are not ours


@dataclass(frozen=True)
class Garbage:
    kept: dict[str, list[str]]  # why each version stays
    versions: list[str]
    artifacts: dict[str, int]  # the bytes of each


def find_garbage(home: Home) -> Garbage:
    """What `collect` would remove now. This changes nothing."""
    store = home.store()
    kept = _kept(home, Versions(store))
    used: set[str] = set()
    for version, reasons in kept.items():
        try:
            used |= Dataset(store, version).artifacts()
        except Damaged as fault:
            cause = f"{fault.cause}, so there is no telling what version {version} needs ({', '.join(reasons)})"
            raise InputError(fault.file, cause, "restore it, build that version again, or stop keeping it") from None
    used |= sets.kept_artifacts(store, {dataset for _, dataset in _trained_on(home)}, kept)
    sizes = Counter[str]()
    for kind in _KINDS:
        for file, entry in store.listing(kind).items():
            if (ours := _ARTIFACT_OF_FILE.fullmatch(file)) and ours[1] not in used:
                sizes[ours[1]] += entry["size"]
    return Garbage(kept, [version for version in _stored(store) if version not in kept], dict(sizes))


def collect(home: Home, progress: Progress = silent) -> Garbage:
    """Wait for any build, then remove the garbage. Versions go first, so a kill leaves every listed one whole."""
    store = home.store()
    with writing(home.path, store, progress):
        garbage = find_garbage(home)
        names = [*(f"versions/{version}" for version in garbage.versions), *garbage.artifacts]
        for done, name in enumerate(names, 1):
            store.remove(name)
            progress("Removing", done, len(names))
    return garbage


def _stored(store: Store) -> list[str]:
    """Corrupt versions too."""
    return re.findall(r"(?m)^versions/([0-9a-f]{12})$", "\n".join(store.names("versions")))


def _kept(home: Home, versions: Versions) -> dict[str, list[str]]:
    settings, reasons = home.settings(), defaultdict[str, list[str]](list)
    if faults := versions.faults():
        raise InputErrors(faults)
    if latest := versions.latest():
        if latest.home != str(home.path) and not Path(versions.store.url).is_relative_to(home.path):
            cause = f"its latest version was built from {latest.home}, whose models and settings are not known here"
            raise InputError(versions.store.url, cause, "run gc in that home; if it has moved here, build first")
        reasons[latest.version].append("latest")
    for tag, version in versions.tags().items():
        reasons[version].append(f"tag {tag}")
    named = {f"experiments.{name}.dataset": table.get("dataset") for name, table in settings.experiments.items()}
    for key, name in (named | {"split.keep": settings.split.keep}).items():
        if name:
            reasons[versions.resolve(str(name))].append(key)
    stored = _stored(versions.store)
    for version in sorted(set(versions.ids()) - {publication.version for publication in versions.history()}):
        reasons[version].append("no record of its build")
    for model, dataset in _trained_on(home):
        if dataset in stored:
            reasons[dataset].append(f"model {model}")
    return dict(reasons)


def _trained_on(home: Home) -> Iterator[tuple[str, str]]:
    """Each model's name, with the id of its version or point set."""
    for file in sorted(home.models.glob("*/**/model.json")):
        with error_context(file, "restore it or delete that model, so that the version it was trained on can be told"):
            record = parse_json(file.read_bytes())
            if not isinstance(record, dict) or "dataset" not in record:
                raise FormatError("it names no dataset")
        yield file.relative_to(home.models).parts[0], str(record["dataset"])
