import numpy as np
import pytest
from PIL import Image

from trainables.data.images import ImageFiles, image_files, read_image
from trainables.errors import InputError


@pytest.mark.parametrize(
    ("name", "mode", "value", "expected"),
    [
        ("grey.png", "L", 90, (90, 90, 90)),
        ("bilevel.png", "1", 1, (255, 255, 255)),
        ("palette.gif", "P", (10, 200, 30), (10, 200, 30)),
        ("clear.png", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("half.png", "RGBA", (255, 0, 0, 128), (255, 127, 127)),
        ("grey-clear.png", "LA", (0, 0), (255, 255, 255)),
        ("print.jpg", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("deep.png", "I;16", 100 * 257, (100, 100, 100)),
        ("deep.tif", "I;16B", 100 * 257, (100, 100, 100)),
        ("float.tif", "F", 0.4, (102, 102, 102)),
        ("web.WEBP", "RGB", (10, 200, 30), (10, 200, 30)),
    ],
)
def test_ordinary_images_read_as_rgb(tmp_path, name, mode, value, expected):
    Image.new(mode, (8, 8), value).save(tmp_path / name, lossless=True)
    image = read_image(tmp_path / name)
    assert image.mode == "RGB"
    assert image.getpixel((4, 4)) == pytest.approx(expected, abs=1)


def test_a_transparent_palette_entry_is_white(tmp_path):
    Image.new("P", (4, 4), (9, 9, 9)).save(tmp_path / "a.png", transparency=0)
    assert read_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_exif_rotation_is_applied(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to view.
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png"), np.rot90(pixels, -1))


@pytest.mark.parametrize("kept", [0, 20, 900])
def test_a_damaged_image_is_named(tmp_path, kept):
    path = tmp_path / "cut.jpg"
    Image.effect_noise((64, 64), 80).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"cut\.jpg is damaged"):
        read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11, 40])
def test_an_image_over_the_limit_is_named(tmp_path, monkeypatch, side):
    Image.new("L", (side, side)).save(tmp_path / "vast.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(InputError, match=r"vast\.png is over the limit of 100 pixels"):
        read_image(tmp_path / "vast.png")


def test_only_visible_images_are_listed_once_and_in_order(tmp_path, caplog):
    wanted = ["a.JPG", "b/c.webp", "d.png"]
    for name in [*wanted, "._a.JPG", ".git/x.png", "__MACOSX/y.png", "Thumbs.db", "camera.NEF"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert image_files(tmp_path) == [tmp_path / name for name in wanted]
    assert "camera.NEF" in caplog.text


def test_a_lossless_copy_has_the_same_pixels_and_another_file(tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "a.bmp"]
    image = Image.effect_noise((8, 8), 50)
    for path in paths:
        image.save(path)
    first, second = ImageFiles.of([paths]).hashes
    assert first.pixels == second.pixels
    assert first.file != second.file
