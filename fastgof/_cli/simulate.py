"""Run a simulation study of size and power from a TOML file."""

import argparse
from pathlib import Path

EXAMPLES = """\
a study file:
  n = [500, 5000]
  vary = { b = [0, 0.05, 0.1] }
  tests = ["hosmer_lemeshow", "stukel_test(method='lr')"]
  replications = 10000
  rng = 1

  [[scenarios]]
  name = "curved"
  covariates = { x = "uniform(-3, 3)" }
  truth = "-1 + x + b*x**2"
  model = "x"
  parameters = { b = 0 }

examples:
  fastgof simulate study.toml
  fastgof simulate study.toml --checkpoint study.checkpoint --format csv > rates.csv
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY.toml", help="the study to run")
    parser.add_argument(
        "--replications", type=int, metavar="R", help="use this many, whatever the file says"
    )
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="save progress here, and resume from it"
    )


def run(args: argparse.Namespace) -> object:
    from fastgof._simulation.simulate import simulate
    from fastgof._simulation.study_file import read_study

    checkpoint = args.checkpoint and args.checkpoint.expanduser().resolve()
    if args.report and args.report.resolve() == checkpoint:
        raise ValueError("--report and --checkpoint name the same file; give each its own")
    study = read_study(args.study)
    if args.replications is not None:
        study["replications"] = args.replications
    return simulate(**study, checkpoint=args.checkpoint, threads=args.threads)
