"""Turns a stage's declaration into its assets and checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from scan2part_assets.events import Event
from scan2part_assets.reports import report
from scan2part_assets.resources import Workspace, plain_failures
from scan2part_core.base.checks import Finding
from scan2part_core.stages.build import Build
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_core.stages.stage import Stage

SETTINGS_VALID = "settings_valid"
RELOAD = "The settings now call for other assets, so the definitions must be reloaded. `scan2part ui` does that."

Results = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


def stage_specs(workspace: Workspace, stage: Stage, group: str) -> list[dg.AssetSpec]:
    names, assets = workspace.names, workspace.stage_assets
    return [
        dg.AssetSpec(
            names.key(asset),
            deps=[names.key(parent) for name in stage.parents for parent in assets[name]],
            description=stage.description,
            group_name=names.name(group),
            kinds=set(stage.kinds),
            code_version=str(stage.revision),
            skippable=True,
        )
        for asset in assets.get(stage.name, [stage.name])
    ]


def stage_event(workspace: Workspace, build: Build, stage: Stage, asset: str, **published: str) -> Event:
    """Run a stage, and describe one of its assets. `published` has the version of each stage that it only reads."""
    version = build.key(stage.name)
    inputs = {parent: build.key(name) for name in stage.inputs for parent in workspace.stage_assets[name]}
    fingerprint = build.fingerprints([stage.name])[stage.name]
    return Event(asset, version, inputs | published, report(build, stage, asset), str(stage.revision), fingerprint)


def stage_assets(workspace: Workspace, stage: Stage) -> dg.AssetsDefinition:
    """One step. If a check blocks, the step fails with that check's message and materializes nothing."""
    specs, names = stage_specs(workspace, stage, "dataset"), workspace.names
    check_specs = [
        dg.AssetCheckSpec(
            check.name,
            asset=spec.key,
            description=f"Blocks the version. {check.description}" if check.blocks else check.description,
            blocking=bool(check.blocks),
        )
        for spec in specs
        for check in stage.checks
    ]
    if stage in SETTINGS_STAGES.values():
        check_specs.append(settings_check_spec(specs[0].key))

    @dg.multi_asset(
        name=names.name(stage.name),
        specs=specs,
        check_specs=check_specs,
        can_subset=True,
        required_resource_keys={workspace.resource_key},
    )
    def materialize(context: dg.AssetExecutionContext) -> Results:
        this_run, checks = workspace.this_run(context), sorted(context.selected_asset_check_keys)
        errors = this_run.settings_errors
        if own_error := errors.get(stage.name):
            yield from (settings_check_result(key.asset_key, own_error) for key in checks if key.name == SETTINGS_VALID)
            raise dg.Failure(own_error, allow_retries=False)
        if errors:
            if {names.key(asset) for asset in errors}.isdisjoint(context.job_def.asset_layer.selected_asset_keys):
                raise dg.Failure("\n".join(errors.values()), allow_retries=False)
            return  # the step of the section at fault fails

        with plain_failures():
            build = this_run.build
            if stage.asset_names(build.settings) != workspace.stage_assets[stage.name]:
                raise dg.Failure(RELOAD, allow_retries=False)
            findings = {check.name: build.finding(stage.name, check) for check in stage.checks}
            blocked = [finding for finding in findings.values() if finding.blocking and not finding.passed]
            selected = [] if blocked else [spec.key for spec in specs if spec.key in context.selected_asset_keys]
            events = [stage_event(workspace, build, stage, key.path[-1]) for key in selected]
        yield from (event.as_result(names) for event in events)
        for key in checks:
            valid = key.name == SETTINGS_VALID
            yield settings_check_result(key.asset_key, "") if valid else _check_result(key, findings[key.name])
        if blocked:
            raise dg.Failure("\n".join(str(finding.as_error()) for finding in blocked), allow_retries=False)

    return materialize


def settings_check_spec(asset: dg.AssetKey) -> dg.AssetCheckSpec:
    description = "Blocks every build. This part of scan2part.toml is valid; the sensor checks it after each save."
    return dg.AssetCheckSpec(SETTINGS_VALID, asset=asset, description=description, blocking=True)


def settings_check_result(asset: dg.AssetKey, error: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(asset_key=asset, check_name=SETTINGS_VALID, passed=not error, description=error or None)


def _check_result(key: dg.AssetCheckKey, finding: Finding) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.ERROR if finding.blocking else dg.AssetCheckSeverity.WARN
    details: dict[str, Any] = {}
    if not finding.passed:
        metadata = {"summary": str(finding), "count": len(finding.ids), "offenders": dg.MetadataValue.json(finding.ids)}
        details = {"description": finding.check.problem, "metadata": metadata}
    return dg.AssetCheckResult(
        asset_key=key.asset_key, check_name=key.name, passed=finding.passed, severity=severity, **details
    )
