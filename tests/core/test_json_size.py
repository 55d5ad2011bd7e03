import io

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import json_size
from core.errors import Refused
from core.uploads import parse_json
from evaluation import EvaluationSet
from graders.importing import records
from protocols import otlp
from protocols.errors import ApiError
from protocols.shapes import read_measured_object

CROWDED = b'{"x": [' + b"0," * json_size.MOST_VALUES + b"0]}"


@given(st.lists(st.text('\\",[{é'), min_size=1), st.integers(1, 9), st.booleans())
def test_only_what_is_outside_strings_counts_however_the_text_is_cut(texts, block, as_text):
    encoded = orjson.dumps(texts)
    with pytest.MonkeyPatch.context() as limits:
        limits.setattr(json_size, "_BLOCK", block)
        for most in (len(texts) - 1, len(texts)):
            limits.setattr(json_size, "MOST_VALUES", most)
            found = json_size.has_too_many_values(encoded.decode() if as_text else encoded)
            assert found == (len(texts) > most)


@pytest.mark.parametrize("read", [read_measured_object, parse_json, EvaluationSet.parse])
def test_a_crowd_of_tiny_values_is_refused(read):
    with pytest.raises((ApiError, Refused), match="2,000,000 values"):
        read(CROWDED)


def test_an_import_refuses_such_a_row_and_goes_on():
    crowded, plain = records.read(io.BytesIO(CROWDED + b'\n{"id": 1}'), None)
    assert (crowded.problem, plain.value) == (json_size.TOO_MANY_VALUES, {"id": 1})


def test_a_trace_export_is_counted_field_by_field(monkeypatch):
    span = {"name": "n" * 300, "kind": 1, "end_time_unix_nano": 1, "flags": 1}
    export = otlp.service.ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span] * 3}]}])
    monkeypatch.setattr(otlp, "MOST_VALUES", 2 + 3 * 5)
    assert len(list(otlp.read_spans(export.SerializeToString(), is_json=False))) == 3
    monkeypatch.setattr(otlp, "MOST_VALUES", 1 + 3 * 5)
    with pytest.raises(ApiError, match="at most 16 values"):
        next(otlp.read_spans(export.SerializeToString(), is_json=False))
