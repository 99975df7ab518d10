"""What an analysis returns, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jaxsampler.common.outputs import output_folder

from .findings.record import Findings, stack
from .report.files import FILES, write_files


@dataclass(frozen=True, repr=False, eq=False)
class Result(Findings):
    """One focal group's `Findings`, which can be saved."""

    def save(self, folder: str | Path, overwrite: bool = False, command: str = "") -> Path:
        """Write the tables as CSV, and a report that quotes `command`. Return the report's path."""
        return _save({"": self}, folder, overwrite, command)

    def __repr__(self) -> str:
        return (
            f"<Result: {len(self.metrics):,} sites, {len(self.tables):,} tables by "
            f"{self.settings.method!r}, {self.metrics['discovery'].sum():,} discoveries>"
        )


@dataclass(frozen=True)
class GroupResults:
    """A `Result` for each focal group, and their tables stacked with the group in front."""

    groups: dict[str, Result]

    def __getitem__(self, group: str) -> Result:
        return self.groups[group]

    @property
    def overall(self) -> pd.DataFrame:
        return stack(self.groups, "overall")

    @property
    def metrics(self) -> pd.DataFrame:
        return stack(self.groups, "metrics")

    @property
    def check(self) -> pd.DataFrame:
        return stack(self.groups, "check")

    @property
    def ranks(self) -> pd.DataFrame:
        return stack(self.groups, "ranks")

    def save(self, folder: str | Path, overwrite: bool = False, command: str = "") -> Path:
        """Write the same files as `Result.save`, with every group in each."""
        return _save(self.groups, folder, overwrite, command)


def _save(groups: Mapping[str, Result], folder: str | Path, overwrite: bool, command: str) -> Path:
    with output_folder(folder, FILES, overwrite) as staging:
        write_files(groups, staging, command)
    return Path(folder) / "report.html"
