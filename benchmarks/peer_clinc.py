"""Run the authors' `clinc` package on a table, in its own environment, and print its seconds."""

import sys
import time

from clinc import clinc_util

began = time.perf_counter()
counts, types = clinc_util.load_data(sys.argv[1])
parents = clinc_util.build_hierarchy(counts)[0]
violations = clinc_util.detect_symmetry_violations(counts, parents, 0.02)[0]
clinc_util.detect_cross_tree_transitions(parents, violations, len(types))
print(time.perf_counter() - began)
