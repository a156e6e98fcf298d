import numpy as np
import pytest

from curriculum.models import bigru, inference
from curriculum.tasks import Examples, Problem


@pytest.mark.parametrize("one_hot", [True, False])
def test_many_rows_get_the_stock_models_answers(monkeypatch, one_hot):
    monkeypatch.setattr(inference, "BLOCK_BYTES", 100_000)
    model = bigru(Problem("multilabel", (7, 4), (3,)), 6, 5, input_gain=3, update_bias=1)
    x = np.eye(4, dtype="float32")[np.random.default_rng(0).integers(4, size=(2500, 7))]
    x[-1] *= 1 if one_hot else 0.5
    assert inference.SharedPrefixes.suits(model)
    assert inference.Inference(model).outputs(Examples(x)) == pytest.approx(
        model(x).numpy(), abs=1e-5
    )
