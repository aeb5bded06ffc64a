"""What `workspace.yaml` and `scan2part ui` load: the graph of `$SCAN2PART_HOME`."""

from scan2part_core.config.home import Home
from scan2part_pipelines.graph import define
from scan2part_pipelines.outline import Outline

_home = Home.at()
defs = define(_home, Outline.last_valid(_home))
