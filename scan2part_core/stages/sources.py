"""A stage for each source: it downloads what is missing, if allowed, and digests the files."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

from scan2part_core.base.checks import Check
from scan2part_core.base.digest import digest_values
from scan2part_core.sources.base import Source, Sources
from scan2part_core.sources.download import fetch_for_build
from scan2part_core.stages.stage import Context, Stage
from scan2part_core.store.artifacts import Store


def source_stage(kind: type[Source], kinds: Sequence[type[Source]]) -> Stage[Source]:
    def compute(context: Context) -> Source:
        fetched = fetch_for_build(context.sources, kind.name, attended=context.request.attended)
        (source := context.sources.all[kind.name]).fetched = fetched
        return source

    def probe(sources: Sources, store: Store) -> str:
        return source.fingerprint() if (source := sources.all[kind.name]).in_use else ""

    def only_in_use(check: Check) -> Check:
        return replace(check, find=lambda source: check.find(source) if source.in_use else [])

    return Stage(
        kind.name,
        inspect.getdoc(kind) or "",
        compute,
        inputs=tuple(kind.needs(kinds)) or ("source_settings",),
        revision=kind.revision,
        checks=[only_in_use(check) for _, check in inspect.getmembers(kind) if isinstance(check, Check)],
        kinds=["file"],
        key=lambda source: digest_values(source.digests if source.in_use else {}),
        probe=probe,
        downloads=True,
    )
