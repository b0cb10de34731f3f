import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

import bayesppl as bp
from bayesppl.analytic.conjugacy.beta import BetaUpdate
from models.bioassay import build as bioassay
from models.eight_schools import build as eight_schools
from tests.mcmc.test_gibbs import hand_written, own_logp_by_enumeration
from tests.support import QUIET, corpus_case

Y = np.array([1.2, -0.3, 0.8, 2.1, 0.4])


def mean_by_quad(density, low, high, **options):
    moments = [
        integrate.quad(lambda x, k=k: x**k * density(x), low, high, **options)[0] for k in (0, 1)
    ]
    return moments[1] / moments[0], moments[0]


def test_beta_with_groups_several_likelihoods_and_data():
    with pm.Model(coords={"arm": ["a", "b"]}) as model:
        theta = pm.Uniform("theta", 0, 1, dims="arm")
        group = pm.Data("group", [0, 1, 1])
        pm.Bernoulli("rows", theta[group], observed=[1, 1, 0])
        pm.Binomial("counts", [10, 20], pm.Deterministic("same", theta), observed=[3, 4])
    assert repr(bp.exact(model)["theta"]["b"]) == "Beta(6, 18)"
    model.set_data("group", [1, 1, 1])
    post = bp.exact(model)
    assert (repr(post["theta"]["a"]), post.method) == ("Beta(4, 8)", "closed form")
    evidence = special.comb(10, 3) * special.comb(20, 4) * special.beta(4, 8) * special.beta(7, 18)
    assert post.evidence == pytest.approx(evidence) and "sampler alone" in repr(post)


def test_gamma_and_dirichlet_in_separate_parts():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 3, shape=2)
        pm.Poisson("events", rate[[0, 1, 1]] * np.array([2.0, 0.5, 0.0]), observed=[4, 1, 0])
        pm.Exponential("waits", pm.Exponential("hazard", 3), observed=[0.5, 1.5])
        table = pm.Dirichlet("table", np.ones((2, 3)))
        pm.Categorical("labels", table[[0, 0, 1]], observed=[2, 2, 0])
        pm.Multinomial("counts", 4, table[1], observed=[1, 0, 3])
    post = bp.exact(model)
    assert (list(post["rate"].a), list(post["rate"].rate)) == ([6, 3], [5, 3.5])
    assert repr(post["hazard"]) == "Gamma(3, 5)" and post["table"].a.tolist() == [
        [1, 1, 3],
        [3, 1, 4],
    ]


def test_linear_regression_with_known_noise():
    x = np.c_[np.arange(5.0), [1, 0, 0, 1, 1]]
    with pm.Model() as model:
        slopes, level = pm.Normal("slopes", 1, 2, shape=2), pm.Normal("level", 0, 3)
        pm.Normal("y", level + x @ slopes, 0.5, observed=Y)
        pm.Deterministic("prediction", level + 2 * slopes[0])
    design, prior = np.c_[x, np.ones(5)], np.diag([4.0, 4, 9])
    marginal = stats.multivariate_normal(
        design @ [1, 1, 0], design @ prior @ design.T + np.eye(5) / 4
    )
    gain = prior @ design.T @ np.linalg.inv(marginal.cov)
    mean, cov = [1, 1, 0] + gain @ (Y - marginal.mean), prior - gain @ design @ prior
    post = bp.exact(model)
    assert [*post["slopes"].mean(), post["level"].mean()] == pytest.approx(mean)
    assert post["level"].var() == pytest.approx(cov[2, 2])
    assert post.log_evidence == pytest.approx(marginal.logpdf(Y))

    rng = np.random.default_rng(0)
    for right, spread in ((True, cov), (False, np.diag(np.diag(cov)))):
        x = rng.multivariate_normal(mean, spread, (4, 1000))
        draws = {"slopes": x[..., :2], "level": x[..., 2], "prediction": x[..., 2] + 2 * x[..., 0]}
        outcomes = bp.validate(model, draws).table.groupby("quantity")["outcome"].first()
        assert (outcomes["prediction"] == outcomes["slopes[1] with level"] == "agree") == right


def test_discrete_models_equal_their_own_logp():
    states, logs = own_logp_by_enumeration(hand_written())
    post, weights = bp.exact(hand_written()), special.softmax(logs)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-5)
    assert post["level"].prob(-1) == pytest.approx(weights @ (states[:, 1] == 0), rel=1e-5)
    assert post["flags"].prob(1) == pytest.approx(weights @ states[:, 3:5], rel=1e-5)
    assert "wide" in set(bp.testing.assert_agrees(hand_written()).table["quantity"])


def test_a_corpus_network_read_back(corpus):
    case, answers = corpus_case(corpus, "hepar2")
    post = bp.exact(case.to_pymc())
    assert post.log_evidence == pytest.approx(answers["log_evidence"])
    for name, probs in post.marginals().items():
        assert probs == pytest.approx(case.exact()[name].probs)


def beta_near_miss(kind):
    with pm.Model() as model:
        if kind == "truncated":
            theta = pm.Truncated("theta", pm.Beta.dist(2, 2), lower=0.5, upper=0.9)
        elif kind == "narrow uniform":
            theta = pm.Uniform("theta", 0.5, 0.9)
        else:
            cut = (
                pm.distributions.transforms.Interval(0.5, 0.9)
                if kind == "transform"
                else pm.distributions.transforms.logodds
            )
            theta = pm.Beta("theta", 2, 2, default_transform=cut)
        if kind == "potential":
            pm.Potential("tilt", -3 * theta)
        if kind == "censored":
            pm.Censored("y", pm.Binomial.dist(10, theta), lower=3, upper=None, observed=3)
        else:
            pm.Binomial(
                "y", 10, {"flipped": 1 - theta, "scaled": 0.9 * theta}.get(kind, theta), observed=3
            )
    return model


@pytest.mark.parametrize(
    ("kind", "density", "ends"),
    [
        ("truncated", lambda t: t**4 * (1 - t) ** 8, (0.5, 0.9)),
        ("transform", lambda t: t**4 * (1 - t) ** 8, (0.5, 0.9)),
        ("narrow uniform", lambda t: t**3 * (1 - t) ** 7, (0.5, 0.9)),
        ("potential", lambda t: t**4 * (1 - t) ** 8 * np.exp(-3 * t), (0, 1)),
        ("censored", lambda t: t * (1 - t) * stats.binom.cdf(3, 10, t), (0, 1)),
        ("flipped", lambda t: t**8 * (1 - t) ** 4, (0, 1)),
        ("scaled", lambda t: t**4 * (1 - t) * (1 - 0.9 * t) ** 7, (0, 1)),
    ],
)
def test_near_misses_go_to_quadrature(kind, density, ends):
    post = bp.exact(beta_near_miss(kind))
    mean, total = mean_by_quad(density, *ends, epsabs=0)
    assert "quadrature" in post.method and post["theta"].mean() == pytest.approx(mean, abs=1e-5)
    assert integrate.quad(density, *post["theta"].hdi(), epsabs=0)[0] / total == pytest.approx(
        0.95, abs=1e-4
    )


def test_a_shared_parent_is_not_split_and_a_partial_model_says_what_is_left():
    with pm.Model() as model:
        theta = pm.Beta("theta", 1, 1)
        pm.Binomial("y", 10, theta, observed=3)
        pm.Binomial("next", 1000, theta)
        pm.Poisson("later", 5 * theta)
        shared = pm.Gamma("shared", 2, 1)
        pm.Poisson("count", shared, observed=3)
        pm.Normal("size", shared, 1, observed=1.0)
        pm.StudentT("z", 4, mu=pm.Normal("many", shape=5).cumsum(), sigma=1, observed=Y)
    post = bp.exact(model)
    mean, _ = mean_by_quad(lambda r: r**4 * np.exp(-2 * r - (r - 1) ** 2 / 2), 0, 20)
    assert (
        post["shared"].mean() == pytest.approx(mean, abs=1e-5)
        and repr(post["theta"]) == "Beta(4, 8)"
    )
    assert post.methods["theta"] == "closed form" and set(post.unsolved) == {"many"}
    assert post.methods["next"] == post.methods["later"] == "Monte Carlo"
    draws = {name: x.reshape(4, 1000) for name, x in post.draw(4000, random_seed=1).items()}
    check = bp.validate(model, draws)
    assert check.verdict == "inconclusive" and "could not be checked" in check.findings[0]
    assert "z uses it in a way that is not conjugate" in post.unsolved["many"]
    assert check.unchecked["many"] == "the draws lack it"
    assert bp.validate(model, draws, var_names=["theta", "shared"]).verdict == "agree"


@pytest.mark.filterwarnings("ignore:Data in y contains missing")
def test_imputed_data():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=np.array([1.0, np.nan, 2.0]))
    post = bp.exact(model)
    assert (post["mu"].mean(), post["mu"].var()) == pytest.approx((1, 1 / 3), abs=1e-5)


def test_recognition_is_checked_against_the_logp(monkeypatch):
    monkeypatch.setitem(BetaUpdate.priors, "Beta", lambda a, b: (a + 1, b))
    with pytest.raises(bp.NoExactPath, match="theta: what was recognised does not match"):
        bp.exact(bp.examples.coin().to_pymc())


@pytest.mark.parametrize("kind", ["flat", "separated", "unidentified"])
def test_refusals_name_the_variable(kind):
    with pm.Model() as model:
        if kind == "separated":
            pm.Bernoulli("y", logit_p=pm.Flat("b") * np.array([-1.0, 1]), observed=[0, 1])
        elif kind == "unidentified":
            pm.Normal("y", pm.Flat("b", shape=2).sum(), 1, observed=Y)
        else:
            pm.Normal("y", 0, pm.HalfFlat("b"), observed=[1.0])
    with pytest.raises(bp.NoExactPath, match=r"b: .*improper"):
        bp.exact(model)


def test_a_summed_out_variable_that_closely_follows_a_parameter():
    with pm.Model() as model:
        pm.Normal("echo", pm.Logistic("x", 0, 1), 0.02)
    dist, peer = bp.exact(model)["echo"], stats.logistic()
    assert dist.cdf(peer.ppf([0.1, 0.37, 0.8])) == pytest.approx([0.1, 0.37, 0.8], abs=2e-4)


@pytest.mark.parametrize(("nu", "seen"), [(3, 200.0), (3, 1000.0), (1, 1000.0)])
def test_prior_and_data_in_conflict_share_the_mass(nu, seen):
    with pm.Model() as model:
        pm.StudentT("y", nu, mu=pm.StudentT("x", nu, sigma=1), sigma=1, observed=[seen])
    assert bp.exact(model)["x"].cdf(seen / 2) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("cut", [-1, -0.1, 1])
def test_a_hard_constraint(cut):
    with pm.Model() as model:
        pm.Potential("cut", pt.switch(pm.Normal("x") > cut, 0, -np.inf))
    dist, peer = bp.exact(model)["x"], stats.truncnorm(cut, np.inf)
    assert [dist.mean(), *dist.eti()] == pytest.approx(
        [peer.mean(), *peer.interval(0.95)], abs=1e-4
    )


def test_a_parameter_that_bounds_the_data():
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Uniform("top", 0, 100), observed=[1.2, 0.4, 2.2, 3.1, 1.7])
    mean, _ = mean_by_quad(lambda top: top**-5, 3.1, 100, epsabs=0)
    assert bp.exact(model)["top"].mean() == pytest.approx(mean, rel=1e-4)


def test_a_second_narrow_mode_is_found():
    with pm.Model() as model:
        x = pm.Normal("x", 1, 5)
        pm.Normal("y", x**2, 0.01, observed=16.0)
    weights = stats.norm.pdf([-4, 4], 1, 5)
    assert bp.exact(model)["x"].cdf(0) == pytest.approx(weights[0] / weights.sum(), abs=1e-5)


def test_strong_correlation_and_unequal_scales_in_three_dimensions():
    mean, sd = np.array([1e5, -2e-4, 3]), np.array([1e3, 1e-5, 1])
    cov = np.array([[1, 0.9999, 0.5], [0.9999, 1, 0.5], [0.5, 0.5, 1]]) * np.outer(sd, sd)
    with pm.Model() as model:
        x = pm.Flat("x", shape=3)
        z = pt.dot(np.linalg.inv(np.linalg.cholesky(cov)), x - mean)
        pm.Potential("fit", -(z**2).sum() / 2)
    dist = bp.exact(model)["x"]
    assert np.abs([(dist.mean() - mean) / sd, dist.std() / sd - 1]).max() < 1e-5


def test_heavy_tails_have_an_hdi_and_no_mean():
    with pm.Model() as model:
        pm.Cauchy("x", 2, 3)
    dist = bp.exact(model)["x"]
    assert dist.hdi(0.9) == pytest.approx(stats.cauchy(2, 3).interval(0.9), rel=1e-3) and np.isnan(
        dist.mean()
    )


def test_bioassay():
    a, b = np.meshgrid(np.linspace(-8, 14, 500), np.linspace(-10, 80, 500))
    p = special.expit(a[..., None] + b[..., None] * [-0.86, -0.30, -0.05, 0.73])
    weights = (
        stats.binom.pmf([0, 1, 3, 5], 5, p).prod(-1)
        * stats.norm.pdf(a, 0, 10)
        * stats.norm.pdf(b, 0, 20)
    )
    post = bp.exact(bioassay())
    assert [post[n].mean() for n in ("alpha", "beta")] == pytest.approx(
        [np.average(x, weights=weights) for x in (a, b)], rel=1e-5
    )


@pytest.mark.slow
def test_a_change_point():
    counts = np.array([4, 5, 3, 6, 4, 2, 1, 0, 2, 1, 0, 1])
    with pm.Model() as model:
        when = pm.DiscreteUniform("when", 1, 11)
        early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
        pm.Poisson("y", pm.math.switch(np.arange(12) < when, early, late), observed=counts)
    k, before = np.arange(1, 12), np.cumsum(counts)[:-1]
    logs = sum(
        special.gammaln(s + 1) - (s + 1) * np.log(n + 1)
        for s, n in ((before, k), (counts.sum() - before, 12 - k))
    )
    post = bp.exact(model)
    assert post["when"].probs == pytest.approx(special.softmax(logs), abs=1e-6)
    assert post["early"].mean() == pytest.approx(
        special.softmax(logs) @ ((before + 1) / (k + 1)), rel=1e-5
    )
    bp.testing.assert_agrees(model, cores=1, tune=400, chains=2, draws=2000)


@pytest.mark.slow
def test_centred_eight_schools_does_not_pass_when_it_diverges():
    check = bp.validate(eight_schools(centred=True), draws=1000, target_accept=0.8, **QUIET)
    assert check.divergences and check.verdict != "agree"


def posteriordb_model(corpus, name):
    family, variant = name.split("-")
    if family == "eight_schools":
        return eight_schools(centred=True)
    data = {
        k: np.array(v, dtype=float)
        for k, v in json.loads((corpus / f"posteriordb/{family}.json").read_text()).items()
    }
    if family == "earnings":
        y = {"earn": lambda x: x, "logearn": np.log, "log10earn": np.log10}[variant.split("_")[0]](
            data["earn"]
        )
        columns = [data["height"]]
    else:
        y = np.log(data["weight"])
        columns = [np.log(data["diam1"] * data["diam2"] * data["canopy_height"])]
    with pm.Model() as model:
        beta = pm.Flat("beta", shape=len(columns) + 1)
        pm.Normal(
            "y", beta[0] + pt.dot(np.transpose(columns), beta[1:]), pm.HalfFlat("sigma"), observed=y
        )
    return model


def test_posteriordb(corpus):
    for name, reference in json.loads((corpus / "posteriordb/reference.json").read_text()).items():
        post = bp.exact(posteriordb_model(corpus, name))
        for label, row in reference.items():
            variable, _, index = label.rstrip("]").partition("[")
            dist = post[variable].take(int(index) - 1) if index else post[variable]
            assert dist.mean() == pytest.approx(row["mean"], abs=3.5 * row["mcse_mean"]), (
                name,
                label,
            )
            assert dist.std() == pytest.approx(row["sd"], rel=0.05), (name, label)
