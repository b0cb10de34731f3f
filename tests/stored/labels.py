"""A label of each type that format 1 holds. Stored files hold these, so they must stay."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

OSLO = ZoneInfo("Europe/Oslo")
LABELS = [
    *("é", True, None, -0.0, -np.inf, 10**30, 1 + 2j, b"\x00", (1, "a"), frozenset({2})),
    *(Decimal("1.50"), Fraction(1, 3), UUID(int=7), dt.date(2024, 2, 29), dt.timedelta(1, 2, 3)),
    *(dt.time(1, 2, 3, 4, dt.UTC), dt.datetime(2024, 10, 27, 2, 30, tzinfo=OSLO, fold=1)),
    *(np.str_("a"), np.bytes_(b"a"), np.float32(0.1), np.datetime64("2024-01"), pd.NA, pd.NaT),
    *(pd.Timestamp("2024-06-01 12:00", tz=OSLO), pd.Timedelta(5, "ns"), pd.Period("2024Q3")),
    *(pd.Interval(0.5, 2.0, "left"), {(1,): [2]}, np.array([[1, "a"]], dtype=object)),
]

# Texts that CountVectorizer, which release 0.1.0 used, splits at their combining marks.
SCRIPTS = ["यह किताब अच्छी है", "यह फिल्म बुरी है", "İyi İstanbul", "kötü film"]
