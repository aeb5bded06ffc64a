"""Which code is running."""

import json
import subprocess
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path


def code_revision() -> str:
    """The release, and the commit if this is a checkout or was installed from one."""
    installed, checkout = distribution("scan2part"), Path(__file__).parents[2]
    commit = json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id", "")
    if (checkout / ".git").exists():
        with suppress(OSError):
            describe = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            commit = subprocess.run(describe, cwd=checkout, capture_output=True, text=True).stdout.strip()
    return f"{installed.version}+{commit}" if commit else installed.version
