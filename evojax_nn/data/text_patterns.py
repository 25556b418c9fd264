"""Text that stands for a quantity, such as a date or "20 mm". As a category, it would lose its order."""

import re
from collections import Counter
from collections.abc import Sequence

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE_OR_TIME = re.compile(
    rf"\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}|([\d-]+[ T])?\d\d?:\d\d|\d{{4}}-\d\d$"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d\d|{_MONTH} \d\d?,? \d{{4}}",
    re.IGNORECASE,
)
# As Python and pandas print them, as people write them (1h 30min), and as ISO 8601 has them.
_DURATION = re.compile(
    r"-?\d+ days?(,? \+?\d\d?:\d\d.*)?|-?\d{3,}:\d\d(:\d\d)?|(\d+ ?(d|h|m|min|s) ?){2,}"
    r"|P(\d+D)?T(\d+H)?(\d+M)?([\d.]+S)?"
)

_NUMBER = r"[-+\N{MINUS SIGN}]?[.,]?\d(?:[\d.,']| (?=\d{3}))*(?:[eE][-+]?\d+)?"
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR)"
# Without a prefix, most capitals are left out, because 2A, 2B and 2C are usually codes.
_SYMBOL = (
    r"(?:[nµμumcdhkMG]?(?:m|g|s|l|L|V|W|Wh|N|Nm|Pa|Hz|J|bar|mol|\u03a9|\u2126)|[µμmk]A|[kKMGT]i?B|°[CF]?|[%‰℃\"]"
    r"|h|hrs?|min|sec|in|ft|lbs?|oz|psi|rpm|mph|pp[mb]|dB|hp|cc|k)[23²³]?"
)
_UNIT = rf"(?:{_SYMBOL}(?:[/·*]{_SYMBOL})*|{_CURRENCY})"
_PLAIN = re.compile(_NUMBER)
_WITH_UNIT = re.compile(rf"{_NUMBER} ?{_UNIT}|[-+(]?{_CURRENCY} ?\(?{_NUMBER}[kKM]?\)?")
_WITH_WORD = re.compile(rf"{_NUMBER} ([^\W\d]\S*)")
_APPROXIMATE = re.compile(rf"(?:[<>]=?|[≤≥~≈]|ca\.) ?{_NUMBER}(?: ?{_UNIT})?|{_NUMBER} ?± ?{_NUMBER}")
_RANGE = re.compile(rf"{_NUMBER} ?(?:[-\N{{EN DASH}}]|to) ?{_NUMBER}(?: ?{_UNIT})?")


def first_date_or_duration(texts: Sequence[str]) -> int | None:
    """The position of the first date, time or duration, if most of these distinct texts are such."""
    found = [bool(_DATE_OR_TIME.match(text) or _DURATION.fullmatch(text)) for text in texts]
    return found.index(True) if 2 * sum(found) > len(texts) else None


def first_measurement(texts: Sequence[str]) -> int | None:
    """The position of the first number with a unit or a limit, if most of these distinct texts are numbers.

    Any word counts as a unit if it follows several numbers, so "1 low" and "2 high" have none.
    """
    words = [match[1] if (match := _WITH_WORD.fullmatch(text)) else None for text in texts]
    units = {word for word, count in Counter(words).items() if word and count > 1}
    has_unit = [word in units or _WITH_UNIT.fullmatch(text) for word, text in zip(words, texts, strict=True)]
    n_plain = sum(_PLAIN.fullmatch(text) is not None for text in texts)
    if not n_plain and not any(has_unit) and _are_bands(texts):
        return None
    found = [bool(unit or _APPROXIMATE.fullmatch(text)) for unit, text in zip(has_unit, texts, strict=True)]
    return found.index(True) if any(found) and 2 * (sum(found) + n_plain) > len(texts) else None


def _are_bands(texts: Sequence[str]) -> bool:
    """Such as "<18", "18-65" and ">65", which are categories."""
    signs = {text[0] for text in texts}
    return any(map(_RANGE.fullmatch, texts)) or bool(signs & set("<≤") and signs & set(">≥"))
