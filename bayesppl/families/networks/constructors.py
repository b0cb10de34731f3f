"""The functions that make a net from a file, or from a structure and data."""

from collections.abc import Hashable, Mapping, Sequence

from numpy.typing import ArrayLike

from bayesppl.core.files import FilePath
from bayesppl.families.networks.formats import files
from bayesppl.families.networks.models import BayesNet, LearnedNet
from bayesppl.tables.dask_partitions import is_dask


def read_network(path: FilePath) -> BayesNet:
    """Open a BIF, XMLBIF, Hugin NET, GeNIe XDSL, UAI or Netica DNE file.

    Parameters
    ----------
    path : str or path
        The content tells the format. A name that ends in .gz is unzipped.

    Returns
    -------
    BayesNet

    Examples
    --------
    >>> import bayesppl as bp
    >>> bp.read_network(bp.examples.asia().write("asia.bif"))
    BayesNet(8 nodes, 8 arcs)
    """
    return BayesNet(files.read(path))


def learn_network(
    structure: object,
    data: object,
    prior: ArrayLike = 1.0,
    states: Mapping[str, Sequence[Hashable]] | None = None,
) -> LearnedNet:
    """Learn the tables of a given structure from data.

    Parameters
    ----------
    structure : mapping, list or networkx.DiGraph
        `{node: parents}`, or the arcs as (parent, child).
    data : data frame
        In memory or in Dask, with a column for each node. Rows with missing values are used, and
        assumed missing at random.
    prior : float or mapping
        Every cell's pseudo-count, or a mapping from nodes to theirs: a number, a row or a table.
        A node that it leaves out gets 1.
    states : mapping, optional
        The labels of any nodes. By default, a column's categories, or else the values in it.

    Returns
    -------
    LearnedNet

    Examples
    --------
    >>> import bayesppl as bp
    >>> rows = {"disease": ["y", "y", "n", "n", None], "test": ["y", "y", "n", "y", "y"]}
    >>> learned = bp.learn_network({"test": ["disease"]}, rows)
    >>> round(learned.exact()["test"]["y", "y"].mean(), 2)
    0.78
    """
    from bayesppl.families.networks.learning.inputs import as_dag
    from bayesppl.tables.frames import as_frame

    data = data if is_dask(data) else as_frame(data)
    return LearnedNet(as_dag(structure, data, states or {}), data, prior)
