"""OpenDocument spreadsheets, written cell by cell."""

import datetime
import zipfile
from xml.sax.saxutils import escape

import pandas as pd


def ods_cell(value, extra=""):
    if pd.isna(value):
        return f"<table:table-cell {extra}/>"
    kind = f'"float" office:value="{value}"'
    if isinstance(value, str):
        kind = '"string"'
    elif isinstance(value, datetime.date):
        kind = f'"date" office:date-value="{value.isoformat()}"'
    text = f"<text:p>{escape(str(value))}</text:p>"
    return f"<table:table-cell {extra} office:value-type={kind}>{text}</table:table-cell>"


def write_ods(rows, path):
    """Each row is a list of cells in XML."""
    spaces = "".join(
        f' xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    xml = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    xml = f'<table:table table:name="data">{xml}</table:table>'
    for tag, attributes in ("spreadsheet", ""), ("body", ""), ("document-content", spaces):
        xml = f"<office:{tag}{attributes}>{xml}</office:{tag}>"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", xml)
