"""What the commands do: read files, call the library, and print."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.outputs import claim_folder, replacing, write_sheet
from jaxsampler.common.tables import find_column, fold, read_table
from jaxsampler.common.wording import counted

from . import findings
from .acs import find_variable, read_acs
from .analysis import analyze, analyze_groups
from .areas import FOCAL, TOTAL, join_areas, service_areas
from .geography import geography_level
from .gvf import fit_gvf
from .result import FILES, GroupResults, Result
from .settings import Settings
from .simulate import simulate_sites
from .sites import split_terms

_PER_GROUP = ("focal_clients", "focal_population", "focal_moe", "replicates", "reference_risk")
_PASSED_ON = (
    *("site", "clients", "population", "population_moe", "population_replicates", "method"),
    *("num_tables", "seed", "fdr", "min_cell_size", "min_n_size", "e_formula_errors"),
)


def analyze_files(given: Mapping[str, Any]) -> None:
    """Run `jaxreplicate analyze` on its parsed command line."""
    options = {name: given[name] for name in _PASSED_ON} | _parse_numbers(given)
    groups = _groups(given)
    from_census = bool(given["census"] or given["areas"])
    folder = claim_folder(given["out"], FILES + ("areas.csv",) * from_census, given["overwrite"])
    counts = [given["clients"], *(group["focal_clients"] for group in groups.values())]
    expected = [given["site"], *(name for count in counts for name in split_terms(count))]
    sites = read_table(given["sites"], expected)
    if from_census:
        sites = _add_populations(sites, given, groups, options)
    result: Result | GroupResults
    if len(groups) > 1 or given["group"]:
        result = analyze_groups(sites, groups, **options)
    else:
        result = analyze(sites, **next(iter(groups.values())), **options)
    if from_census:
        write_sheet(sites, folder / "areas.csv")
    _finish(result, folder, _command_line(given))


def run_demo(out: Path, seed: int, overwrite: bool) -> None:
    """Run `jaxreplicate demo`."""
    sites = simulate_sites(seed=Settings(seed=seed).seed)
    folder = claim_folder(out, (*FILES, "sites.csv"), overwrite)
    sites.attrs["notes"] = ["These sites are simulated."]
    write_sheet(sites, folder / "sites.csv")
    result = analyze(sites, focal_moe="focal_moe", seed=seed)
    command = f"jaxreplicate analyze sites.csv --focal-moe focal_moe --seed {seed}"
    _finish(result, folder, command)


def fit_file(
    file: Path,
    variable: str | None,
    level: str | None,
    estimate: str | None,
    moe: str | None,
    minimum: float,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Run `jaxreplicate gvf`."""
    if bool(estimate) != bool(moe) or (estimate and (variable or level)):
        raise InputError("Give --variable for a Census file, or both --estimate and --moe.")
    folder = out and claim_folder(out, ["gvf.csv", "gvf.png"], overwrite)
    if estimate and moe:
        table = read_table(file, [estimate, moe])
    else:
        table, estimate, moe = _census_rows(file, variable, level), "estimate", "moe"
    fit = fit_gvf(table[find_column(table, estimate)], table[find_column(table, moe)], minimum)
    print(f"b = {fit.b:.4f}, from {counted(len(fit.points), 'estimate')}")
    print(f"By ordinary least squares, which small counts dominate: b = {fit.b_least_squares:.4f}")
    print("With an intercept: a = {:.3g}, b = {:.4f}".format(*fit.intercept_form))
    print("\nFitted margin over published margin (1 is a perfect fit):")
    print(fit.summary().reset_index().to_string(index=False, float_format="{:.2f}".format))
    for reason, number in fit.left_out.items():
        print(f"Left out {counted(number, 'row')}: {reason}.")
    for note in table.attrs.get("notes", []):
        print(f"Note: {note}")
    if folder:
        from matplotlib.figure import Figure

        from .plots import plot_gvf

        figure = Figure(figsize=(7, 4.5), layout="constrained")
        plot_gvf(fit, figure.subplots())
        write_sheet(fit.points, folder / "gvf.csv")
        with replacing(folder / "gvf.png") as partial:
            figure.savefig(partial, dpi=144)


def _census_rows(file: Path, variable: str | None, level: str | None) -> pd.DataFrame:
    census = read_acs(file)
    notes, variables = list(census.attrs["notes"]), census["variable"].unique().tolist()
    if variable is None and len(variables) > 1:
        raise InputError(
            f"{file.name} has {len(variables)} variables, such as {', '.join(variables[:5])}. "
            "Choose one with --variable."
        )
    rows = census[census["variable"] == find_variable(census, variable or variables[0])]
    levels = geography_level(rows["geoid"])
    known = levels.value_counts().index.tolist()
    chosen = [
        name for name in known if fold(level or "") in map(fold, ["", name, *name.split(" or ")])
    ]
    if not chosen:
        raise InputError(f"{file.name} has no level {level!r}. It has {', '.join(known)}.")
    if len(known) > 1:
        notes.append(f"Only the {chosen[0]} rows were fitted; --level chooses another.")
    rows = rows[levels == chosen[0]]
    rows.attrs["notes"] = notes
    return rows


def _parse_numbers(given: Mapping[str, Any]) -> dict[str, Any]:
    def parse(option: str, text: str, kind: type, example: str) -> tuple[Any, ...]:
        try:
            return tuple(kind(part) for part in text.split(","))
        except ValueError:
            raise InputError(f"--{option} is {text!r}. Write it like {example}.") from None

    options: dict[str, Any] = {
        "percentiles": parse("percentiles", given["percentiles"], float, "10,90"),
        "top": parse("top", given["top"], int, "5,10"),
    }
    try:
        options["b"] = float(given["b"])
    except (TypeError, ValueError):
        options["b"] = given["b"]  # Absent, a preset, or something that the settings refuse.
    if given["scenario"]:
        named = [text.rpartition("=") for text in given["scenario"]]
        options["scenarios"] = {
            name or added: parse("scenario", added, int, "three_more=3,0")
            for name, _, added in named
        }
        if len(options["scenarios"]) < len(named):
            raise InputError("Two scenarios have the same name. Rename one.")
    return options


def _groups(given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    lists = {"focal_clients": ["focal_clients"], "focal_population": ["focal_population"]}
    lists |= {role: given[role] for role in _PER_GROUP if given[role]}
    names = given["group"] or lists["focal_clients"]
    if len(set(names)) < len(names):
        raise InputError(f"The groups {list(names)} must have different names. Use --group.")
    for role, values in lists.items():
        if len(values) != len(names):
            raise InputError(
                f"--{role.replace('_', '-')} is needed once for each of the "
                f"{counted(len(names), 'group')}, not {counted(len(values), 'time')}."
            )
    return {name: {role: lists[role][i] for role in lists} for i, name in enumerate(names)}


def _add_populations(
    sites: pd.DataFrame,
    given: Mapping[str, Any],
    groups: dict[str, dict[str, Any]],
    options: dict[str, Any],
) -> pd.DataFrame:
    """Add each group's Census columns to the sites, and point `groups` and `options` at them."""
    if not (given["census"] and given["areas"] and given["focal_population"]):
        raise InputError(
            "Service areas need --census and --areas, with Census variables in --focal-population "
            "and --population, such as B02001_003 and B02001_001."
        )
    for role in ("focal_moe", "population_moe", "replicates", "population_replicates"):
        if given[role]:
            raise InputError(f"Leave out --{role.replace('_', '-')}: it comes from --census.")
    census = read_acs(given["census"])
    members = read_table(given["areas"], [given["site"], given["geography"]])
    names = {key: given[key] for key in ("site", "geography", "share")}
    blocks = []
    for name, group in groups.items():
        areas = service_areas(
            census, members, group["focal_population"], given["population"], **names
        )
        joined = join_areas(sites, areas, given["site"])
        is_focal = joined.columns.str.startswith(FOCAL)
        prefix = f"{name}_" if len(groups) > 1 else ""
        blocks.append(joined.loc[:, is_focal].add_prefix(prefix))
        group |= {"focal_population": prefix + FOCAL[0], "focal_moe": prefix + FOCAL[1]}
        if f"{FOCAL[2]}1" in joined:
            group["replicates"] = prefix + FOCAL[2]
    options |= {"population": TOTAL[0], "population_moe": TOTAL[1]}
    if f"{TOTAL[2]}1" in joined:
        options["population_replicates"] = TOTAL[2]
    if options["b"] is not None and options["method"] is None:
        options["method"] = "gvf"  # The user asked for b; the margins merely came with the file.
    added = pd.concat([*blocks, joined.loc[:, ~is_focal]], axis=1)
    notes = [*sites.attrs.get("notes", []), *joined.attrs["notes"]]
    if len(replaced := sites.columns.intersection(added.columns)):
        notes.append(f"The Census figures were used, not the sites' own {', '.join(replaced)}.")
    table = pd.concat([sites.drop(columns=replaced), added], axis=1)
    table.attrs = sites.attrs | {"notes": notes}
    return table


def _command_line(given: Mapping[str, Any]) -> str:
    words = ["jaxreplicate", "analyze", str(given["sites"])]
    for name, value in given.items():
        if name not in ("sites", "out", "overwrite") and value is not None:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{name.replace('_', '-')}", str(each)]
    return shlex.join(words)


def _finish(result: Result | GroupResults, folder: Path, command: str) -> None:
    report = result.save(folder, overwrite=True, command=command)
    groups = result.groups if isinstance(result, GroupResults) else {"": result}
    for name, one in groups.items():
        print(f"{name}: " * bool(name) + findings.headline(one))
    for caution in dict.fromkeys(
        text for one in groups.values() for text in findings.cautions(one)
    ):
        print(f"Note: {caution}")
    print(f"Report: {report}")
