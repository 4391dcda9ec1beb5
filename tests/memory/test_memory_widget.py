import numpy as np
import pytest

import qfm_widgets as qw


@pytest.mark.parametrize("name", ["tau_s", "cv", "lam"])
def test_the_papers_curves_do_not_jump_when_a_slider_is_touched(name):
    widget = qw.MemoryWidget(qw.memory.refit(qw.memory.example(), method="paper"))
    before = widget.result.decay()["full"]
    widget.update(**{name: getattr(widget, name) + 1e-4})
    np.testing.assert_allclose(widget.result.decay()["full"], before, atol=1e-3)


def test_each_gene_keeps_its_own_sliders_also_in_the_python_call():
    genes = qw.memory.example_genes()
    widget = qw.MemoryWidget(genes, lam=0.1)
    widget.gene = "Short memory"
    widget.rho = 0.0
    exec(widget.code(), scope := {"qw": qw, "result": genes})
    assert scope["w"].result.identical(widget.result)
    assert (widget.result.fits[0].model.lam, widget.result["Short memory"].model.rho) == (0.1, 0)
