"""Many segments and scores at once, from frames, files or Dask.

`rows` turns a source into checked shards, and `segment_keys` numbers their segments. `segments`
brings each one's rows together into stacks and runs the measures; `table` collects the figures.
"""
