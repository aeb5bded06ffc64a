"""The form and the credential that open a licence-gated host."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Access:
    title: str
    form: str
    variable: str  # of the environment, with the user's credential
    credential: str
    files: str

    def by_download(self, source: str) -> str:
        return f"set {self.variable} to {self.credential}, and run `scan2part download {source} --accept-terms`"
