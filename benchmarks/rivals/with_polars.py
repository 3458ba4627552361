"""polars reads and groups, and its plugin polars-ds finds the AUC, with no interval."""

import polars as pl
import polars_ds

NAME = "polars-ds"


def batch_auc(case):
    scores, frame = case.batch
    areas = [polars_ds.query_roc_auc("y", score).alias(score) for score in scores]
    if case.segments == 1:
        return lambda: frame.select(areas).to_numpy().mean()
    return lambda: frame.group_by("segment").agg(areas)[scores].to_numpy().mean()


def _auc(frame):
    return frame.select(polars_ds.query_roc_auc("y", pl.col("p").cast(pl.Float64))).item()


def auc_parquet(case):
    return lambda: _auc(pl.read_parquet(case.file("parquet")))


def auc_csv(case):
    return lambda: _auc(pl.read_csv(case.file("csv")))
