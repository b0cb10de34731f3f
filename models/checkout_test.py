"""An A/B test of two checkout pages. The counts are made up."""

import bayesppl as bp


def build():
    pages = {"page": ["control", "one click"], "orders": [112, 141], "visits": [2400, 2380]}
    return bp.compare_rates(pages, arm="page", successes="orders", trials="visits", rope=0.005)
