"""What changed from one version to another. Only manifests and tables are read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures.objects import corrections


@dataclass(frozen=True)
class Changes:
    added: list[str]
    removed: list[str]
    changed: list[str]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def lines(self) -> list[str]:
        signed = {"+": self.added, "-": self.removed, "~": self.changed}
        return [f"{sign} {name}" for sign, names in signed.items() for name in names]


@dataclass(frozen=True)
class Diff:
    """Each field holds only what differs."""

    old: str
    new: str
    settings: dict[str, tuple[Any, Any]]  # by `section.key`
    sources: dict[str, Changes]  # scans or models, by source
    classes: dict[int, Changes]  # by level
    corrections: Changes  # each with its reason
    scans: Changes  # changed: its voxels are made from other inputs
    moved: dict[str, tuple[str, str]]  # the old and new split, by scan

    def sections(self) -> dict[str, list[str]]:
        """A line for each difference, by title. Only titles with a line are given."""
        sections = {
            "Settings": [f"{key}: {before} -> {after}" for key, (before, after) in self.settings.items()],
            **{f"Source {source}": changes.lines() for source, changes in self.sources.items()},
            **{f"Classes at level {level}": changes.lines() for level, changes in self.classes.items()},
            "Corrections": self.corrections.lines(),
            "Scans": self.scans.lines(),
            "Moved between splits": [f"{scene}: {before} -> {after}" for scene, (before, after) in self.moved.items()],
        }
        return {title: lines for title, lines in sections.items() if lines}


def diff(old: Dataset, new: Dataset) -> Diff:
    both = old, new
    depth = max(BENCHMARK_LEVELS, *(side.taxonomy.depth for side in both))
    sources = {
        source: _changes(*(_digests(side, source) for side in both))
        for source in old.manifest.sources | new.manifest.sources
    }
    classes = {
        level: _changes(*(dict.fromkeys(side.taxonomy.classes(level)) for side in both))
        for level in range(1, depth + 1)
    }
    return Diff(
        old.version,
        new.version,
        settings=_differing(*(_settings(side, {*old.manifest.settings, *new.manifest.settings}) for side in both)),
        sources={source: changes for source, changes in sources.items() if changes},
        classes={level: changes for level, changes in classes.items() if changes},
        corrections=_changes(*(dict.fromkeys(_corrections(side)) for side in both)),
        scans=_changes(*(dict(zip(side.stores.scene, side.stores.survey, strict=True)) for side in both)),
        moved=_differing(*(dict(zip(side.scenes.scene, side.scenes.split, strict=True)) for side in both)),
    )


def _settings(dataset: Dataset, sections: set[str]) -> dict[str, Any]:
    """A key that a version does not hold has its default."""
    values = dataset.settings.model_dump(mode="json", include=sections)
    return {f"{section}.{key}": value for section, keys in values.items() for key, value in keys.items()}


def _corrections(dataset: Dataset) -> list[str]:
    return ["{scene} object {object}: {change} ({reason})".format_map(one) for one in corrections(dataset)]


def _digests(dataset: Dataset, source: str) -> dict[str, str]:
    return dataset.sources[dataset.sources.source == source].set_index("id").digest.to_dict()


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {key: (old[key], new[key]) for key in old if key in new and old[key] != new[key]}


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Changes:
    return Changes(sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys()), sorted(_differing(old, new)))
