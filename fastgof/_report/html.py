"""`to_html`: a report to hand in."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastgof._data.extras import require_reports
from fastgof._report.assessment import Assessment
from fastgof._report.demo import Demo
from fastgof._simulation.study import Study

_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)


def to_html(result: Any, path: str | Path | None = None, *, title: str | None = None) -> str:
    """One self-contained web page: the verdict, then tables and plots, then the methods.

    It makes no network requests. It needs the `plot` extra.

    Parameters
    ----------
    result : Assessment, Study, or the table from `assess_batch`
    path : str or Path, optional
        Also write the page to this file. It replaces a web page, but no other kind of file.
    title : str, optional
        The page's heading.

    Returns
    -------
    str

    Examples
    --------
    >>> report = fg.assess([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3)
    >>> fg.to_html(report, "report.html")[:15]
    '<!DOCTYPE html>'
    """
    require_reports()
    from fastgof._report.assessment_page import assessment_page
    from fastgof._report.batch_page import batch_page
    from fastgof._report.study_page import study_page

    result = result.cohort if isinstance(result, Demo) else result
    if isinstance(result, Assessment):
        page = assessment_page(result)
    elif isinstance(result, Study):
        page = study_page(result)
    elif hasattr(result, "columns"):
        page = batch_page(result)
    else:
        raise ValueError("a report is made from the result of assess, assess_batch or simulate")
    html = replace(page, title=title or page.title).render()
    if path is not None:
        check_replaceable(Path(path))
        Path(path).write_text(html, encoding="utf-8")
    return html


def check_replaceable(path: Path) -> None:
    """Going by content protects every input and checkpoint, whatever name or link leads to it."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file for the report")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(256)
        if start and not _WEB_PAGE.match(start):
            raise ValueError(
                f"the report would replace {path}, which is not a web page and may hold data; "
                "name another file"
            )
