"""Random networks, and answers by brute force that share nothing with the product."""

import json
import math
from itertools import product

import numpy as np
from hypothesis import strategies as st

import bayesppl as bp

QUIET = {"random_seed": 1, "progressbar": False}


def corpus_case(corpus, name):
    answers = json.loads((corpus / f"networks/{name}.answers.json").read_text())
    return bp.read_network(corpus / f"networks/{name}.bif.gz").given(answers["evidence"]), answers


def random_net(rng, size, zeros=0.25, most_states=3, least_states=1):
    """With zeros, unequal cardinalities, one-state nodes and parts that are not connected."""
    nodes = []
    for i in range(size):
        parents = [nodes[j] for j in rng.permutation(i)[: rng.integers(4)]]
        states = [f"s{k}" for k in range(rng.integers(least_states, most_states + 1))]
        table = rng.random([len(p.states) for p in parents] + [len(states)]) + 0.02
        table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
        table /= table.sum(axis=-1, keepdims=True)
        nodes.append(bp.Node(f"n{i}", states, [p.name for p in parents], table))
    return bp.BayesNet([nodes[i] for i in rng.permutation(size)])


@st.composite
def cases(draw, most_nodes=7):
    """A net, findings and likelihoods. The evidence may be impossible."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    net = random_net(rng, draw(st.integers(1, most_nodes)))
    findings = {n: str(rng.choice(s)) for n, s in net.states.items() if rng.random() < 0.25}
    weights = [0, 0.1, 0.5, 2]
    likelihoods = {
        n: rng.choice(weights, len(s)) for n, s in net.states.items() if rng.random() < 0.15
    }
    return net, findings, likelihoods


def brute_force(net, findings=(), likelihoods=()):
    """P(assignment, evidence), with an axis for each node, one cell at a time."""
    names, findings, likelihoods = list(net.states), dict(findings), dict(likelihoods)
    joint = np.zeros([len(states) for states in net.states.values()])
    for cell in product(*map(range, joint.shape)):
        at = dict(zip(names, cell, strict=True))
        if all(net[name].states[at[name]] == label for name, label in findings.items()):
            terms = [n.table[tuple(at[m] for m in (*n.parents, n.name))] for n in net.nodes]
            joint[cell] = math.prod(terms + [w[at[name]] for name, w in likelihoods.items()])
    return joint


def margin(joint, *axes):
    return np.einsum(joint, range(joint.ndim), axes) / joint.sum()


def binary(name, parents, p_yes):
    yes = np.array(p_yes, dtype=float)
    return bp.Node(name, ["yes", "no"], parents, np.stack([yes, 1 - yes], axis=-1))


NETWORKS = """asia cancer earthquake survey child alarm water hailfinder hepar2 mildew barley andes
diabetes pigs link munin munin1 munin2 munin4""".split()  # noqa: SIM905


def grid_net(side, strength=0.35):
    """Each node follows the one above it and the one to its left."""
    nodes = []
    for i, j in product(range(side), repeat=2):
        parents = [f"x{a}_{b}" for a, b in ((i - 1, j), (i, j - 1)) if min(a, b) >= 0]
        p_yes = [0.4, [0.8, 0.3], [[0.5 + strength, 0.6], [0.45, 0.5 - strength]]][len(parents)]
        nodes.append(binary(f"x{i}_{j}", parents, p_yes))
    return bp.BayesNet(nodes)


# One net in every format: rain with 0.2; wet given rain 0.9, 0.08, 0.02 and otherwise never.
FILES = {
    "bnlearn": """network x { } variable rain { type discrete [ 2 ] { yes, no }; }
        variable wet { type discrete [ 3 ] { very wet, damp, dry }; property a = (1, 2) }
        probability ( rain ) { table 0.2, 0.8; } /* a comment */
        probability ( wet | rain ) { (yes) 0.9, 0.08, 0.02; // rows
        default 0, 0, 1; }""",
    "javabayes": """// Bayesian network
        network "x" { property "a;b" ; } probability ( "rain" ) { table 0.2 0.8 ; }
        variable "rain" { type discrete[2] { "yes" "no" }; }
        variable "wet" { type discrete[3] { "very wet" "damp" "dry" }; }
        probability ( "wet" "rain" ) { table 0.9 0 0.08 0 0.02 1 ; }""",
    "xmlbif": """<?xml version="1.0"?><BIF VERSION="0.3"><NETWORK><NAME>x</NAME>
        <VARIABLE TYPE="nature"><NAME>rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME>
        </VARIABLE>
        <VARIABLE><NAME>wet</NAME><OUTCOME>a</OUTCOME><OUTCOME>b</OUTCOME><OUTCOME>c</OUTCOME>
        </VARIABLE>
        <DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
        <DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><TABLE>0.9 0.08 0.02 0 0 1</TABLE></DEFINITION>
        </NETWORK></BIF>""",
    "hugin": """class x { node_size = (80 40); node rain { states = ("yes" "no"); label = "50% {"; }
        discrete node wet { states = ("" "" ""); subtype = interval; state_values = (0 1 2 3); }
        potential (rain |) { data = (0.2 0.8); }
        potential (wet | rain) { data = ((0.9 0.08 0.02) % rain = yes;
        (0 0 1)); experience = (3 4); } }""",
    "xdsl": """<smile id="x"><nodes><cpt id="rain"><state id="yes"/><state id="no"/>
        <probabilities>0.2 0.8</probabilities></cpt>
        <deterministic id="dry"><state id="yes"/><state id="no"/><parents>rain</parents>
        <resultingstates>no yes</resultingstates></deterministic>
        <noisymax id="wet"><state id="a"/><state id="b"/><state id="c"/><parents>dry</parents>
        <strengths>1 0</strengths><parameters>0.9 0.08 0.02 0 0 1 0 0 1</parameters></noisymax>
        </nodes></smile>""",
    "uai": "BAYES\n2\n2 3\n2\n1 0\n2 0 1\n\n2\n0.2 0.8\n6\n0.9 0.08 0.02 # rain\n0 0 1\n",
    "netica": """// ~->[DNET-1]->~
        bnet x { visual V1 { nodefont = font {shape= "Arial"; size= 9;}; };
        define node Flag { kind = NATURE; states = (yes, no); };
        node rain (Flag) { parents = (); probs = (0.2); comment = "a \\"b\\" ;"; };
        node dry (Flag) { parents = (rain); functable = (no, #0); };
        node wet { discrete = FALSE; levels = (0, 1, 2, INFINITY); parents = (dry);
        probs = // first ;
        ((0, 0, 1), (0.9, 0.08, 0.02)); }; };""",
}
