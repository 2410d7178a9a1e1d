"""A spreadsheet's number as its format code shows it: 000041, 12.5%, $1,200.00. See ECMA-376, part 1, 18.8.31."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

# The codes that a workbook names only by number. Those of dates and fractions are left out.
BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
BUILT_IN |= dict.fromkeys((37, 38), "#,##0;(#,##0)") | dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)")
TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|.', re.DOTALL)
DIGITS = ("0", "#", "?")
THOUSANDS = re.compile(r"\B(?=(\d{3})+$)")
ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(number: float, code: str = "") -> str:
    """Under a code for fractions, exponents, thousands or conditions, or none, the number is given in full."""
    typed = str(int(number)) if number.is_integer() else f"{number:.15g}"
    if not code or not (sections := _sections(code)):
        return typed
    index = 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
    section = sections[index]
    return "-" * (number < 0 and index == 0) + section.fill(Decimal(typed.lstrip("-"))) if section else typed


class _Section:
    """The part of a code for positive numbers, negative ones or zero: places for digits, among literal text."""

    def __init__(self, tokens: list[str]) -> None:
        point = tokens.index(".") if "." in tokens else len(tokens)
        places = [at for at, token in enumerate(tokens) if token in DIGITS]
        self.before, self.after = [at for at in places if at < point] or [point], [at for at in places if at > point]
        self.least_before, self.least_after = tokens[:point].count("0"), tokens[point:].count("0")
        self.scale, self.step = 100 ** tokens.count("%"), Decimal(10) ** -len(self.after)
        self.grouped = "," in tokens[self.before[0] : self.before[-1]]
        self.pieces = ["" if token in DIGITS else _literal(token) for token in tokens]

    def fill(self, value: Decimal) -> str:
        whole, _, fraction = f"{ROUNDING.quantize(value * self.scale, self.step):f}".partition(".")
        whole, pieces = whole.lstrip("0").zfill(self.least_before), self.pieces.copy()
        if self.grouped:
            whole = THOUSANDS.sub(",", whole)
        for at in self.before[:0:-1]:  # digits fill their places from the right, as in 000-0000
            whole, pieces[at] = whole[:-1], whole[-1:]
        pieces[self.before[0]] = whole + pieces[self.before[0]]
        for at, digit in zip(self.after, fraction.rstrip("0").ljust(self.least_after, "0"), strict=False):
            pieces[at] = digit
        return "".join(pieces).strip()


@lru_cache(maxsize=1000)
def _sections(code: str) -> list[_Section | None]:
    """Empty if we cannot follow the code. A section with no digits, such as a dash for zero, is None."""
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    unquoted = "".join(token for tokens in sections for token in tokens if token[0] not in '"\\_*')
    if re.search(r"[Ee][-+]|[#?0]/|\[[<>=]|[#?0],(?![#?0])", unquoted):
        return []
    return [_Section(tokens) if set(tokens) & set(DIGITS) else None for tokens in sections]


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency and its locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*," else token[1:] if token[0] == "\\" else token.strip('"')
