"""Luminescence traces of mouse embryonic stem cells, from the transcriptional memory paper."""

from dataclasses import replace
from typing import Any

from ..._registry import ANALYSES
from ...core import check_choice
from ...memory import read
from ..download import File, Source, fetch

_CHECKSUMS = {
    "Dstn.xlsx": "abc70c5a4f37f1a0b6654270aea408470f631a28793699fcdfc64838d58a18b3",
    "Dstnfamilies.xlsx": "54907d5dfa1ecf252bc98f7daca2df6bc828d77e2d1eeadfe16364388564c6c2",
    "Jam2 40 pairs_micro.xlsx": "8d7e6a64be57180e97023bac4727a155891f54ef3279e5e8346ccec5997a4010",
    "Jam2 mother_daughter 46p.xlsx": "547d5282b53c2f5a35bedf42aaebffe254bd2ef5d803780f5e2f2bc5a2a0853d",
    "Jam2 nonrel_36pairs_micro.xlsx": "29758538e3469c2c969770409fc054aeb9fc63072296fe32c39f9e06339db63d",
    "Jam2.xlsx": "308c50f35c53e7bd45265ff80826fd841090721e3a423729864636489fc0bea5",
    "Jam2families.xlsx": "b12cb19ed6cdbb686a35a17c857158577b8d035bef89692a2252b8ba67afb66e",
    "Jarid 2.xlsx": "dd92bc82a3d60ba8e8822de693c06704508badebf9d160b618bbf10a30a116ed",
    "Nono.xlsx": "4bf743b8f87ea2ec58bd5286ff718e197b616db1e32d1bfec8f07b35b8c15fd6",
    "Rasal2.xlsx": "397895e9ef7ac205f6236d631af03ea37dac6e82463946e9744e90483d22c51e",
    "Rbpj mother_daughter_48p.xlsx": "5c99fe57676434b2cda6216623ffa308efb17f51626406fc723225ecb54c5ba9",
    "Rbpj nonrel_micro_36pairs.xlsx": "810f3b46638480407190757d2415ccb04576827495170379ff7482c154b412be",
    "Rbpj.xlsx": "a75be55a584bbcfd883d66f6bc2895e7b58f2ff433de9ed0fd907b9e73620d1b",
    "Rbpj_40pairs_micro.xlsx": "12732c6048b115318b12b5cba6487dc6cdba27a376603cbef0a4dc637121ef59",
    "Sprouty4.xlsx": "0e1ebf1b333d721e87c9e884161f9361d9ba53aa84ec5e68fcfbc82a75d633b2",
    "Tfpd2.xlsx": "73904f505cf4d430e7dd33a04e0b98d61e54e22642275be454e62aa2740d7cb2",
    "pGKfamilies.xlsx": "3c9538b88457d088305513bbe7e5e582b4aa9e7faaaa79e5767a8a1d89f22eaf",
    "Mother-daughter pgk21 pairs.csv": "45ea3b19ee1ed47f85bd243084f142d05a786933d132c3d7a08909c083b86c4f",
    "pgk21.csv": "ba9270e3c6cba9d4fb59aa8b66066d1f188e60a464ec65794aac4d4ae7790a75",
    "pgk21_all.csv": "af838162b1a34145dc93be525dc7959a62ae75538ef8fb2fc5b73bb066eb18a5",
}

SOURCE = Source(
    "Nick-E-P/TranscriptionalMemory",
    "ea0b550e88ea3b67764b717871ea27471a0f4d5c",
    "Apache 2.0; the repository states no separate licence for its data.",
    ANALYSES["memory"].citation,
    {
        name: File(
            f"Source data/{'Family data' if 'families' in name else 'Bioluminescent time series'}/{name}", sha256
        )
        for name, sha256 in _CHECKSUMS.items()
    },
)

FRAME_INTERVAL = 5 / 60
HALF_LIVES = {
    "Dstn": 0.9, "Jam2": 1.28, "Jarid2": 1.07, "Nono": 2.32, "Rasal2": 0.98, "Rbpj": 1.33, "Spry4": 1.16, "Tfdp2": 0.73,
    "pGK": 0.74,
}  # fmt: skip
_PARTS = {
    "sisters": {
        **{gene: f"{gene}.xlsx" for gene in HALF_LIVES},
        **{"Jarid2": "Jarid 2.xlsx", "Spry4": "Sprouty4.xlsx", "Tfdp2": "Tfpd2.xlsx", "pGK": "pgk21.csv"},
    },
    "mother-daughter": {
        "Jam2": "Jam2 mother_daughter 46p.xlsx",
        "Rbpj": "Rbpj mother_daughter_48p.xlsx",
        "pGK": "Mother-daughter pgk21 pairs.csv",
    },
    "neighbours": {"Jam2": "Jam2 nonrel_36pairs_micro.xlsx", "Rbpj": "Rbpj nonrel_micro_36pairs.xlsx"},
}


def load(relation: str = "sisters", *, gene: str | None = None) -> dict[str, Any]:
    """The arguments of `memory.fit` for "sisters" (nine genes), "mother-daughter" (three) or "neighbours" (two).

    With `gene`, for that one alone. `memory.fit_families` takes files such as `fetch("memory", "Jam2families.xlsx")`.
    """
    check_choice("relation", relation, _PARTS)
    check_choice("gene", gene, [None, *_PARTS[relation]])
    files = {name: fetch("memory", file) for name, file in _PARTS[relation].items() if gene in (None, name)}
    traces = {
        name: replace(read(path, frame_interval=FRAME_INTERVAL, relation=relation), gene=name)
        for name, path in files.items()
    }
    known = {"baseline": 0.0}  # the authors subtracted the background
    if gene:
        return {"traces": traces[gene], "half_life": HALF_LIVES[gene], **known}
    return {"traces": traces, "half_life": HALF_LIVES, **known}
