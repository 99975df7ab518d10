"""What a result says, in plain words, for the report and the terminal."""

import pandas as pd

from jaxsampler.common.wording import counted

from ..findings.record import Findings


def solid_findings(result: Findings) -> pd.DataFrame:
    """The sites that survive the false-discovery-rate correction, strongest first."""
    table = result.metrics[result.metrics["discovery"]].sort_values("p_value")
    return table.assign(over=table["composition"] > table["area_composition"])


def headline(result: Findings) -> str:
    """The main finding."""
    solid, sites = solid_findings(result), counted(len(result.metrics), "site")
    if solid.empty:
        return (
            f"Among {sites}, none differs from its area by more than chance and sampling error "
            "can explain. That does not show that they are proportional: a site with few clients "
            "can hide a large difference."
        )
    over = int(solid["over"].sum())
    under = len(solid) - over
    differ = "differs from its area" if len(solid) == 1 else "differ from their areas"
    return (
        f"{len(solid):,} of {sites} {differ} by more than chance and sampling error can explain: "
        f"{over or 'none'} with more focal clients than the area suggests, "
        f"and {under or 'none'} with fewer."
    )


def cautions(result: Findings) -> list[str]:
    """Where the replicated tables missed their target, then the notes on the input."""
    check, said = result.check, []
    if missed := int((~check["ok"]).sum()):
        said.append(
            f"At {counted(missed, 'site')} the replicated tables vary more or less than their "
            "target, so the bounds there are too wide or too narrow. See the check of variation."
        )
    return said + result.notes
