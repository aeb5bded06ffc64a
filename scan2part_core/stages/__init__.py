"""The DAG that leads from the settings and sources to a published version. Start at `dag.py`."""
