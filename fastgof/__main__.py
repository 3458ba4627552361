"""`python -m fastgof` is the `fastgof` command."""

from fastgof._cli import process

if __name__ == "__main__":
    raise SystemExit(process())
