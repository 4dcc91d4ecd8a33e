"""Matching a frame's columns directly gives what matching its table gives."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_table

from clcentroid import ClcentroidError, Instances
from clcentroid.data.table.matching import rows_to_predict

FRAME = pd.DataFrame(
    {
        "size": [1.5, np.nan, -np.inf],
        "count": [1, 2**53 + 1, -3],
        "colour": pd.Categorical(["red", None, "blue"]),
        "day": pd.to_datetime(["2020-01-01", None, "2021-06-01"]),
        "kind": ["a", "b", "a"],
    }
)
HEADER = Instances.from_frame(FRAME).header()
FRAMES = {
    "same": FRAME,
    "no rows": FRAME[:0],
    "reversed": FRAME.iloc[::-1, ::-1],
    "no class": FRAME.drop(columns="kind"),
    "narrow types": FRAME.astype({"size": np.float32, "count": np.uint8}),
    "nullable": FRAME.astype({"size": "Float64", "count": "Int64"}),
    "sparse": FRAME.astype({"size": "Sparse[float]"}),
    "text": FRAME.astype({"colour": object, "count": str}),
    "other order": FRAME.assign(colour=FRAME.colour.cat.reorder_categories(["red", "blue"])),
    "new label": FRAME.assign(colour=pd.Categorical(["red", "green", "blue"])),
    "other spelling": FRAME.rename(columns={"size": "Size"}),
}
BAD_FRAMES = {
    "lacks the attribute 'size'": FRAME.drop(columns="size"),
    "two attributes are named 'size'": FRAME.rename(columns={"kind": "size"}),
    "'size' is numeric in the model": FRAME.assign(size=["big", "small", "big"]),
    "'colour' is nominal in the model": FRAME.assign(colour=[1.5, 2, 3]),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES.keys())
def test_it_equals_matching_the_frame_s_table(frame, caplog):
    expected = rows_to_predict(Instances.from_frame(frame, None), HEADER)
    warnings = caplog.messages
    assert_same_table(rows_to_predict(frame, HEADER), expected)
    assert caplog.messages == 2 * warnings


@pytest.mark.parametrize("cause", BAD_FRAMES)
def test_a_frame_that_does_not_fit_is_refused(cause):
    with pytest.raises(ClcentroidError, match=cause):
        rows_to_predict(BAD_FRAMES[cause], HEADER)
