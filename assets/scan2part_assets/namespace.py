"""The names of one home's definitions. `[dagster] key_prefix` lets several homes share a deployment."""

import re
from dataclasses import dataclass

import dagster as dg


@dataclass(frozen=True)
class Namespace:
    prefix: str = ""

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*filter(None, self.prefix.split("/")), asset])

    def name(self, name: str) -> str:
        """For a job, step, group, sensor, schedule or resource."""
        return re.sub(r"\W", "_", f"{self.prefix}_{name}") if self.prefix else name
