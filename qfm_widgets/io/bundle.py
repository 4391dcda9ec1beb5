"""Many small records as one array. HDF5 takes milliseconds for each variable, and a hundred genes have thousands."""

import io
import json
from typing import Any

import numpy as np
import xarray as xr

_BUNDLE = "bundled_records"
_MOST_GROUPS = 100  # up to this many, every table stays a group that other programs can open


def bundled(tree: xr.DataTree) -> xr.DataTree:
    """The tree, with the records inside it in one NumPy archive if there are many."""
    if len(list(tree.subtree)) <= _MOST_GROUPS:
        return tree
    records = [name for name, child in tree.children.items() if "kind" in child.attrs]
    arrays: dict[str, Any] = {}
    groups = {}
    for node in (node for name in records for node in tree.children[name].subtree):
        group = node.to_dataset(inherit=False).to_dict(data="array")
        for variable in [*group["coords"].values(), *group["data_vars"].values()]:
            values = np.asarray(variable["data"])
            variable["data"] = str(len(arrays))
            variable["is_object"] = values.dtype == object
            arrays[variable["data"]] = values.astype(str) if variable["is_object"] else values
        groups[node.path] = group
    archive = io.BytesIO()
    np.savez(archive, groups=np.frombuffer(json.dumps(groups).encode(), np.uint8), **arrays)
    children = {name: child for name, child in tree.children.items() if name not in records}
    children[_BUNDLE] = xr.DataTree(xr.Dataset({"archive": ("byte", np.frombuffer(archive.getvalue(), np.uint8))}))
    return xr.DataTree(tree.to_dataset(), children)


def unbundled(tree: xr.DataTree) -> xr.DataTree:
    if _BUNDLE not in tree.children:
        return tree
    datasets = {node.path: node.to_dataset(inherit=False) for node in tree.subtree if node.name != _BUNDLE}
    with np.load(io.BytesIO(tree[_BUNDLE]["archive"].to_numpy().tobytes()), allow_pickle=False) as arrays:
        for path, group in json.loads(arrays["groups"].tobytes()).items():
            for variable in [*group["coords"].values(), *group["data_vars"].values()]:
                values = arrays[variable["data"]]
                variable["data"] = values.astype(object) if variable["is_object"] else values
            datasets[path] = xr.Dataset.from_dict(group)
    return xr.DataTree.from_dict(datasets)
