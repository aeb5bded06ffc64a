"""What Dagster shows of each asset, and the tags from which it tells whether the asset is in sync.

Dagster takes an asset's inputs to be whatever its parents last showed. That is wrong after an override, a partial run
or a resumed training run, so every event here names the inputs that were really used.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from scan2part_assets.namespace import Namespace

NEVER_MATERIALIZED = "INITIAL"
"""The version that Dagster gives an input without any event."""

_DATA_VERSION, _CODE_VERSION = "dagster/data_version", "dagster/code_version"
_INPUT, _INPUT_EVENT = "dagster/input_data_version/", "dagster/input_event_pointer/"
_FINGERPRINT, _OUTDATED = "scan2part/fingerprint", "outdated-"


@dataclass(frozen=True)
class Event:
    """One materialization."""

    asset: str
    version: str
    inputs: Mapping[str, str]  # the data version of each parent
    metadata: Mapping[str, Any]
    code_version: str = "1"
    fingerprint: str = ""  # of its stage, when it ran
    outdated: bool = False  # shown as out of sync, even if its own parents have not changed

    def as_result(self, names: Namespace) -> dg.MaterializeResult:
        version = dg.DataVersion(self.version)
        return dg.MaterializeResult(
            asset_key=names.key(self.asset), data_version=version, metadata=self.metadata, tags=self._tags(names)
        )

    def report(self, instance: dg.DagsterInstance, names: Namespace, description: str) -> None:
        """Record it outside any run."""
        tags = self._tags(names) | {_DATA_VERSION: self.version, _CODE_VERSION: self.code_version}
        tags |= {_INPUT_EVENT + names.key(parent).to_user_string(): "NULL" for parent in self.inputs}
        tags["dagster/data_version_is_user_provided"] = "true"
        event = dg.AssetMaterialization(names.key(self.asset), description, self.metadata, tags=tags)
        instance.report_runless_asset_event(event)

    def _tags(self, names: Namespace) -> dict[str, str]:
        mark = _OUTDATED if self.outdated else ""
        inputs = {_INPUT + names.key(parent).to_user_string(): mark + used for parent, used in self.inputs.items()}
        return inputs | {_FINGERPRINT: self.fingerprint}


@dataclass(frozen=True)
class Shown:
    events: dict[str, Event]  # the latest of each asset that has one
    failed: set[str]  # the assets that are red: their last run failed before it had made them

    def version(self, asset: str) -> str:
        return self.events[asset].version if asset in self.events else NEVER_MATERIALIZED


def read_shown(instance: dg.DagsterInstance, names: Namespace, assets: Iterable[str]) -> Shown:
    events, unfulfilled = {}, {}
    for record in instance.get_asset_records(list(map(names.key, assets))):
        entry, asset = record.asset_entry, record.asset_entry.asset_key.path[-1]
        if (last := entry.last_materialization) and last.asset_materialization:
            events[asset] = _read_event(asset, last.asset_materialization)
        if entry.last_run_id and entry.last_run_id != (last and last.run_id):
            unfulfilled[asset] = entry.last_run_id
    runs = instance.get_runs(dg.RunsFilter(run_ids=list(set(unfulfilled.values())))) if unfulfilled else []
    failed_runs = {run.run_id for run in runs if run.is_failure}
    return Shown(events, {asset for asset, run_id in unfulfilled.items() if run_id in failed_runs})


def _read_event(asset: str, materialization: dg.AssetMaterialization) -> Event:
    tags = materialization.tags or {}
    inputs = {tag.rpartition("/")[2]: used for tag, used in tags.items() if tag.startswith(_INPUT)}
    return Event(
        asset,
        tags.get(_DATA_VERSION, NEVER_MATERIALIZED),
        {parent: used.removeprefix(_OUTDATED) for parent, used in inputs.items()},
        materialization.metadata,
        tags.get(_CODE_VERSION, ""),
        tags.get(_FINGERPRINT, ""),
        outdated=any(used.startswith(_OUTDATED) for used in inputs.values()),
    )
