"""A user's subclasses, which stored pickles name: the module and the names must stay."""

import bayesppl as bp


class NamedCoin(bp.BetaBinomial):
    def __init__(self, name, successes, trials):
        super().__init__(successes, trials)
        object.__setattr__(self, "name", name)


class Shifted(bp.NaiveBayes):
    """Multinomial, on counts that are all raised by `shift`."""

    def __init__(self, shift=0):
        super().__init__("multinomial")
        self.shift = shift

    def fit(self, X, y):
        self.rows_seen_ = len(X)
        return super().fit(X + self.shift, y)
