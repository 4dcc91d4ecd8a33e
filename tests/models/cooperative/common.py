from unittest import mock

import numpy as np
from helpers import accuracy
from scipy.special import softmax

import clcentroid
from clcentroid import Instances
from clcentroid.inspection import contributions
from clcentroid.scoring.dates import with_parts


def trained(data, **options):
    return clcentroid.create("cooperative", **options).build_classifier(data)


def held_out_accuracy(data, **options):
    return accuracy(trained(data[::2], **options), data[1::2])


def size(model):
    return model.measures()["centroids"]


def log_loss(model, data):
    return -np.log(model.distributions_for_instances(data)[range(len(data)), data.classes]).mean()


def chosen_stage(model):
    (stage,) = (stage for stage in model.history if stage.chosen)
    return stage


def chessboard(random, rows):
    points = random.uniform(-2, 2, (rows, 2))
    return Instances.from_arrays(points, np.floor(points).sum(axis=1) % 2)


def effects_at(shapes, data, name, column="effect"):
    """Rows × outputs, read from the shape's table as the manual says."""
    data = with_parts(data, shapes.date_parts)
    table, given = shapes[name], data.values(name)
    values = table.values("value")
    if (own := data.attribute(name)).is_nominal:
        known = table.attribute("value")
        codes = [known.codes.get(label, known.other_code) for label in own.values]
        given = np.append(codes, -1)[data.columns[data.index_of(name)]]
        given = np.where(given < 0, np.nan, given)
    columns = [table.values(n) for n in table.attribute_names() if n.startswith(column)]
    return np.column_stack([
        np.where(np.isnan(given), own[-1], np.interp(given, values[:-1], own[:-1]))
        if len(own) > 1 else np.full(len(given), own[-1])
        for own in columns
    ])  # fmt: skip


def assert_adds_up(model, data):
    """Exactly; and what is added to make them do so must be no more than rounding error."""
    parts, answers = model.contributions(data), model.distributions_for_instances(data)
    with mock.patch.object(contributions, "_completed", lambda parts, totals: parts):
        unaided = model.contributions(data)
    sizes = np.abs(parts[:, :, :-1]).sum(axis=2, keepdims=True)
    assert (np.abs(parts - unaided) <= 1e-3 * sizes + 1e-5 * np.abs(parts).max(initial=1)).all()
    totals = parts.sum(axis=2)
    found = softmax(totals, axis=1) if data.class_attribute.is_nominal else totals
    np.testing.assert_allclose(found, answers, rtol=1e-12, atol=1e-6)


def assert_usable(model, data):
    """Everything that a user may ask of a model gets a sound answer."""
    answers, prototypes = model.distributions_for_instances(data), model.prototypes()
    assert np.isfinite(answers).all()
    if data.class_attribute.is_nominal:
        np.testing.assert_allclose(answers.sum(axis=1), 1)
    else:
        low, high = model.predict_interval(data, 0.9).T
        assert ((low <= answers[:, 0]) & (answers[:, 0] <= high) & np.isfinite(high - low)).all()
    assert set(model.explain(data).values("prototype")) <= set(range(1, len(prototypes) + 1))
    assert f"Number of centroids: {size(model)}\n" in str(model)
    assert round(sum(model.relevance().values()), 3) in (0, 1)
    assert len(model.distributions_for_instances(data[:0])) == len(model.explain(data[:0])) == 0

    assert_adds_up(model, data)
    assert ((model.novelty(data) >= 0) & (model.novelty(data) <= 1)).all()

    model.save("usable.model")
    again = clcentroid.load_model("usable.model")
    np.testing.assert_array_equal(again.distributions_for_instances(data), answers)
    assert (str(again), again.history) == (str(model), model.history)
