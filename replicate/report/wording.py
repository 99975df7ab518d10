"""What a result says, in plain words, for the report and the terminal."""

import numpy as np
import pandas as pd

from jaxsampler.common.wording import counted, listing

from ..findings.record import Findings

_LEVEL = 0.05
_NEAR_EQUAL = (0.8, 1.25)


def solid_findings(result: Findings) -> pd.DataFrame:
    """The sites that survive the false-discovery-rate correction, strongest first."""
    table = result.metrics[result.metrics["discovery"]].sort_values("p_value")
    return table.assign(over=table["composition"] > table["area_composition"])


def group_label(result: Findings, name: str = "") -> str:
    """The user's words for the group."""
    return result.settings.focal_label or name or "the focal group"


def verdict(result: Findings) -> str:
    """One of "disparity", "equal" and "unclear". Only a narrow interval can show equality."""
    overall = result.overall
    low, high = overall["risk_ratio_low"], overall["risk_ratio_high"]
    if (low >= 1 or high <= 1) and overall["p_value"] <= _LEVEL:
        return "disparity"
    near = _NEAR_EQUAL[0] <= low and high <= _NEAR_EQUAL[1]
    agreed = not (sites_differ(result) or result.metrics["discovery"].any())
    return "equal" if near and agreed else "unclear"


def sites_differ(result: Findings) -> bool:
    """Whether the sites' ratios differ among themselves by more than chance."""
    return bool(result.overall["heterogeneity_p_value_adjusted"] <= _LEVEL)


def headline(result: Findings, name: str = "") -> str:
    """The finding for all sites together."""
    overall, label = result.overall, group_label(result, name)
    if not overall["sites"]:
        why = "too few sites can be shown" if result.withheld.any() else "no site could be tested"
        return f"There is no overall finding for {label}: {why}."
    ratio, low, high = (overall[f"risk_ratio{end}"] for end in ("", "_low", "_high"))
    span = f"{figure(low)} or more" if np.isinf(high) else f"{figure(low)} to {figure(high)}"
    over = f"Across {counted(int(overall['sites']), 'site')}"
    if np.isnan(ratio):
        said = f"{over}, all clients are among {label} (95% interval of the risk ratio: {span})."
    else:
        said = (
            f"{over}, the chance of being a client is {figure(ratio)} times as high for {label} "
            f"as for others in the same area (95% interval {span})."
        )
    if (kind := verdict(result)) == "disparity":
        return f"{'Over' if low >= 1 else 'Under'}-representation overall. {said}"
    if kind == "equal":
        return f"Close to proportional overall. {said}"
    if _NEAR_EQUAL[0] <= low and high <= _NEAR_EQUAL[1]:
        return f"Close to proportional on average, but not at every site. {said}"
    return f"No clear answer overall. {said} That rules out neither equality nor a real disparity."


def about_sites(result: Findings) -> str:
    """How many sites could be tested, and how many stand out on their own."""
    table, solid = result.metrics, solid_findings(result)
    tested, over = int(table["p_value"].count()), int(solid["over"].sum())
    said = f"{tested:,} of {counted(len(table), 'site')} could be tested one by one"
    said += f" ({result.withheld.sum():,} withheld)." if result.withheld.any() else "."
    if not tested:
        return said
    if solid.empty:
        return (
            f"{said} None differs from its area by more than chance and sampling error can "
            "explain, though a site with few clients can hide a large difference."
        )
    differ = "differs from its area" if len(solid) == 1 else "differ from their areas"
    return (
        f"{said} Of those, {len(solid):,} {differ} by more than chance and sampling error can "
        f"explain: {over or 'none'} with more clients from the group than the area suggests, "
        f"and {len(solid) - over or 'none'} with fewer."
    )


def figure(ratio: float) -> str:
    """A ratio to two significant digits, and to three just above 1."""
    digits = 3 if 1 <= ratio < 1.5 else 2
    return np.format_float_positional(ratio, digits, fractional=False, trim="-")


def _withholding(result: Findings) -> list[str]:
    names, limit = result.metrics.index[result.withheld], result.settings.suppress
    if names.empty:
        return []
    why = "its input is suppressed" if limit is None else f"a count is under {limit} or suppressed"
    said = f"Withheld where {why} ({counted(len(names), 'site')}): {listing(names)}. "
    if result.overall["sites"] and np.isnan(result.overall["observed"]):
        return [
            f"{said}The overall finding includes those whose counts are known, so it is rounded "
            "and its totals are withheld. Everything else is worked out without them."
        ]
    return [
        f"{said}Every figure is worked out without them, the overall one too. Sites with small "
        "counts can differ from the others."
    ]


def cautions(result: Findings) -> list[str]:
    """What is withheld, where the tables missed their target, and the notes on the input."""
    check, said = result.check, _withholding(result)
    if missed := int((~check["ok"]).sum()):
        said.append(
            f"At {counted(missed, 'site')} the replicated tables vary more or less than their "
            "target, so the bounds there are too wide or too narrow. See the check of variation."
        )
    return said + result.notes
