"""A spreadsheet's number as its format code shows it: 000041, 12.5%, $1,200.00. See ECMA-376, part 1, 18.8.31."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

# The codes that a workbook names only by number. Those of dates and fractions are left out.
BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
BUILT_IN |= dict.fromkeys((37, 38), "#,##0;(#,##0)") | dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)")
TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|.', re.DOTALL)
DIGITS = ("0", "#", "?")
ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(number: float, code: str = "") -> str:
    """Under a code for fractions, exponents, thousands or conditions, or none, the number is given in full."""
    typed = str(int(number)) if number.is_integer() else f"{number:.15g}"
    sections = _sections(code)
    section = 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
    if not sections or not any(token in DIGITS for token in sections[section]):
        return typed
    tokens = sections[section]
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = ([at for at in part if tokens[at] in DIGITS] for part in (range(point), range(point, len(tokens))))
    value = abs(Decimal(typed)) * 100 ** tokens.count("%")
    whole, _, fraction = f"{ROUNDING.quantize(value, Decimal(10) ** -len(after)):f}".partition(".")
    whole = whole.lstrip("0").zfill(sum(tokens[at] == "0" for at in before))
    fraction = fraction.rstrip("0").ljust(sum(tokens[at] == "0" for at in after), "0")

    pieces = ["" if token in DIGITS else _literal(token) for token in tokens]
    if before and "," in tokens[before[0] : before[-1]]:
        whole = re.sub(r"\B(?=(\d{3})+$)", ",", whole)
    for at in reversed(before[1:]):  # digits fill their places from the right, as in 000-0000
        whole, pieces[at] = whole[:-1], whole[-1:]
    first = before[0] if before else point
    pieces[first] = whole + pieces[first]
    for at, digit in zip(after, fraction, strict=False):
        pieces[at] = digit
    return "-" * (number < 0 and section == 0) + "".join(pieces).strip()


@lru_cache(maxsize=1000)
def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then any for negative ones and for zero. None if the code is beyond us."""
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    unquoted = "".join(token for tokens in sections for token in tokens if token[0] not in '"\\_*')
    return [] if re.search(r"[Ee][-+]|[#?0]/|\[[<>=]|[#?0],(?![#?0])", unquoted) else sections


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency and its locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*," else token[1:] if token[0] == "\\" else token.strip('"')
