"""Put the data whose licences allow it into the image, so that a class does not download them thirty times."""

import qfm_widgets as qw
from qfm_widgets.datasets.download import sources

for name, source in sources().items():
    if source.may_be_copied:
        print(qw.datasets.fetch(name), qw.datasets.citation(name), sep="\n")
