"""MCMC against JAGS and PyMC's own steps. Run: python -m benchmarks.sampling CORPUS [NAME…]

The measure is the worst node's effective draws a second, with model building counted, on two
cores. JAGS runs as two processes; its start-up and the writing of its draws are not counted.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import gmean

import bayesppl as bp
from bayesppl.verdict.diagnostics import ess
from benchmarks.timing import duration, fresh_process, megabytes, peak_memory, ratio, show, timed
from tests.support import NETWORKS, QUIET, binary, corpus_case, grid_net

DRAWS = 20_000
MOST_WATCHED = 120  # nodes of a net whose draws are compared, evenly spaced
MIXES = 0.02  # the largest error in a marginal at which JAGS is said to mix


def write_jags(case, folder):
    number, lines, data = {name: i for i, name in enumerate(case.states)}, [], []
    for i, node in enumerate(case.nodes):
        rows = "".join(f"x{number[parent]}, " for parent in node.parents)
        lines.append(f"x{i} ~ dcat(p{i}[{rows}1:{len(node.states)}])")
        values, shape = (", ".join(map(str, x)) for x in (node.table.ravel("F"), node.table.shape))
        data.append(f'"p{i}" <- structure(c({values}), .Dim=c({shape}))')
    starts = case.exact().draw(4, random_seed=0) if case.plan().memory < 2**31 else None
    inits = [
        ['".RNG.name" <- "base::Mersenne-Twister"', f'".RNG.seed" <- {c + 1}'] for c in range(4)
    ]
    for name, i in number.items():
        if name in case.evidence:
            data.append(f'"x{i}" <- {case[name].states.index(case.evidence[name]) + 1}')
        elif starts:  # JAGS needs a possible state to start from
            for chain, init in enumerate(inits):
                init.append(f'"x{i}" <- {starts[name][chain] + 1}')
    files = {"model": ["model {", *lines, "}"], "data": data} | dict(enumerate(inits))
    for name, content in files.items():
        (folder / f"{name}.txt").write_text("\n".join(content) + "\n")
    free = [name for name in number if name not in case.evidence]
    return {name: f"x{number[name]}" for name in free[:: len(free) // MOST_WATCHED + 1]}


def run_jags(folder, scripts):
    for half, script in enumerate(scripts):
        (folder / f"script{half}").write_text("\n".join([*script, "exit", ""]))
    start = time.perf_counter()
    commands = (["jags", f"script{half}"] for half in range(2))
    for run in [subprocess.Popen(x, cwd=folder, stdout=subprocess.DEVNULL) for x in commands]:
        run.wait()
    return time.perf_counter() - start


def jags(case, draws):
    """Its time, and each node's draws. Two runs with the same seeds: one timed, one saved."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = write_jags(case, folder)
        scripts = [
            [
                *('model in "model.txt"', 'data in "data.txt"', "compile, nchains(2)"),
                *(f'parameters in "{2 * half + c}.txt", chain({c + 1})' for c in range(2)),
                *("initialize", "update 300", *(f"monitor {x}" for x in names.values())),
                f"update {draws}",
            ]
            for half in range(2)
        ]
        seconds = run_jags(folder, scripts) - run_jags(folder, [[], []])
        run_jags(folder, [[*x, f"coda *, stem(out{half})"] for half, x in enumerate(scripts)])
        order = (folder / "out0index.txt").read_text().split()[::3]
        files = sorted(folder.glob("out?chain?.txt"))
        x = np.array(
            [pd.read_csv(f, sep=r"\s+", header=None, usecols=[1], dtype="int8")[1] for f in files]
        )
    x = x.reshape(4, len(order), draws) - 1
    return seconds, {name: x[:, order.index(variable)] for name, variable in names.items()}


def ours(case, draws, **options):
    seconds, idata = timed(lambda: case.sample(draws, cores=2, **QUIET, **options), most=5)
    posterior = idata["posterior"]
    return seconds, {name: x.values for name, x in posterior.items()}, posterior.attrs


def frequencies(case, draws):
    return {
        n: np.bincount(x.ravel(), minlength=len(case[n].states)) / x.size for n, x in draws.items()
    }


def largest_error(case, draws, reference):
    return max(np.abs(p - reference[name]).max() for name, p in frequencies(case, draws).items())


def speed(seconds, draws, reference):
    """Over the states of probability 0.01 to 0.99. A node that never moves counts as one draw."""
    series = [
        x == s for n, x in draws.items() for s, p in enumerate(reference[n]) if 0.01 < p < 0.99
    ]
    return min(ess(x[None])[0] if 0 < x.sum() < x.size else 1 for x in series) / seconds


def against_jags(cases, draws):
    ratios = []
    for name, case in cases:
        exact = case.plan().memory < 2**31
        reference = case.exact().marginals() if exact else None
        if exact and (error := largest_error(case, jags(case, 500)[1], reference)) > 5 * MIXES:
            yield [name, "", "", f"does not mix: off by {error:.2f}", ""]
            continue
        (seconds, found, attrs), (peer_seconds, peer) = ours(case, draws), jags(case, draws)
        found = {name: found[name] for name in peer}
        reference = reference or frequencies(case, found)
        if (error := largest_error(case, peer, reference)) > MIXES and exact:
            yield [name, "", "", f"does not mix: off by {error:.2f}", ""]
            continue
        assert max(error, largest_error(case, found, reference)) < (MIXES if exact else 0.1)
        rates = speed(seconds, found, reference), speed(peer_seconds, peer, reference)
        ratios.append(rates[0] / rates[1])
        yield [name, attrs["blocks"], *(f"{rate:,.0f}" for rate in rates), ratio(ratios[-1])]
    yield ["**geometric mean**", "", "", "", ratio(gmean(ratios))]


def beyond_exact():
    rng, grid = np.random.default_rng(0), grid_net(36)
    edge = [name for name in grid.states if "35" in name]
    yield (
        "36 × 36 grid, far edges observed",
        grid.given({n: str(rng.choice(["yes", "no"])) for n in edge}),
    )
    diseases = [binary(f"d{i}", [], rng.uniform(0.02, 0.2)) for i in range(100)]
    signs = [
        bp.noisy_or(
            f"s{j}", {f"d{i}": rng.uniform(0.2, 0.9) for i in rng.choice(100, 7, False)}, 0.02
        )
        for j in range(250)
    ]
    net = bp.BayesNet(diseases + signs)
    seen = net.simulate(1, random_seed=0).iloc[0]
    yield "100 diseases, 250 findings", net.given({sign.name: seen[sign.name] for sign in signs})


def against_pymc(corpus):
    for name in ("alarm", "hepar2"):
        case = corpus_case(corpus, name)[0]
        reference = case.exact().marginals()
        runs = ours(case, DRAWS), ours(case, 1000, sampler="pymc")
        rates = [speed(*run[:2], reference) for run in runs]
        error = largest_error(case, runs[1][1], reference)
        yield [
            name,
            *(f"{rate:,.1f}" for rate in rates),
            ratio(rates[0] / rates[1]),
            f"{error:.2f}",
        ]


def nuts():
    coins = (bp.BetaBinomial(k, 1000) for k in range(1000))
    next(coins).sample(**QUIET)
    warm = [timed(lambda: next(coins).sample(**QUIET))[0]]
    for _ in range(2):
        peer = timed(lambda: pm.sample(model=next(coins).to_pymc(), chains=4, cores=2, **QUIET))[0]
    yield ["new data in a warm process", duration(warm[0]), duration(peer), ratio(peer / warm[0])]
    model = "with pm.Model(): pm.Binomial('y', 10, pm.Beta('p', 1, 1), observed=8); "
    codes = (
        "import bayesppl as bp; bp.BetaBinomial(8, 10).sample(progressbar=False)",
        f"import pymc as pm\n{model}pm.sample(chains=4, cores=2, progressbar=False)",
    )
    first, peer = (min(fresh_process(code)[0] for _ in range(2)) for code in codes)
    yield ["the first call in a new process", duration(first), duration(peer), ratio(peer / first)]


def main(corpus, *names):
    corpus = Path(corpus)
    bp.examples.asia().sample(**QUIET)  # loads the kernels
    header = ["blocks", "bayesppl", "JAGS", "ratio"]
    if known := [name for name in names or NETWORKS if name in NETWORKS]:
        show(
            ["network", *header],
            against_jags(((n, corpus_case(corpus, n)[0]) for n in known), DRAWS),
        )
    if not names or "beyond" in names:
        show(["beyond exact inference", *header], against_jags(beyond_exact(), DRAWS))
    if not names or "pymc" in names:
        show(["network", "bayesppl", "PyMC's steps", "ratio", "PyMC's error"], against_pymc(corpus))
        case = corpus_case(corpus, "andes")[0]
        memory = megabytes(peak_memory(lambda: case.sample(DRAWS, **QUIET)))
        print(f"andes, 201 nodes × 80,000 draws: {memory}\n")
    if not names or "nuts" in names:
        show(["Beta-Binomial", "bayesppl", "`pm.sample`", "ratio"], nuts())


if __name__ == "__main__":
    main(*sys.argv[1:])
