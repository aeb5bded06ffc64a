"""The classes at each level."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.config.settings import TaxonomySettings
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.benchmark_classes import PARTNET_LEVELS
from scan2part_core.labels.class_map import ClassMap
from scan2part_core.labels.paper_classes import paper_taxonomy
from scan2part_core.labels.taxonomy import Taxonomy, node_counts, prune_taxonomy
from scan2part_core.sources.base import Sources
from scan2part_core.stages.occurrences import Occurrences
from scan2part_core.stages.shape_alignments import Shapes
from scan2part_core.stages.stage import Context, stage
from scan2part_core.store.artifacts import Store
from scan2part_core.store.versions import Versions


@dataclass(frozen=True)
class TaxonomyPlan:
    """The `[taxonomy]` settings, with the version that they keep looked up."""

    settings: TaxonomySettings
    kept: Dataset | None

    @classmethod
    def of(cls, sources: Sources, store: Store) -> "TaxonomyPlan":
        settings = sources.settings.taxonomy
        return cls(settings, Dataset(store, Versions(store).resolve(settings.keep)) if settings.keep else None)

    @property
    def recorded(self) -> TaxonomySettings:
        """As a version holds them: those that made its classes."""
        return self.kept.settings.taxonomy if self.kept else self.settings

    @property
    def class_map(self) -> ClassMap:
        return ClassMap(self.settings.drop, self.settings.merge, self.settings.rename)

    @property
    def key(self) -> str:
        return digest_values(self.settings.model_dump(exclude_defaults=True), self.kept and self.kept.version)


@stage(key=lambda plan: plan.key, probe=lambda sources, store: TaxonomyPlan.of(sources, store).key)
def taxonomy_settings(context: Context) -> TaxonomyPlan:
    """The `[taxonomy]` section of scan2part.toml: which parts make a class."""
    return TaxonomyPlan.of(context.sources, context.store)


@check(
    "No category has enough voxels, so every label would be -1. Lower [taxonomy] threshold.",
    blocks=lambda taxonomy, occurrences: bool(occurrences.table.frame.voxels.any()),
)
def classes_kept(taxonomy: Taxonomy, occurrences: Occurrences, taxonomy_settings: TaxonomyPlan) -> list[str]:
    """The threshold leaves a class. Scans that have no labelled voxel at all are not blocked."""
    if taxonomy.classes(1):
        return []
    largest = max(node_counts(taxonomy.class_map.apply_to_counts(occurrences.voxels_by_path())).values(), default=0)
    return [f"threshold {taxonomy_settings.recorded.threshold}, where the largest category has {largest:,} voxels"]


def _unmatched(occurrences: Occurrences, plan: TaxonomyPlan) -> dict[str, list[str]]:
    """The nodes of the class map that no part lies under, each with the most similar one that some part does."""
    present = {node.lower(): node for node in node_counts(occurrences.voxels_by_path())}
    return {
        node: [present[near] for near in difflib.get_close_matches(node.lower(), present, 1)]
        for node in plan.class_map.nodes
        if node.lower() not in present
    }


def _names_no_category(taxonomy: Taxonomy, occurrences: Occurrences, taxonomy_settings: TaxonomyPlan) -> bool:
    categories = {name.lower() for name in (*PARTNET_LEVELS, *occurrences.objects.frame.category.dropna())}
    return any(node.partition("/")[0].lower() not in categories for node in taxonomy_settings.class_map.nodes)


@check(
    "No part has these paths of [taxonomy] drop, merge or rename, which take PartNet's own names.",
    blocks=_names_no_category,
)
def class_map_matches(taxonomy: Taxonomy, occurrences: Occurrences, taxonomy_settings: TaxonomyPlan) -> Iterator[str]:
    """Each path in the class map names some part. Only one that starts with no category of PartNet's is blocked."""
    for node, similar in _unmatched(occurrences, taxonomy_settings).items():
        yield f"{node} (did you mean {similar[0]}?)" if similar else node


@check("These keys of [taxonomy] have no effect, since keep takes another version's classes. Delete them, or keep.")
def kept_classes_agree(taxonomy: Taxonomy, taxonomy_settings: TaxonomyPlan) -> list[str]:
    """With `keep`, the other keys are those of the kept version."""
    given = taxonomy_settings.settings.model_dump(exclude_defaults=True, exclude={"keep"})
    return [key for key, value in given.items() if value != getattr(taxonomy_settings.recorded, key)]


@check(
    "The paper's classes use the names in PartNet's result.json, which these annotations lack. "
    "Their merged names stand in, so classes such as Table/desk miss them."
)
def original_names_present(taxonomy: Taxonomy, shape_alignments: Shapes) -> list[str]:
    """The paper's classes, if chosen, find the names that they use."""
    shapes = shape_alignments.records if taxonomy.column == "original_path" else {}
    return [anno_id for anno_id, record in shapes.items() if not record.meta["has_original_tree"]]


@stage(
    key=lambda taxonomy: digest_values(taxonomy.to_json()),
    checks=[classes_kept, class_map_matches, kept_classes_agree, original_names_present],
)
def taxonomy(context: Context, occurrences: Occurrences, taxonomy_settings: TaxonomyPlan) -> Taxonomy:
    """The classes at each level: the part tree, less nodes with too few voxels and nodes with an only child."""
    plan = taxonomy_settings
    if plan.kept:
        return plan.kept.taxonomy
    if plan.settings.preset == "paper":
        return paper_taxonomy(occurrences.table.frame.original_path.unique())
    return prune_taxonomy(occurrences.voxels_by_path(), plan.settings.threshold, plan.class_map)
