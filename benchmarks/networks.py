"""Exact inference against pyAgrum, one thread each.

Run: python -m benchmarks.networks CORPUS [NAME…]
Every case has findings on a fresh random tenth of the nodes, simulated from the net.
"""

import gzip
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyagrum as gum
from scipy.stats import gmean

import bayesppl as bp
from benchmarks.timing import duration, fresh_process, megabytes, ratio, show, timed

HEAVY = ("link", "munin1")  # asked once, under the corpus's own evidence
BATCH = 10_000


def peer_engine(peer_net):
    engine = gum.LazyPropagation(peer_net)
    engine.setNumberOfThreads(1)
    return engine


def peer_answers(engine, findings, names):
    engine.setEvidence(findings)
    engine.makeInference()
    return [engine.posterior(name) for name in names]


def race(ours, peer, cases):
    """The mean time of each over the same cases, taken while the peer has used under 1.5 s."""
    times, done = np.zeros(2), 0
    for case in cases:
        start = time.perf_counter()
        found = ours(case)
        middle = time.perf_counter()
        try:
            expected = peer(case)
        except Exception as error:
            if "bad_alloc" not in str(error):
                raise
            return middle - start, np.inf
        times += middle - start, time.perf_counter() - middle
        done += 1
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b.toarray(), atol=1e-6)
        if times[1] > 1.5:
            break
    return times / done


def load_peer(net, folder):
    """Through our XMLBIF, since pyAgrum cannot parse child.bif."""
    return gum.loadBN(str(net.write(Path(folder) / "net.bifxml")))


def jobs(corpus, name, folder):
    net = bp.read_network(corpus / f"networks/{name}.bif.gz")
    peer_net, names, rng = load_peer(net, folder), list(net.states), np.random.default_rng(0)
    own = json.loads((corpus / f"networks/{name}.answers.json").read_text())["evidence"]
    target = next(n for n in names[len(names) // 2 :] if n not in own)
    others = [n for n in names if n != target]
    rows = net.simulate(BATCH if len(names) <= 100 else 200, random_seed=0).astype(object)
    rows = rows[others].where(rng.random((len(rows), len(others))) < max(0.1, 2 / len(names)))
    cases = [own] if name in HEAVY else [row.dropna().to_dict() for _, row in rows[:200].iterrows()]

    def everything(case):
        return list(net.given(case).exact().marginals().values())

    def first(case):
        return list(bp.BayesNet(next(fresh)).given(case).exact().marginals().values())

    fresh = iter([net._network] * 20)  # parsed, but with no engine and no plan
    net.given(own).exact()[target]
    engine, aimed = peer_engine(peer_net), peer_engine(peer_net)
    aimed.setTargets({target})
    found = {
        "first": race(first, lambda e: peer_answers(peer_engine(peer_net), e, names), [own] * 20),
        "one": race(
            lambda e: [net.given(e).exact()[target].probs],
            lambda e: peer_answers(aimed, e, [target]),
            cases,
        ),
    }
    found["all"] = found["first"]
    if name not in HEAVY:
        found["all"] = race(everything, lambda e: peer_answers(engine, e, names), cases)
    if len(names) <= 100:
        ours, table = timed(lambda: net.predict_proba(rows, target), seconds=0.3)
        done = 0
        records = [row.dropna().to_dict() for _, row in rows[:1000].iterrows()]
        start, expected = time.perf_counter(), []
        while done < len(records) and time.perf_counter() - start < 1.5:
            expected.append(peer_answers(aimed, records[done], [target])[0].toarray())
            done += 1
        found["batch"] = ours, (time.perf_counter() - start) * BATCH / done
        np.testing.assert_allclose(table[:done], expected, atol=1e-6)
    return found


def cell(times):
    if times is None:
        return ""
    peer = "pyAgrum runs out of memory" if np.isinf(times[1]) else ratio(times[1] / times[0])
    return f"{duration(times[0])}, {peer}"


def speed(corpus, names, folder):
    results = []
    for name in names:
        results.append(jobs(corpus, name, folder))
        yield [name, *(cell(results[-1].get(job)) for job in ("all", "one", "first", "batch"))]
    ratios = (
        [r[job][1] / r[job][0] for r in results if job in r and np.isfinite(r[job][1])]
        for job in ("all", "one", "first", "batch")
    )
    yield ["**geometric mean**", *(ratio(gmean(x)) if x else "" for x in ratios)]


def reading(corpus, folder):
    for name in ("barley", "diabetes", "mildew", "munin"):
        path = Path(folder) / f"{name}.bif"
        path.write_bytes(gzip.decompress((corpus / f"networks/{name}.bif.gz").read_bytes()))
        ours, peer = (
            timed(lambda f=read, p=path: f(str(p)))[0] for read in (bp.read_network, gum.loadBN)
        )
        yield [name, duration(ours), duration(peer), ratio(peer / ours)]


def whole_processes(corpus, folder):
    for name in ("alarm", *HEAVY):
        path = corpus / f"networks/{name}.bif.gz"
        evidence = json.loads((corpus / f"networks/{name}.answers.json").read_text())["evidence"]
        code = f"import bayesppl as bp; net = bp.read_network('{path}')\n"
        code += f"net.given({evidence}).exact().marginals()"
        if name == "alarm":
            seconds, memory, _ = fresh_process(code, env={**os.environ, "NUMBA_CACHE_DIR": folder})
            yield [
                "alarm, the very first call after installing",
                duration(seconds),
                megabytes(memory),
            ]
        seconds, memory, _ = fresh_process(code)
        yield [name, duration(seconds), megabytes(memory)]


def main(corpus, *names):
    corpus = Path(corpus)
    everything = sorted(path.name.split(".")[0] for path in corpus.glob("networks/*.gz"))
    gum.setNumberOfThreads(1)
    bp.examples.asia().predict_proba({"xray": ["no"]}, "lung")  # loads the kernels
    with tempfile.TemporaryDirectory() as folder:
        header = ["network", "all marginals", "one target", "first query", "10,000 cases"]
        show(header, speed(corpus, names or everything, folder))
        if not names:
            show(["reading", "bayesppl", "pyAgrum", "ratio"], reading(corpus, folder))
            show(
                ["new process, all marginals", "time", "peak memory"],
                whole_processes(corpus, folder),
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
