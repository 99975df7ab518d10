"""Which answers are suspect, and what predicts hiding."""

import numpy as np
import pandas as pd
import pytest

from jaxsampler import InputError
from jaxsampler.data.evidence import left_to_the_prior

ITEMS = ["y", "z"]


@pytest.fixture
def df(df):
    return df.assign(z=1 - df["y"], mode=np.resize(["web", "phone", "visit"], len(df)))


def hiding_terms(survey):
    return survey.report_recipe.terms[1:] if survey.report_recipe else ()


def test_each_item_has_its_own_suspect_rows(read, df):
    survey = read(df, items=ITEMS, suspect={"Z": "form == 'old'"})
    assert survey.suspect.T.tolist() == [[False] * len(df), (df["form"] == "old").tolist()]
    assert read(df, items=ITEMS, sensitivity=(0.6, 0.8)).suspect.all()
    survey = read(df, items=ITEMS, suspect={"y": True}, sensitivity=np.array([0.6, 0.8]))
    assert survey.suspect.sum(axis=0).tolist() == [len(df), 0]
    assert survey.spec.sensitivity == {"y": [0.6, 0.8]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"suspect": {"age": "form == 'old'"}}, "'age', which is not among the items"),
        ({"suspect": {"y": "age > 0"}}, "nothing identifies under-reporting of 'y'"),
        ({"sensitivity": {"y": (0.6, 0.8)}}, "nothing identifies under-reporting of 'z'"),
        ({"sensitivity": (60, 80)}, r"\(60, 80\). Give the low and the high"),
        ({"sensitivity": (0.8, 0.6)}, "Give the low and the high"),
        ({"sensitivity": 0.7}, "Give the low and the high"),
        ({"suspect": {"y": "age > 50"}, "sensitivity": {"z": (0.6, 0.8)}}, "'z', for which no row"),
        ({"overreported": "y"}, "'y', for which no row is suspect"),
        ({"report_covariates": "sex"}, "no answer is suspect"),
        ({"suspect": "age > 50", "report_covariates": "z"}, "both an item and in report_cov"),
    ],
)
def test_designs_that_cannot_work_are_refused(read, df, options, message):
    with pytest.raises(InputError, match=message):
        read(df, items=ITEMS, **options)


@pytest.mark.parametrize(
    ("suspect", "covariates", "terms"),
    [
        ("mode != 'web'", None, ("mode[T.visit]",)),
        ("mode != 'web'", "mode", ()),
        ("mode == 'phone'", None, ()),
        ({"y": "mode == 'phone'", "z": "mode == 'visit'"}, None, ()),
        ("`mode code` > 1", None, ("C(`mode code`)[T.3]",)),
        ("age > 40", None, ("age",)),
        ("isna(who) or who != 'web'", None, ("who[T.<missing>]",)),
        ("spelt", None, ()),
        ({"y": "z == 1 or form == 'old'"}, "form", ()),
    ],
)
def test_a_column_that_suspect_names_predicts_hiding_if_it_varies(
    read, df, suspect, covariates, terms
):
    df["mode code"] = df["mode"].map({"web": 1, "phone": 2, "visit": 3})
    df["who"] = df["mode"].replace("visit", None)
    df["spelt"] = df["mode"].map({"web": "no", "phone": "yes", "visit": "Y"})
    survey = read(df, covariates, ITEMS, suspect=suspect)
    assert hiding_terms(survey) == terms
    assert any("so it predicts hiding" in note for note in survey.notes) == bool(terms)


@pytest.mark.parametrize(("ids", "suspect"), [("{}", "id > 30"), ("r{}", "id != 'r0'")])
def test_an_identifier_does_not_predict_hiding(read, df, ids, suspect):
    survey = read(df.assign(id=[ids.format(k) for k in range(len(df))]), suspect=suspect)
    assert not hiding_terms(survey)
    assert "'id', which has too many values" in " ".join(survey.notes)


def test_predictors_of_hiding_need_no_value_in_trusted_rows(read, df):
    old = df["form"] == "old"
    df["minutes"] = df["age"].where(old)
    survey = read(df, "sex", suspect="form == 'old'", report_covariates="minutes + sex")
    assert hiding_terms(survey) == ("minutes",)
    values = survey.report_design @ np.linalg.inv(survey.report_recipe.scaling.to_original)
    np.testing.assert_allclose(values[old, 1], df["minutes"][old])
    assert "'sex' is in both covariates and report_covariates" in " ".join(survey.notes)


@pytest.mark.parametrize(("admitting", "said"), [(39, True), (40, False)])
def test_too_few_trusted_answers_leave_the_correction_to_the_prior(read, admitting, said):
    rows = np.arange(1000)
    df = pd.DataFrame({"old": rows >= 300, "y": rows % 300 < admitting, "site": rows % 2})
    assert bool(left_to_the_prior(read(df, suspect="old"))) == said
    turned = read(df.assign(y=~df["y"]), suspect="old", overreported="y")
    assert ['say "no"' in note for note in left_to_the_prior(turned)] == [True] * said
    assert len(left_to_the_prior(read(df, suspect="old", by="site"))) == 2
