"""Splits a search into its terms, and compares a typed attr value with a printed one."""

import math
import re

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# A value goes on after a comma or a colon, as in "[1, 2]" and "float32 [2]: 1, 2".
_VALUE = rf"(?:{_QUOTED}|(?<=[,:\[(])\s+|\s+(?=[\[\])]|(?:scalar|shape|values?)\b)|\S)*"
_TERM = re.compile(rf"attr:[^\s=]+\s*=\s*{_VALUE}|/.+?/(?=\s|$)|\S+", re.IGNORECASE | re.DOTALL)
_ITEM = re.compile(rf"""b?({_QUOTED})|([^\s,:\[\]()"']+)""")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_OTHER_NAMES = {"dt_float": "float32", "dt_double": "float64", "dt_half": "float16", "none": "?"}
_PRINTED_DIGITS = 1e-5


def terms_of(text: str) -> list[str]:
    return _TERM.findall(text)


def is_regex(term: str) -> bool:
    return len(term) > 2 and term[0] == term[-1] == "/"


def value_fits(typed: str, printed: str, *, loosely: bool) -> bool:
    """The whole value, or one item of a list. `loosely` also takes the start of a word, but never part of a number."""
    wanted, whole = _items(typed), _items(printed)
    is_tensor = ": " in printed and printed[:1] not in '"['
    held = _items(printed.partition(": ")[2]) if is_tensor else whole
    if any(len(wanted) == len(items) and all(map(_same, wanted, items)) for items in (whole, held)):
        return True
    if len(wanted) != 1 or typed[:1] in "[(":
        return False
    if loosely and not _NUMBER.fullmatch(wanted[0]):
        return any(re.search(rf"(?<![a-z]){re.escape(wanted[0])}", item) for item in whole)
    return any(_same(wanted[0], item) for item in held)


def _items(text: str) -> list[str]:
    found = _ITEM.findall(text.lower())
    return [quoted[1:-1] if quoted else _usual_name(word) for quoted, word in found]


def _usual_name(word: str) -> str:
    word = re.sub(r"^(tf|np)\.|(?<=\w)_ref$", "", word) if word.startswith(("dt_", "tf.", "np.")) else word
    return _OTHER_NAMES.get(word, word.removeprefix("dt_"))


def _same(first: str, second: str) -> bool:
    if first == second or not (_NUMBER.fullmatch(first) and _NUMBER.fullmatch(second)):
        return first == second
    one, other = float(first), float(second)
    return one == other or (
        not (one.is_integer() and other.is_integer()) and math.isclose(one, other, rel_tol=_PRINTED_DIGITS)
    )
