"""The figures of qw.fatemap.RECORDERS, from published character matrices.

python -m benchmarks.fit_recorders FOLDER
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def matrices(folder):
    """Each recorder's entries as text, with its codes for unedited and for missing."""

    def text(name, **options):
        return pd.read_csv(folder / name, dtype=str, keep_default_na=False, **options)

    colonies = text("intmemoir/colonies.tsv", sep="\t")
    barcodes = re.findall(r"\d+_([012]{10})", " ".join(colonies["ground"]))
    yield "intmemoir", pd.DataFrame(map(list, barcodes)), "1", ()
    yield "kptracer", text("kptracer/3724_NT_All_character_matrix.txt", sep="\t", index_col=0), "0", ("-", "-1")
    yield "tls", text("tls/Bar12_character_matrix.txt", sep="\t", index_col=0), "0", ("-1",)
    yield "petracer", text("petracer/barcode_pet_character_matrix.csv", index_col=0), "0", ("-1", "?")
    yield "basememoir", text("basememoir/baseMemoir_colony2_kde_character_matrix.csv", index_col=0), "0", ("-1", "?")
    tapes = text("typewriter/1-edit_table_sample_1.csv")
    yield "typewriter", tapes.pivot(index="Cell", columns="TargetBC", values=list(tapes.filter(like="Site"))), "0", ()


def main():
    for name, matrix, unedited, missing in matrices(Path(sys.argv[1])):
        read = matrix.mask(matrix.isin(missing)).dropna(axis=1, how="all")
        edited = (read.notna() & (read != unedited)).sum()
        # Half a cell is added to each side, so that a site that is edited in all cells or in none has a finite rate.
        log_edits = np.log(-np.log1p(-(edited + 0.5) / (read.count() + 1)))
        low, median, high = np.quantile(log_edits, [0.25, 0.5, 0.75])
        alleles = read.mask(read == unedited).nunique()
        print(
            f"{name}: sites={read.shape[1]}, edits={np.exp(median):.2f}, spread={(high - low) / 1.35:.2f}, "
            f"alleles={alleles.max()}, dropout={read.isna().to_numpy().mean():.2f}"
        )


if __name__ == "__main__":
    main()
