"""From an exact posterior and a sampler's draws to a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array, as_share
from bayesppl.core.names import storable
from bayesppl.core.text import listing
from bayesppl.distributions.discrete import Discrete, Marginal
from bayesppl.distributions.parts import Basis, Draws, Joint
from bayesppl.distributions.posterior import Posterior
from bayesppl.verdict import continuous, discrete
from bayesppl.verdict.check_table import CheckTable
from bayesppl.verdict.draws import SamplerOutput
from bayesppl.verdict.explain import explain
from bayesppl.verdict.identities.check import check_identities
from bayesppl.verdict.interleaving import separate_chains
from bayesppl.verdict.joint import check_joint_draws
from bayesppl.verdict.reference import Reference
from bayesppl.verdict.result import OUTCOMES, Validation, reference_name

COLUMNS = ["quantity", "statistic", "exact", "sampled", "mc_error", "ess", "r_hat", "p_value"]
COLUMNS += ["detectable", "outcome"]
NOT_ASKED = "not in var_names"


class CheckOptions(NamedTuple):
    """The arguments of `validate` that bear on the checks. `of` refuses bad ones."""

    alpha: float
    hdi_prob: float
    var_names: Sequence[str] | None

    @classmethod
    def of(cls, alpha: float, hdi_prob: float, var_names: Iterable[str] | None) -> "CheckOptions":
        if var_names is not None:
            var_names = [var_names] if isinstance(var_names, str) else list(var_names)
        return cls(as_share(alpha, "alpha"), as_share(hdi_prob, "hdi_prob"), var_names)

    def wants(self, name: str) -> bool:
        return self.var_names is None or name in self.var_names


def compare(reference: Reference, run: SamplerOutput, options: CheckOptions) -> Validation:
    """The verdict on a sampler's draws."""
    seen = run.flattened({n: x for n, x in reference.watched.items() if options.wants(n)})
    check = _compare(reference, run, options, seen)
    # Before the sampler is blamed, its draws may show that the reference is at fault.
    if check.verdict != "agree" and (revised := reference.revised(seen)) is not reference:
        return _compare(revised, run, options, seen)
    return check


def inconclusive(run: SamplerOutput, options: CheckOptions, finding: str) -> Validation:
    """The verdict on draws that cannot be compared with the model at all."""
    table = CheckTable(options.hdi_prob, options.alpha)
    return _verdict(Posterior((), ""), run, table, {}, [finding])


def _compare(
    reference: Reference, run: SamplerOutput, options: CheckOptions, seen: Draws
) -> Validation:
    posterior = reference.posterior
    table = CheckTable(options.hdi_prob, options.alpha, joint_error=reference.error)
    dists, draws = _select(reference, run, options, table)
    functions = {name for name, x in posterior.derived.items() if not x.is_free}
    free = {name: dist for name, dist in dists.items() if name not in functions}
    unsolved = [name for name in posterior.unsolved if options.wants(name)]
    layouts = {name: x for name, x in reference.watched.items() if unsolved and run.holds(name)}
    draws = {**run.match(layouts), **draws}
    table.unchecked |= {name: "the draws lack it" for name in unsolved if not run.holds(name)}
    draws, table.note, table.doubt = separate_chains(draws, {**free, **layouts})
    _check_distributions(table, posterior, dists, draws)
    check_joint_draws(table, reference, free, draws)
    for name, reason in (impossible := reference.impossible(seen)).items():
        table.add_impossible(name, reason)
    basis = {name: basis for name, basis in posterior.basis.items() if name in dists}
    for moves in reference.moves([name for name in unsolved if name in layouts]):
        basis |= dict.fromkeys(
            check_identities(table, moves, layouts, draws), Basis.IDENTITIES.value
        )

    untested = [name for name in unsolved if name in table.unchecked or name not in basis]
    untested += [n for n in free if any((n, i) not in table.tested for i in range(free[n].size))]
    predictions = (name for name in posterior.derived if name not in functions)
    untested += [name for name in predictions if options.wants(name) and name not in dists]
    accounted_for = {*basis, *untested}
    untested += [name for name in options.var_names or () if name not in accounted_for]
    doubts = [table.doubt] if table.doubt else []
    if untested and not impossible:
        doubts.append(
            f"{listing(untested)} could not be checked. For a verdict on the rest alone, list "
            "those in var_names."
        )
    if run.divergences:
        doubts.append(
            f"The sampler diverged {run.divergences:,} times, so it may have missed part of the "
            "posterior: try a higher target_accept, or another parameterisation."
        )
    check = _verdict(posterior, run, table, {name: draws[name] for name in basis}, doubts)
    return replace(check, basis=basis, layouts={n: layouts[n] for n in basis if n not in dists})


def _check_distributions(
    table: CheckTable, posterior: Posterior, dists: Mapping[str, Marginal], draws: Draws
) -> None:
    """Each marginal, and each dependence that has a closed form."""
    # Positions of states, or the exact CDF at each draw: what the dependence checks work on.
    reduced: dict[str, Array] = {}
    for name, dist in dists.items():
        if isinstance(dist, Discrete):
            reduced[name] = discrete.check_variable(table, name, dist, draws[name])
        else:
            reduced[name] = continuous.check_variable(table, name, dist, draws[name])
    with_states = {name: dist for name, dist in dists.items() if isinstance(dist, Discrete)}
    for link in posterior.dependence():
        if isinstance(link, Joint):
            if all(name in with_states for name, _ in link.elements):
                discrete.check_joint(table, link, with_states, reduced)
        elif link.first in dists and link.second in dists:
            continuous.check_pairs(table, link, dists, draws, reduced)


def _verdict(
    posterior: Posterior, run: SamplerOutput, table: CheckTable, draws: Draws, doubts: list[str]
) -> Validation:
    """`doubts` are reasons, in words, why the verdict cannot be "agree"."""
    rows, tests = table.judge()
    outcomes = set(rows.outcome.tolist())
    telling = rows.take(rows.outcome == "disagree") if table.doubt else rows
    findings = explain(telling, table.hdi_prob, reference_name(posterior))
    if "disagree" in outcomes and (
        numbered := [n for n in draws if n not in posterior.unsolved and _is_numbered(posterior[n])]
    ):
        findings += [f"Integer draws of {listing(numbered)} were read as positions, not as labels."]
    if not outcomes and not doubts:
        doubts = ["Nothing could be checked."]
    if doubts:
        outcomes.add("inconclusive")
    return Validation(
        verdict=min(outcomes, key=OUTCOMES.index),
        table=pd.DataFrame({name: getattr(rows, name) for name in COLUMNS}),
        findings=(*findings, *doubts),
        unchecked=table.unchecked,
        tests=tests,
        alpha=table.alpha,
        hdi_prob=table.hdi_prob,
        divergences=run.divergences,
        posterior=posterior,
        draws=draws,
        idata=run.source,
        run=dict(run.attrs),
        note=table.note,
    )


def _is_numbered(dist: Marginal) -> bool:
    """Whether a state's label could be mistaken for another's position."""
    if not isinstance(dist, Discrete) or dist.codes:
        return False
    return any(type(state) is int and state != i for i, state in enumerate(dist.states))


def _select(
    reference: Reference, run: SamplerOutput, options: CheckOptions, table: CheckTable
) -> tuple[dict[str, Marginal], Draws]:
    """The distributions to check and their draws. What is left out is noted as unchecked."""
    posterior = reference.posterior
    everything = {name: dist for name, dist in posterior.items() if name not in posterior.fixed}
    names = [*everything, *posterior.unsolved, *reference.skipped]
    if strays := [name for name in options.var_names or () if name not in names]:
        raise unknown("variable", strays[0], names, "in var_names")
    dists = {name: dist for name, dist in everything.items() if options.wants(name)}
    table.unchecked.update({name: NOT_ASKED for name in everything if name not in dists})
    table.unchecked.update({**posterior.unsolved, **reference.skipped})
    known = {form for name in posterior for form in (name, storable(name))}
    known |= posterior.unsolved.keys()
    for name in run.names:
        if name not in known:
            table.unchecked.setdefault(name, "it has no exact distribution")

    computed = {}
    for name, derived in posterior.derived.items():
        if name in dists and not run.holds(name):
            if derived.compute:
                computed[name] = derived.compute
            else:
                del dists[name]
                table.unchecked[name] = "the sampler did not record it"
    needed = {name: dist for name, dist in dists.items() if name not in computed}
    if computed:
        needed |= {name: x for part in posterior.parts for name, x in part.distributions.items()}
    draws = run.match(needed)
    with np.errstate(all="ignore"):  # what comes of impossible draws is reported, not warned of
        draws |= {name: compute(draws) for name, compute in computed.items()}
    return dists, {name: draws[name] for name in dists}
