"""The statistics that a verdict compares, and their names in its table."""

from enum import StrEnum


class Statistic(StrEnum):
    """What a row of the table is about. docs/verdict.md gives the test of each."""

    MEAN = "mean"
    SD = "sd"
    RANK_MEAN = "rank_mean"
    RANK_SPREAD = "rank_spread"
    HDI_LOW = "hdi_low"
    HDI_HIGH = "hdi_high"
    HDI_MASS = "hdi_mass"
    TAILS = "tails"  # draws where the posterior has next to no mass
    SUPPORT = "support"  # draws where it has none
    STATE = "P"
    JOINT_STATE = "joint P"
    DEPENDENCE = "dependence"  # of a pair, against a closed form
    PATTERN = "pattern"  # dependence of any quantities, against exact draws
    # The balance identity, under weights that test each of these.
    LOCATION = "location_balance"
    SPREAD = "spread_balance"
    SHAPE = "shape_balance"
    PAIRING = "dependence_balance"
    SCORE = "score"  # the identity that screens the moves on which balance is not tested

    def label(self, state: object = "") -> str:
        """Its name in the table, such as "mean" or "P(yes)". The table calls both kinds of
        dependence alike."""
        if self in OF_STATES:
            return f"{self}({state})"
        return str(Statistic.DEPENDENCE if self is Statistic.PATTERN else self)

    @classmethod
    def parse(cls, label: str) -> tuple["Statistic", str]:
        """The statistic and the state that `label` wrote."""
        name, _, rest = label.partition("(")
        return cls(name), rest[:-1]


OF_STATES = (Statistic.STATE, Statistic.JOINT_STATE)
OF_DEPENDENCE = (Statistic.JOINT_STATE, Statistic.DEPENDENCE, Statistic.PATTERN, Statistic.PAIRING)
OF_BALANCE = (Statistic.LOCATION, Statistic.SPREAD, Statistic.SHAPE, Statistic.PAIRING)
