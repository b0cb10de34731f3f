"""The four verbs that every model has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Seed, as_seed
from bayesppl.distributions.posterior import Posterior
from bayesppl.presentation.content import Content
from bayesppl.storage.state import Storable
from bayesppl.verdict.reference import Reference

if TYPE_CHECKING:
    import arviz as az
    import pymc as pm
    import xarray as xr

    from bayesppl.verdict.result import Validation

ALPHA = 1e-3
TARGET_ESS = 1000
MOST_DRAWS = 64_000  # in a chain, when validate lengthens its own run
MOST_VALUES = 2**27  # over all chains and quantities, likewise


class Model(Storable):
    """A family supplies `exact` and `to_pymc`; `sample` and `validate` follow from them."""

    _owns_pymc_model = True

    def exact(self) -> Posterior:
        """The posterior by closed form, enumeration or quadrature."""
        raise NotImplementedError

    def reference(self) -> Posterior:
        """The best answer there is without MCMC. For our own models that is `exact()`."""
        return self.exact()

    def to_pymc(self) -> "pm.Model":
        """An ordinary `pm.Model`, built from the priors and the observations."""
        raise NotImplementedError

    def sample(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        random_seed: Seed = None,
        sampler: str = "auto",
        tune: int | None = None,
        cores: int | None = None,
        progressbar: bool = True,
        target_accept: float | None = None,
        budget: int | None = None,
    ) -> "az.InferenceData | xr.DataTree":
        """MCMC on `to_pymc()`, returned as `pm.sample` would return it.

        Parameters
        ----------
        draws, chains, tune, cores, progressbar, target_accept, random_seed
            As for `pm.sample`. The draws do not depend on `cores`.
        sampler : {"auto", "pymc"}
            "auto" is NUTS for continuous variables and blocked Gibbs for discrete ones. "pymc"
            keeps PyMC's own steps.
        budget : int, optional
            The most table entries in a block of blocked Gibbs.
        """
        from bayesppl.mcmc.options import Options
        from bayesppl.mcmc.sampling import sample_model

        seed = as_seed(random_seed)
        options = Options(seed, draws, chains, tune, cores, progressbar, target_accept, budget)
        return sample_model(self.to_pymc(), sampler, options, reuse=self._owns_pymc_model)

    def validate(
        self,
        idata: object = None,
        *,
        alpha: float = ALPHA,
        hdi_prob: float = 0.95,
        var_names: Sequence[str] | None = None,
        **sampling: Any,
    ) -> "Validation":
        """ArviZ's summaries of some draws beside the exact values, with a verdict.

        Parameters
        ----------
        idata : ArviZ data, a netCDF path, or a mapping of arrays shaped (chain, draw, ...)
            The draws. Without them the model is sampled.
        alpha : float
            The chance that a correct sampler is called wrong.
        hdi_prob : float
            The probability in the HDIs that are compared.
        var_names : list of str, optional
            The variables to check; by default, all.
        **sampling
            The arguments of `sample`. Unless `draws` is among them, the run is lengthened until
            the ESS suffices.
        """
        return self._validate(self._reference(), idata, alpha, hdi_prob, var_names, **sampling)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        content = self.exact().report_content(prob)
        content.title = type(self).__name__
        content.facts["Data"] = repr(self).splitlines()[0]
        return content

    def _reference(self) -> Reference:
        """What draws are checked against: the exact posterior, and whatever else is known."""
        return Reference(self.exact())

    def _validate(
        self,
        reference: Reference,
        idata: object,
        alpha: float = ALPHA,
        hdi_prob: float = 0.95,
        var_names: Sequence[str] | None = None,
        **sampling: Any,
    ) -> "Validation":
        from bayesppl.verdict.compare import CheckOptions, compare
        from bayesppl.verdict.draws import SamplerOutput

        options = CheckOptions.of(alpha, hdi_prob, var_names)
        seed = as_seed(sampling.pop("random_seed", None))
        if idata is not None:
            if sampling:
                raise BayesPPLError(f"{', '.join(sampling)} would go unused: the draws are given.")
            return compare(reference, SamplerOutput.of(idata), options)

        chains = sampling.get("chains", 4)
        layouts = {**reference.watched, **dict(reference.posterior.items())}
        values = chains * sum(dist.size for dist in layouts.values())
        longest = sampling.get("draws") or min(MOST_DRAWS, MOST_VALUES // max(values, 1))
        draws = sampling.pop("draws", 1000)
        target = max(TARGET_ESS, 40 / (1 - hdi_prob))
        while True:
            idata = self.sample(draws, random_seed=seed, **sampling)
            check = compare(reference, SamplerOutput.of(idata), options)
            # The length depends on the ESS alone. Looking at the outcome would bias it.
            shortfall = target / check.table["ess"].min()
            if not shortfall > 1 or draws >= longest:
                return check
            draws = min(longest, 1000 * int(draws * 1.3 * shortfall / 1000 + 1))


class Immutable:
    """Attributes are set once, by `_set`. `_with` makes a copy that differs in some."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} cannot be changed; make a new one.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def _set(self, **fields: object) -> None:
        self.__dict__.update(fields)

    def _with(self, **fields: object) -> Self:
        new = object.__new__(type(self))
        new.__dict__.update(self.__dict__, **fields)
        return new
