"""Files inside the page, so that it needs no others."""

import base64
import io

from PIL import Image

_TYPES = {
    "csv": "text/csv;charset=utf-8",
    "tex": "application/x-tex;charset=utf-8",
    "pdf": "application/pdf",
    "png": "image/png",
    "webp": "image/webp",
}


def data_uri(content: bytes | str, suffix: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{_TYPES[suffix]};base64,{encoded.decode()}"


def preview_uri(png: bytes) -> str:
    """A link cannot share an image's data without a script, so the image is a lighter copy."""
    content = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(content, "WEBP", quality=70, method=0)
    return data_uri(content.getvalue(), "webp")
