"""The `fastgof` command.

Each command is a module of this package. The first line of its docstring is its summary, and it
has `EXAMPLES` (the foot of its help), `add_arguments(parser)` and `run(args) -> result`. It imports
the library only inside `run`, so that help appears without waiting for NumPy or Numba. It may have
`has_failed(args, result)`, which makes the exit status 1.
"""

import argparse
import gc
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import fastgof
from fastgof._cli.output import FORMATS, announce_compilation, explain, note, show
from fastgof._data.extras import require_reports

COMMANDS = ["demo", "assess", "simulate", "compile"]

EXAMPLES = """\
examples:
  fastgof demo
  fastgof assess glow.csv --formula "fracture ~ priorfrac * age"
  fastgof assess "scores/*.parquet" --outcome died --score old new --by hospital month
  fastgof simulate study.toml --report study.html

`fastgof COMMAND --help` lists a command's options.
"""

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"fastgof: error: {message} (see `{self.prog} --help`)\n")


def process() -> int:
    """`main` as a whole process, which need not search the imported modules for garbage."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = _build_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 0
    try:
        result = _run(args)
    except BrokenPipeError:  # the reader (`| head`) has had enough
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError) as error:
        note("error: " + explain(error, vars(args)))
        return BAD_INPUT
    except MemoryError:
        note("error: out of memory; `fastgof assess --memory-limit SIZE` works in less")
        return BAD_INPUT
    except KeyboardInterrupt:
        note("interrupted")
        return INTERRUPTED
    return FAILED if args.has_failed(args, result) else 0


def _run(args: argparse.Namespace) -> object:
    if args.report is not None:
        _check_report_path(args)
    elif args.title is not None:
        raise ValueError("--title is the heading of a report, so it needs --report")
    with warnings.catch_warnings(), announce_compilation():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        result = args.run(args)
        try:  # the report first, as printing may wait on a pager; neither's failure stops the other
            if args.report is not None:
                fastgof.to_html(result, args.report, title=args.title)
                note(f"wrote {args.report}")
        except Exception:
            with suppress(OSError):
                show(result, args.format)
            raise
        show(result, args.format)
    return result


def _check_report_path(args: argparse.Namespace) -> None:
    """Fail before the work rather than after it, and never write a report over a data file."""
    from fastgof._report.html import check_replaceable

    require_reports()
    if args.report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"--report writes a web page, so its name must end in .html: {args.report}"
        )
    if not args.report.parent.is_dir():
        raise ValueError(f"--report: there is no folder {args.report.parent}; create it first")
    check_replaceable(args.report)


def _build_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="fastgof",
        description="How well does a logistic model, or any predicted probability, fit?",
        epilog=EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"fastgof {fastgof.__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"fastgof._cli.{name}")
        summary = (module.__doc__ or name).splitlines()[0]
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=getattr(module, "EXAMPLES", None),
            formatter_class=layout,
        )
        module.add_arguments(command)
        _add_shared_arguments(command)
        command.set_defaults(
            run=module.run, has_failed=getattr(module, "has_failed", lambda *_: False)
        )
    return parser


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output and resources")
    group.add_argument(
        "--format", choices=FORMATS, default="text", help="what to print (default: text)"
    )
    group.add_argument("--report", type=Path, metavar="OUT.html", help="also write an HTML report")
    group.add_argument("--title", metavar="TEXT", help="the report's heading")
    group.add_argument("--threads", type=int, metavar="N", help="threads to use (default: all)")
