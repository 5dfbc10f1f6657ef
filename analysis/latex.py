"""Tables as LaTeX that needs only booktabs, and fits the text width of a one-column paper."""

import re
import textwrap
import unicodedata

from analysis.layout import Entry, Table, one_line, slug

_WIDTH = 345.0
"""The article class's line, in points; conference styles are wider."""
_LETTER, _GAP = 4.4, 7.0
_LINES_PER_FLOAT = 36

_SYMBOLS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: "{" + character + "}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "√": r"$\surd$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "\N{NO-BREAK SPACE}": "~",
    **{
        letter: f"\\{name}{{}}"
        for letter, name in zip("ßæÆøØłŁœŒ", "ss ae AE o O l L oe OE".split(), strict=True)  # noqa: SIM905
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", one_line(text))
    return "".join(
        "-{}" if text.startswith("--", position) else _character(character)
        for position, character in enumerate(text)
    )


def as_latex(table: Table) -> str:
    header = [_header_lines(text) for text in table.header]
    widths = [
        _GAP + _LETTER * max(*map(len, lines), *(len(e.text + e.suffix) for e in entries))
        for lines, entries in zip(header, zip(*table.rows, strict=True), strict=True)
    ]
    if "p" in table.align:
        prose = table.align.index("p")
        widths[prose] = max(_WIDTH - sum(widths) + widths[prose], 110)
    floats: list[list[str]] = [[]]
    used = 0
    for panel in table.panels(widths, _WIDTH):
        columns = "".join(_column(table.align[c], widths[c]) for c in panel)
        head = " & ".join(_stack(header[c], table.align[c]) for c in panel)
        opening = [rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", r"\toprule", head + r" \\"]
        closing = [r"\bottomrule", r"\end{tabular}\par\smallskip"]
        floats[-1] += opening
        used += 3
        for block in table.blocks:
            for position, row in enumerate(block):
                height = max(int(len(row[c].text) * _LETTER / widths[c]) + 1 for c in panel)
                broken = used + height > _LINES_PER_FLOAT
                if broken:
                    started = floats[-1][-len(opening) :] != opening
                    floats[-1] = floats[-1] + closing if started else floats[-1][: -len(opening)]
                    floats.append(list(opening))
                    used = 3
                floats[-1] += [r"\midrule"] * (position == 0 or broken)
                floats[-1].append(" & ".join(_entry(row[c]) for c in panel) + r" \\")
                used += height
        floats[-1] += closing
    caption = escape(f"{table.title}. {table.caption('Bold', 'Underlined')}")
    first = [rf"\caption{{{caption}}}", rf"\label{{tab:{slug(table.name)}}}"]
    later = [rf"\caption{{{escape(table.title)} (continued).}}"]
    style = r"\smallskip\centering\small\setlength{\tabcolsep}{3.5pt}"
    return "\n\n".join(
        "\n".join([r"\begin{table}[tbp]", *(later if n else first), style, *body, r"\end{table}"])
        for n, body in enumerate(floats)
    )


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *accents = unicodedata.normalize("NFD", character)
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that it has no glyph for; XeLaTeX and LuaLaTeX do not.
    return rf"{{\ifdefined\Umathchar {character}\else[U+{ord(character):04X}]\fi}}"


def _header_lines(text: str) -> list[str]:
    return textwrap.wrap(one_line(text), 11, break_long_words=False, break_on_hyphens=False) or [""]


def _column(align: str, width: float) -> str:
    return f"p{{{width - _GAP:.0f}pt}}" if align == "p" else align


def _stack(lines: list[str], align: str) -> str:
    if len(lines) == 1:
        return escape(lines[0])
    side = "r" if align == "r" else "l"
    stacked = r"\\".join(map(escape, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"


def _entry(entry: Entry) -> str:
    text = escape(entry.text)
    if entry.rank:
        text = rf"\textbf{{{text}}}" if entry.rank == "best" else rf"\underline{{{text}}}"
    # A dagger hangs in the gap between columns, so that the digits stay aligned.
    return text + re.sub(r"\$\^\\dagger\$$", r"\\rlap{\g<0>}", escape(entry.suffix))
