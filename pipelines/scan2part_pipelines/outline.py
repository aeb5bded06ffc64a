"""The few settings that decide which assets and schedules exist."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass

from dagster._utils.schedules import is_valid_cron_string  # the only judge of what a schedule accepts

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.io.cache import read_cached, write_cached
from scan2part_training.catalog import experiment_tables, parse_experiments
from scan2part_training.voxels.recipes import Experiment


@dataclass(frozen=True)
class Outline:
    sizes_cm: list[int]
    cron: str
    experiments: dict[str, list[str]]  # the assets that each is trained on
    compared: list[str]  # the experiments that `results` shows

    @classmethod
    def of(cls, home: Home, settings: Settings) -> "Outline":
        """This also validates the settings that core cannot."""
        if (cron := settings.schedule.cron) and not is_valid_cron_string(cron):
            cause = f"schedule.cron is {cron!r}, which is no cron schedule"
            raise InputError(home.settings_file, cause, 'write five fields, such as "0 2 * * *", or "" for never')
        experiments = parse_experiments(experiment_tables(settings), home.settings_file)
        compared = [name for name, one in experiments.items() if isinstance(one, Experiment)]
        return cls(settings.voxels.sizes_cm, cron, {name: one.upstream for name, one in experiments.items()}, compared)

    @classmethod
    def last_valid(cls, home: Home) -> "Outline":
        """Never fails: an error at import would take every asset out of the UI. The sensor shows the error."""
        kept = home.cache / "outline.json"
        try:
            outline = cls.of(home, home.settings())
        except Scan2PartError:
            with suppress(TypeError):
                return cls(**json.loads(read_cached(kept) or "{}"))
            return cls.of(home, Settings())
        write_cached(kept, json.dumps(asdict(outline)).encode())
        return outline
