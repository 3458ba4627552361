"""The syntax tree of an expression, spelled as in Python or as in R. Nothing is run here."""

import ast
import re
from collections.abc import Collection, Iterator

from fastgof._data.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH

QUOTED = r"""'[^']*'|"[^"]*"|`[^`]+`"""
WORD = r"[^\W\d][\w.]*+"
NAMESPACES = ("np", "contr")

_FROM_R = {"^": "**", "\n": " ", "!": "~", "%in%": " in ", "%%": "%", "%/%": "//"}
_PIECE = re.compile(
    rf"""\bQ\((?P<patsy>{QUOTED})\)|{QUOTED}|%in%|%/?%|[\^\n]|!(?!=)"""
    rf"""|(?<![\w.])(?P<word>{WORD})(?!['"])(?P<called>(?=\s*\())?"""
)


def parse(text: object, columns: Collection[str] = ()) -> ast.expr:
    """A name may have dots or backticks. Where it starts with one of `columns`, it ends there."""
    if not isinstance(text, str):
        raise ValueError(f"give text such as '0.8*x', not {text!r}")
    check_length(text)
    hidden: dict[str, str] = {}

    def respell(match: re.Match[str]) -> str:
        name, rest = "", ""
        if match["word"]:
            name = _name_in(match["word"], match["called"] is not None, columns)
            rest = match["word"].removeprefix(name)
        elif match["patsy"] or match[0].startswith("`"):
            name = (match["patsy"] or match[0])[1:-1]
        if not name:
            return _FROM_R.get(match[0], match[0])
        hidden[placeholder := f"_hidden_{len(hidden)}"] = name
        return placeholder + rest

    too_deep = ValueError(f"it chains or nests over {MAX_EXPRESSION_DEPTH} operations; shorten it")
    try:
        tree = ast.parse(_PIECE.sub(respell, text).strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(
            f"cannot read {text[:80]!r} ({error.msg}); write arithmetic such as '-1 + 0.8*x'"
        ) from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_EXPRESSION_DEPTH):
        for node in level:
            if isinstance(node, ast.Name):
                node.id = hidden.get(node.id, node.id)
            elif isinstance(node, ast.keyword) and node.arg:
                node.arg = hidden.get(node.arg, node.arg)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise too_deep


def _name_in(word: str, called: bool, columns: Collection[str]) -> str:
    """How much of a word is one name: all of `meal.cal` or `is.na`, but `day` of `day.dt.year`."""
    parts = word.split(".")
    if called and parts[0] in NAMESPACES:
        return ""
    heads = (".".join(parts[:end]) for end in range(len(parts) - called, 0, -1))
    unknown = word if parts[1:] and parts[0] not in NAMESPACES else ""
    return next((head for head in heads if head in columns), unknown)


def check_length(text: str) -> None:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"it is longer than {MAX_EXPRESSION_LENGTH:,} characters; shorten it")


def values_named(tree: ast.AST) -> Iterator[ast.Name]:
    """The names that stand for values, and not for the function in a call."""
    if isinstance(tree, ast.Name):
        yield tree
    for child in ast.iter_child_nodes(tree):
        if not (isinstance(tree, ast.Call) and child is tree.func and isinstance(child, ast.Name)):
            yield from values_named(child)


def spelling(tree: ast.expr) -> str:
    """The one way to write a tree, which is formulaic's."""
    if isinstance(tree, ast.Name):
        return tree.id
    odd = {name: name.id for name in values_named(tree) if not name.id.isidentifier()}
    for name in odd:
        name.id = f"`{name.id}`"
    text = ast.unparse(tree)
    for name, plain in odd.items():
        name.id = plain
    return text
