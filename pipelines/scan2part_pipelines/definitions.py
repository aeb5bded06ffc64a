"""What `workspace.yaml` and `scan2part ui` load: the graph of `$SCAN2PART_HOME`."""

from scan2part_pipelines.deployment import definitions_for

defs = definitions_for()
