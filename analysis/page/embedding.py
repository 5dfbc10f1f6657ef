"""Files inside the page, so that it needs no others."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from analysis.render.latex import as_latex
from analysis.render.layout import Table, slug
from analysis.render.spreadsheet import table_as_csv

_TYPES = {
    "csv": "text/csv;charset=utf-8",
    "tex": "application/x-tex;charset=utf-8",
    "pdf": "application/pdf",
    "png": "image/png",
    "jpg": "image/jpeg",
    "webp": "image/webp",
}


@dataclass(frozen=True)
class TableFiles:
    name: str
    csv: str
    latex: str


def data_uri(content: bytes | str, suffix: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{_TYPES[suffix]};base64,{encoded.decode()}"


def photo_uri(thumbnail: str) -> str:
    """Of a stored base64 JPEG."""
    return f"data:{_TYPES['jpg']};base64,{thumbnail}"


def table_files(table: Table) -> TableFiles:
    return TableFiles(slug(table.name) or "table", table_as_csv(table), as_latex(table))


def preview_uri(png: bytes) -> str:
    """A link cannot share an image's data without a script, so the image is a lighter copy."""
    content = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(content, "WEBP", quality=70, method=0)
    return data_uri(content.getvalue(), "webp")
