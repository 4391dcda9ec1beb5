"""SAN's default fits to real data: python -m benchmarks.study_san_real"""

import time

import qfm_widgets as qw
from qfm_widgets import san

from .harness import SHARED


def organoids() -> None:
    data = san.read(*(SHARED / f"data/san/{name}.csv.gz" for name in ("lineage_reads", "organoid_sizes", "sequencing")))
    start = time.process_time()
    result = san.fit(data)
    print(result, f"{time.process_time() - start:.1f} CPU seconds", sep="\n")
    for name in ("parameters", "derived", "neutrality"):
        print(result.tables()[name].round(3).to_string())
    print("Misfit of the organoid sizes, then by day:", result.misfit_by_term.round(2))
    for day in data.days:
        low, _, high = result.predictive.measured_sizes.sel(day=day, rank=1).to_numpy()
        inside = [low <= data.sample_sizes[sample][0] <= high for sample in data.samples_on(day)]
        print(f"Day {day:g}: {sum(inside)} of {len(inside)} largest lineages lie inside the band.")


def oesophagus() -> None:
    clones = qw.datasets.load("oesophagus")
    known = {"division_rate": 2.9 / 7, "tied": {"S->NN": "S->SS"}}
    cases = {
        "birth and death": (clones, {"model": san.Model([0, 182], [[0.1, 0.1, 0, 0, 0, 0]])}),
        "default": (clones, {}),
        "known division rate": (clones, {"division_rate": known["division_rate"]}),
        "and balanced": (clones, known),
        "and two cells or more": (clones, known | {"least_size": 2}),
        "balanced, without day 10": (clones[clones.day > 10], known),
    }
    for name, (table, options) in cases.items():
        start = time.process_time()
        result = san.fit(table, **options)
        print(f"\n{name}: {time.process_time() - start:.1f} CPU seconds", result, sep="\n")
        for part in (result.parameters, result.derived):
            print(part[["best", "low", "high", "doubt"]].to_dataframe().round(4).to_string(header=False))


if __name__ == "__main__":
    with qw.watch():
        organoids()
        oesophagus()
