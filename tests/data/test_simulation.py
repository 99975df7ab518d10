import numpy as np
import pytest

import jaxsampler as js


@pytest.mark.parametrize(
    ("model", "covariates"), [("probit", 0), ("underreport", 3), ("cr-probit", 8)]
)
def test_weighted_true_answers_estimate_the_population_rates(model, covariates):
    rows = 200_000
    data, rates = js.simulate(rows, covariates=covariates, model=model, clusters=rows)
    true, share = data.filter(like="true_").to_numpy(), data["weight"].to_numpy() / rows
    estimate = share @ true
    se = np.sqrt(share**2 @ (true - estimate) ** 2)
    assert (np.abs(estimate - rates) < 4 * se).all()
    assert (true.mean(axis=0) - rates > 4 * se).all()


def test_only_suspect_yes_answers_are_hidden():
    data, rates = js.simulate(missing_share=0.1)
    recorded = data[rates.index].to_numpy(float, na_value=np.nan)
    true, old = data.filter(like="true_").to_numpy(), data["old"].to_numpy(bool)
    assert not (recorded > true).any()
    assert not (recorded < true)[~old].any()
    assert (recorded < true)[old].any(axis=0).all()
    assert abs(np.isnan(recorded).mean() - 0.1) < 4 * np.sqrt(0.1 * 0.9 / recorded.size)
    assert data.equals(js.simulate(missing_share=0.1).data)


def test_hiding_by_learning_and_by_group():
    def answers(**options):
        data = js.simulate(40_000, hidden_share=0, **options).data
        old = data[data["old"] == 1]
        return old, old.filter(regex="^s.$").to_numpy(), old.filter(like="true_").to_numpy()

    _, recorded, true = answers(learning_share=0.5)
    first = (true == 1) & (true.cumsum(axis=1) == 1)
    assert recorded[first].all()
    second = recorded[(true == 1) & (true.cumsum(axis=1) == 2)]
    assert abs(second.mean() - (1 - 0.5 * 0.9)) < 4 * 0.5 / np.sqrt(len(second))

    old, recorded, same = answers(group_hidden_share=0.5)
    assert (same == true).all()
    hidden = (recorded < true).any(axis=1)
    assert hidden[old["x2"] == 1].any() and not hidden[old["x2"] == 0].any()


@pytest.mark.parametrize(
    "options",
    [
        {"rows": 0},
        {"model": "logit"},
        {"suspect_share": 1},
        {"learning_share": -1},
        {"group_hidden_share": 0.5, "covariates": 1},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(js.InputError, match=next(iter(options))):
        js.simulate(**options)
