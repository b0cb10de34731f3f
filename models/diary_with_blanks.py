"""A two-node net learned from a made-up diary, in which some days lack an entry."""

import bayesppl as bp


def build():
    diary = {
        "night": ["dry", "dry", "wet", "wet", "dry", None, None, "wet"],
        "lawn": ["dry", "dry", "wet", "wet", "wet", "wet", "dry", None],
    }
    return bp.learn_network({"lawn": ["night"]}, diary)
