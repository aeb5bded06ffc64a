"""Where the DAG begins: a stage for each section of the settings that shapes the data.

A setting left at its default adds nothing to a key, so a new setting invalidates nothing. Whoever changes a default
must raise the revision of the stage that reads it.
"""

from typing import Any

from scan2part_core.base.digest import digest_values
from scan2part_core.config.section import Section
from scan2part_core.stages.corrections import correction_settings
from scan2part_core.stages.split import split_settings
from scan2part_core.stages.stage import Stage
from scan2part_core.stages.taxonomy import taxonomy_settings


def _section_stage(name: str, section: str, about: str) -> Stage[Any]:
    def non_default(values: Section) -> dict[str, Any]:
        return values.model_dump(mode="json", exclude_defaults=True)

    return Stage(
        name,
        f"The `[{section}]` section of scan2part.toml: {about}.",
        lambda context: getattr(context.sources.settings, section),
        key=lambda values: digest_values(non_default(values)),
        probe=lambda sources, store: non_default(getattr(sources.settings, section)),
    )


SETTINGS_STAGES: dict[str, Stage] = {
    "sources": _section_stage("source_settings", "sources", "where the sources are, and which scans to build"),
    "placement": _section_stage("placement_settings", "placement", "which objects get a shape from the library"),
    "corrections": correction_settings,
    "voxels": _section_stage("voxel_settings", "voxels", "the sizes, and how labels are transferred"),
    "taxonomy": taxonomy_settings,
    "split": split_settings,
}
"""By section."""
