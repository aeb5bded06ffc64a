"""The few settings that decide which assets and schedules exist."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass

import dagster as dg

from scan2part_assets.experiments import data_asset
from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.io.cache import read_cached, write_cached
from scan2part_core.stages.build import Overrides, by_section, settings_errors
from scan2part_core.stages.dag import build_stages
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_training.catalog import PRESETS, experiment_tables, parse_experiments


@dataclass(frozen=True)
class Outline:
    key_prefix: str
    cron: str
    stage_assets: dict[str, list[str]]
    experiments: dict[str, str]  # the asset that each is trained on
    families: dict[str, list[str]]  # the experiments of each family that has any
    follows: dict[str, str]  # for each whose `init` names another experiment, that one

    @classmethod
    def of(cls, home: Home, settings: Settings) -> "Outline":
        """This also validates the settings that core cannot."""
        _check_cron(home, settings.schedule.cron)
        experiments = parse_experiments(experiment_tables(settings), home.settings_file)
        families: dict[str, list[str]] = {}
        for name, experiment in experiments.items():
            families.setdefault(PRESETS[experiment.preset].name, []).append(name)
        return cls(
            settings.dagster.key_prefix,
            settings.schedule.cron,
            {name: stage.asset_names(settings) for name, stage in build_stages().items()},
            {name: data_asset(name, experiment) for name, experiment in experiments.items()},
            families,
            {name: one.follows for name, one in experiments.items() if one.follows in experiments},
        )

    @classmethod
    def last_valid(cls, home: Home) -> "Outline":
        """Never fails: an error at import would take every asset out of the UI. The sensor shows the error."""
        kept = home.cache / "outline.json"
        try:
            outline = cls.of(home, home.settings())
        except Scan2PartError:
            with suppress(TypeError):
                if (
                    cached := cls(**json.loads(read_cached(kept) or "{}"))
                ).stage_assets.keys() == build_stages().keys():
                    return cached
            return cls.of(home, Settings())
        write_cached(kept, json.dumps(asdict(outline)).encode())
        return outline

    def find_errors(self, home: Home, overrides: Overrides | None = None) -> dict[str, str]:
        """What is wrong with the settings, by its section's asset; `source_settings` stands for the rest."""
        if not (errors := settings_errors(home, overrides)):
            try:
                Outline.of(home, home.settings())
            except Scan2PartError as error:
                errors = by_section(error)
        assets = {section: stage.name for section, stage in SETTINGS_STAGES.items()}
        assets |= {f"experiments.{name}": f"experiment_{name}" for name in self.experiments}
        messages: dict[str, list[str]] = {}
        for section, found in errors.items():
            messages.setdefault(assets.get(section, assets["sources"]), []).append(str(found))
        return {asset: "\n".join(lines) for asset, lines in messages.items()}


def _check_cron(home: Home, cron: str) -> None:
    try:
        if cron:
            dg.ScheduleDefinition("check", cron_schedule=cron, job_name="build")
    except dg.DagsterInvalidDefinitionError:
        cause = f"schedule.cron is {cron!r}, which is no cron schedule"
        raise InputError(home.settings_file, cause, 'write five fields, such as "0 2 * * *", or "" for never') from None
