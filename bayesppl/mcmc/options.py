"""The settings of one MCMC run."""

from dataclasses import dataclass

from bayesppl.core.inputs import as_share, as_size
from bayesppl.core.memory import check_memory

# High, because a rate near its boundary has a cliff on one side that longer steps fall off.
TARGET_ACCEPT = 0.95


@dataclass(frozen=True)
class Options:
    """The arguments of `Model.sample`, checked. None leaves the choice to the sampler."""

    seed: int
    draws: int = 1000
    chains: int = 4
    tune: int | None = None
    cores: int | None = None
    progressbar: bool = True
    target_accept: float | None = None
    budget: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("draws", 1), ("chains", 1), ("tune", 0), ("cores", 1), ("budget", 1)):
            if (size := vars(self)[name]) is not None:
                as_size(size, name, least)
        if self.target_accept is not None:
            as_share(self.target_accept, "target_accept")

    def check_memory(self, bytes_per_draw: int) -> None:
        draws = f"{self.chains} chains of {self.draws:,} draws"
        check_memory(bytes_per_draw * self.draws * self.chains, draws)
