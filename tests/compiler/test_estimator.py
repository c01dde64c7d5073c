import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from anrad.compiler.api import compile_arrays
from anrad.compiler.estimator import AnradDetector
from anrad.model_format import section
from anrad.model_format.errors import InputError
from support.data import machine_rows


@pytest.mark.filterwarnings("ignore::UserWarning")
# Some checks want outliers among the training rows, which it has learned as normal.
@parametrize_with_checks([AnradDetector(false_alarm_rate=0.5)])
def test_it_keeps_scikit_learns_conventions(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def test_in_a_pipeline_it_flags_faults_and_about_the_asked_share_of_new_normal_rows():
    def rows(seed):
        return pd.DataFrame(machine_rows(8000, seed)).drop(columns="gear").to_numpy(copy=True)

    pipeline = make_pipeline(StandardScaler(), AnradDetector(false_alarm_rate=0.05)).fit(rows(0))
    later = rows(1)
    later[:50, 0] = 50 - later[:50, 0] + 40
    flagged = pickle.loads(pickle.dumps(pipeline)).predict(later) < 0
    assert flagged[:50].mean() > 0.8
    assert 0.03 < flagged[50:].mean() < 0.07


def test_a_data_frame_may_hold_names_holes_and_the_streams():
    frame = pd.DataFrame(machine_rows(4000) | {"pump": np.arange(4000) % 3}).convert_dtypes()
    frame.loc[::50, ["gear", "noise"]] = pd.NA
    detector = AnradDetector(stream="pump").fit(frame)
    assert [feature.name for feature in detector.model_.model.features] == [
        "gear",
        "heat",
        "noise",
        "speed",
    ]
    assert detector.model_.model.features[0].vocabulary.count("<NA>") == 0
    assert detector.predict(frame[1:21].assign(gear="reverse")).tolist() == [-1] * 20
    with pytest.raises(InputError, match="is a clock"):
        detector.fit(frame.assign(when=pd.Timestamp("2027-01-02", tz="UTC")))


def test_arrow_tables_and_records_give_the_same_model_as_a_mapping():
    rows = machine_rows(2000)
    forms = rows, pa.table(rows), pd.DataFrame(rows), pd.DataFrame(rows).to_records(index=False)
    assert len({bytes(section.pack(compile_arrays(form).model)) for form in forms}) == 1
