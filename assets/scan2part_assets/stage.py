"""Turns a function of the run's `Build` into an asset that carries that stage's checks."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dagster as dg

from scan2part_assets.resources import ThisRun, plain_failures
from scan2part_core.stages.build import Build
from scan2part_core.stages.checks import Finding
from scan2part_core.stages.review import CHECKS

GROUP = "dataset"


class Made(NamedTuple):
    key: str  # the asset's data version
    metadata: dict[str, Any]


Stage = Callable[[Build], Made]


def stage(
    deps: Sequence[str] = (), *, kinds: Sequence[str] = (), revision: int = 1
) -> Callable[[Stage], dg.AssetsDefinition]:
    """The function's name and docstring become the asset's."""

    def define(make: Stage) -> dg.AssetsDefinition:
        name = make.__name__
        checks = {check: spec for check, spec in CHECKS.items() if spec.stage == name}

        @dg.asset(
            name=name,
            description=inspect.getdoc(make),
            group_name=GROUP,
            deps=deps,
            kinds=set(kinds),
            code_version=str(revision),
            check_specs=[
                dg.AssetCheckSpec(check, asset=name, description=spec.description, blocking=spec.may_block)
                for check, spec in checks.items()
            ],
        )
        def materialize(this_run: dg.ResourceParam[ThisRun]) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
            with plain_failures():
                made = make(this_run.build)
                findings = [spec.ask(this_run.build) for spec in checks.values()]
            yield dg.MaterializeResult(data_version=dg.DataVersion(made.key), metadata=made.metadata)
            yield from map(_check_result, findings)

        return materialize

    return define


def _check_result(finding: Finding) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.ERROR if finding.blocking else dg.AssetCheckSeverity.WARN
    if finding.passed:
        return dg.AssetCheckResult(check_name=finding.name, passed=True, severity=severity)
    metadata: dict[str, Any] = {
        "summary": str(finding),
        "count": len(finding.offenders),
        "offenders": dg.MetadataValue.json(finding.offenders),
    }
    return dg.AssetCheckResult(
        check_name=finding.name, passed=False, severity=severity, description=finding.problem, metadata=metadata
    )
