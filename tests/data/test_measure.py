import numpy as np
import pytest
from tensorflow.python.framework.ops import uid

from curriculum.data.examples import Examples
from curriculum.data.forward import batches, compile_meanwhile, predictions
from curriculum.data.keras_internals import traced_prediction
from curriculum.data.measure import measure
from tests.keras_support import blobs, classifier


@pytest.mark.parametrize(("count", "calls"), [(1, 1), (300, 3), (5000, 1), (11_000, 2)])
def test_a_small_model_is_measured_in_few_calls(monkeypatch, count, calls):
    model, (x, y), made = classifier(), blobs(count), []
    predict = model.predict_on_batch
    monkeypatch.setattr(model, "predict_on_batch", lambda x: made.append(x) or predict(x))
    losses, correct = measure(model, Examples(x, y), np.arange(count))
    outputs = model(x).numpy()
    assert losses == pytest.approx(-np.log(outputs[np.arange(count), y]), abs=1e-5)
    assert correct.tolist() == (outputs.argmax(axis=1) == y).tolist()
    assert len(made) == calls
    assert sum(map(len, made)) < count + 128 * calls


def test_predictions_come_in_order_in_pieces_of_bounded_size(monkeypatch):
    monkeypatch.setattr("curriculum.data.forward.PIECE_VALUES", 500)
    model, (x, y) = classifier(), blobs(600)
    pieces = list(predictions(model, batches(model, Examples(x, y), np.arange(600))))
    assert [len(outputs) for _, outputs in pieces] == [256, 256, 88]
    assert np.concatenate([targets for targets, _ in pieces]).tolist() == y.tolist()


def test_what_is_compiled_meanwhile_is_what_measuring_uses():
    model, examples = classifier(jit_compile=True), Examples(*blobs())
    compile_meanwhile(model, examples)
    assert model.predict_function.experimental_get_tracing_count() == 1
    measure(model, examples, np.arange(200))
    assert model.predict_function.experimental_get_tracing_count() == 1


def test_compiling_meanwhile_leaves_the_keys_of_cached_programs_alone():
    predict = traced_prediction(classifier(jit_compile=True), blobs()[0])
    before = uid()
    predict()
    assert uid() == before + 1
