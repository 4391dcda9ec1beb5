"""Phylotime's peers. Cassiopeia and XGBoost are run by the Python in QFM_PEER_PYTHON, whose environment holds them."""

import json
import os
import subprocess
import sys
import time

import numpy as np


def neighbour_joining(barcodes):
    """scikit-bio's tree from a frame of integer codes: weighted Hamming distances, rooted on an unedited cell."""
    import skbio

    import qfm_widgets as qw

    codes = np.vstack([barcodes.to_numpy(), np.zeros(barcodes.shape[1], int)])
    differences = np.zeros((len(codes), len(codes)))
    common = np.zeros_like(differences)
    for column in codes.T:
        both = np.outer(column >= 0, column >= 0)
        edits = (column > 0).astype(int)
        differences += both * (column[:, None] != column) * (edits[:, None] + edits)
        common += both
    names = [*barcodes.index, "unedited"]
    tree = skbio.tree.nj(skbio.DistanceMatrix(differences / np.maximum(common, 1), names))
    nodes = list(tree.root_at(tree.find("unedited").parent).preorder())
    number = {id(node): position for position, node in enumerate(nodes)}
    parents = [number.get(id(node.parent), -1) for node in nodes]
    labels = [node.name if node.is_tip() else "" for node in nodes]
    return qw.Tree.build(parents, np.full(len(nodes), np.nan), labels).subtree(barcodes.index)


def run_peer(job: str, codes: np.ndarray) -> dict | None:
    """The `output` of "upgma", "nj" or "xgboost" on integer barcodes, and its CPU `seconds`; None without a peer."""
    if not (python := os.environ.get("QFM_PEER_PYTHON")):
        return None
    matrix = json.dumps(np.maximum(codes, -1).tolist())
    done = subprocess.run([python, __file__, job], input=matrix, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def cassiopeia_tree(job: str, codes: np.ndarray) -> tuple[float, str]:
    """Newick whose leaves are c0, c1, ... The weighted Hamming distance is the solvers' default."""
    import cassiopeia
    import pandas as pd

    def solve(rows: np.ndarray) -> str:
        tree = cassiopeia.data.CassiopeiaTree(pd.DataFrame(rows, [f"c{row}" for row in range(len(rows))]))
        solvers = cassiopeia.solver
        (solvers.NeighborJoiningSolver(add_root=True) if job == "nj" else solvers.UPGMASolver()).solve(tree)
        return tree.get_newick()

    solve(codes[:10])  # compiles what can be kept
    began = time.process_time()
    newick = solve(codes)
    return time.process_time() - began, newick


def xgboost_imputation(codes: np.ndarray) -> tuple[float, list]:
    """The recipe of Fang et al.: one model a site on the one-hot alleles of the others, fewest gaps first."""
    import xgboost
    from scipy import sparse

    def one_hot(column: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix(column[:, None] == np.unique(column[column > 0]), dtype=np.float32)

    began, features = time.process_time(), [one_hot(column) for column in codes.T]
    for site in np.argsort((codes < 0).sum(axis=0), kind="stable"):
        others, read = sparse.hstack(features[:site] + features[site + 1 :], "csr"), codes[:, site] >= 0
        states, labels = np.unique(codes[read, site], return_inverse=True)
        options = {"objective": "multi:softmax", "num_class": max(len(states), 2), "max_depth": 4, "nthread": 1}
        model = xgboost.train(options, xgboost.DMatrix(others[read], labels), 20)
        codes[~read, site] = states[model.predict(xgboost.DMatrix(others[~read])).astype(int)]
        features[site] = one_hot(codes[:, site])
    return time.process_time() - began, codes.tolist()


if __name__ == "__main__":
    job, codes = sys.argv[1], np.array(json.load(sys.stdin))
    seconds, output = xgboost_imputation(codes) if job == "xgboost" else cassiopeia_tree(job, codes)
    print(json.dumps({"seconds": seconds, "output": output}))
