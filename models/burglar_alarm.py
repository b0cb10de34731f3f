"""After Pearl (1988): both neighbours call about the alarm. Was it a burglary?"""

import bayesppl as bp

YES_NO = ["yes", "no"]


def build():
    net = bp.BayesNet(
        [
            bp.Node("burglary", YES_NO, table=[0.001, 0.999]),
            bp.Node("earthquake", YES_NO, table=[0.002, 0.998]),
            bp.noisy_or("alarm", {"burglary": 0.94, "earthquake": 0.29}, leak=0.001),
            bp.noisy_or("john_calls", {"alarm": 0.9}, leak=0.05),
            bp.noisy_or("mary_calls", {"alarm": 0.7}, leak=0.01),
        ]
    )
    return net.given(john_calls="yes", mary_calls="yes")
