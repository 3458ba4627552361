"""Compile every kernel ahead of use, as for a container image or a cluster's workers."""

import argparse

EXAMPLES = """\
examples:
  fastgof compile
  NUMBA_CACHE_DIR=/opt/kernels fastgof compile

Compiled code suits one kind of processor. For an image that will run on several kinds, set
NUMBA_CPU_NAME=generic both here and where it runs.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has only the shared ones."""


def run(args: argparse.Namespace) -> object:
    import fastgof._api  # noqa: F401  (which defines the kernels)
    from fastgof._kernels.ahead import compile_all
    from fastgof._kernels.threads import thread_count

    if args.report is not None:
        raise ValueError("--report does not go with compile")
    return f"{compile_all(thread_count(args.threads))} kernels are ready."
