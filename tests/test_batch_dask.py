"""Dask frames, with and without a cluster."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from tests import test_streamed_fits as streamed
from tests.batch_data import OPTIONS, assert_same_table, cohort, survey

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

FRAME = cohort(30_000)


def test_without_a_cluster_partitions_stream_through_this_process():
    found = fg.assess_batch(dd.from_pandas(FRAME, 4), **OPTIONS, memory_limit="1MB")
    assert_same_table(found, fg.assess_batch(FRAME, **OPTIONS))


class TestOnACluster:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def client(cls):
        where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client

    def test_a_model_is_fitted_and_assessed_on_the_workers(self):
        data = streamed.table()
        model = fg.fit(streamed.FORMULA, dd.from_pandas(data, 3), memory_limit="2MB")
        streamed.assert_same_fit(model, expected := fg.fit(streamed.FORMULA, data))
        assert_allclose(streamed.figures(model), streamed.figures(expected), rtol=1e-9, atol=1e-11)
        options = {"formula": streamed.FORMULA, "by": "w"}
        found = fg.assess_batch(dd.from_pandas(data, 3), **options)
        pd.testing.assert_frame_equal(found, fg.assess_batch(data, **options), rtol=1e-9)

    @pytest.mark.parametrize(
        "options",
        [{}, {"by": "site", "memory_limit": "2MB"}, {"by": None, "memory_limit": "2MB"}],
        ids=["small segments", "some larger than a task", "one segment"],
    )
    def test_the_table_is_the_frames(self, options):
        found = fg.assess_batch(dd.from_pandas(FRAME, 4), **OPTIONS | options)
        assert_same_table(
            found, fg.assess_batch(FRAME, **OPTIONS | {"by": options.get("by", OPTIONS["by"])})
        )

    @pytest.mark.parametrize("by", [None, "band"])
    def test_a_sampling_design(self, by):
        frame, options = survey(12_000), {"outcome": "y", "scores": ["old", "p"], "by": by}
        options |= {"sampling_weights": "w", "cluster": "psu", "strata": "region", "fpc": "psus"}
        found = fg.assess_batch(dd.from_pandas(frame, 3), **options, memory_limit="1500kB")
        assert_same_table(found, fg.assess_batch(frame, **options))

    def test_totals_periods_and_measures_of_order(self):
        frame = FRAME[:12_000].assign(day=pd.date_range("2024-01-01", periods=12_000, freq="h"))
        measures = ["ici", "ks", "average_precision", "log_loss"]
        options = OPTIONS | {"scores": "old", "by": "day:year", "measures": measures}
        found = fg.assess_batch(
            dd.from_pandas(frame, 3), **options, totals=True, memory_limit="2MB"
        )
        assert_same_table(found, fg.assess_batch(frame, **options, totals=True))

    def test_empty_partitions_are_harmless(self):
        source = dd.from_pandas(FRAME.reset_index(), 5)
        found = fg.assess_batch(source[source["index"] >= 15_000], **OPTIONS)
        assert_same_table(found, fg.assess_batch(FRAME[15_000:], **OPTIONS))

    @pytest.mark.parametrize("by", [None, "site"])
    def test_rows_do_not_come_to_the_client(self, client, monkeypatch, by):
        import pickle

        frame, received, gather = cohort(400_000), [], client.gather

        def measured(*args, **kwargs):
            results = gather(*args, **kwargs)
            received.append(len(pickle.dumps(results)))
            return results

        source = dd.from_pandas(frame[["site", "died", "old"]][:250_000], 4)
        monkeypatch.setattr(client, "gather", measured)
        fg.assess_batch(source, **OPTIONS | {"scores": "old", "by": by}, memory_limit="20MB")
        assert 0 < sum(received) < 250_000 * 9 / 8

    def test_bad_input_names_its_partition(self):
        with pytest.raises(ValueError, match=r"is missing at the row with index .* of partition 0"):
            fg.assess_batch(dd.from_pandas(FRAME, 4), **OPTIONS | {"missing": "raise"})
