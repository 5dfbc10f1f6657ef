import pickle
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from trainables.data.images.files import ImageFiles
from trainables.data.images.scanning import image_files
from trainables.data.views import Views
from trainables.errors import InputError


def read_image(path):
    return ImageFiles.of([[path]]).read(0)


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


def noise(width=8, height=6):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)


def saved(tmp_path, *arrays):
    paths = [tmp_path / f"{number}.tif" for number in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        Image.fromarray(array).save(path)
    return ImageFiles.of([paths])


@pytest.mark.parametrize(
    ("dtype", "unit", "offset"),
    [("uint16", 2, 300), ("int32", 10**6, -5), ("float32", 1e-4, 0), ("float32", 0.01, -1)],
)
def test_deep_images_share_the_scale_that_they_use(tmp_path, dtype, unit, offset):
    greys = np.array([[[0, 51]], [[102, 255]]])
    files = saved(tmp_path, *(greys * unit + offset).astype(dtype), noise())
    assert [np.asarray(files.read(n))[..., 0].tolist() for n in (0, 1)] == greys.tolist()
    rescaled = ImageFiles.of([files.paths], (0.0, 7.0))
    same = [a == b for a, b in zip(files.content_ids(), rescaled.content_ids(), strict=True)]
    assert same == [False, False, True]


def test_images_that_fill_their_type_keep_its_scale(tmp_path):
    arrays = np.array([[257, 200 * 257]], np.uint16), np.array([[0.2, 0.8]], np.float32)
    for chosen in (arrays[1:], arrays):
        files = saved(tmp_path, *chosen)
        assert np.asarray(files.read(-1))[0, :, 0].tolist() == [51, 204]


def test_whole_numbers_and_floats_on_unknown_scales_are_refused(tmp_path):
    with pytest.raises(InputError, match="Save them all as one type"):
        saved(tmp_path, np.array([[3, 900]], np.uint16), np.array([[0.2, 0.3]], np.float32))


def test_a_hot_pixel_and_missing_values_do_not_set_the_scale(tmp_path):
    values = np.resize(np.float32([10, 20]), (50, 50))
    values[0, :3] = 1e6, np.nan, -3e38
    files = saved(tmp_path, values)
    assert files.pixel_range == (10, 20)
    assert np.asarray(files.read(0))[0, :5, 0].tolist() == [255, 0, 0, 255, 0]


def png_chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


@pytest.mark.parametrize("container", ["png", "tiff", "deflated tiff"])
@pytest.mark.parametrize(("unit", "offset"), [(2, 300), (257, 0)])
def test_sixteen_bit_colour(tmp_path, container, unit, offset):
    expected = np.array([[[0, 51, 102], [255, 7, 200]]])
    raw = (expected * unit + offset).astype(">u2").tobytes()
    if container == "png":
        header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 1, 16, 2, 0, 0, 0))
        pixels = png_chunk(b"IDAT", zlib.compress(b"\0" + raw))
        content = b"\x89PNG\r\n\x1a\n" + header + pixels + png_chunk(b"IEND", b"")
    else:
        compression, raw = (1, raw) if container == "tiff" else (8, zlib.compress(raw))
        tags = {256: 2, 257: 1, 258: 16, 259: compression, 262: 2, 273: 110, 277: 3, 279: len(raw)}
        entries = b"".join(struct.pack(">HHIHxx", tag, 3, 1, at) for tag, at in tags.items())
        content = b"MM\0*\0\0\0\x08\0\x08" + entries + bytes(4) + raw
    (tmp_path / "a.tif").write_bytes(content)
    assert np.array_equal(ImageFiles.of([[tmp_path / "a.tif"]]).read(0), expected)


def test_odd_metadata_leaves_the_pixels_and_their_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image = Image.fromarray(noise())
    image.save(tmp_path / "a.png", exif=b"Exif\0\0not a TIFF header")
    image.save(tmp_path / "b.png", exif=exif, icc_profile=bytes(3_000_000))
    assert np.array_equal(read_image(tmp_path / "a.png"), noise())
    assert np.array_equal(read_image(tmp_path / "b.png"), np.rot90(noise(), -1))


def test_what_phones_make(tmp_path):
    image = Image.new("RGB", (64, 64), (10, 200, 30))
    pillow_heif.from_pillow(image).save(tmp_path / "a.HEIC")
    image.save(tmp_path / "b.heic", "JPEG")
    image.save(tmp_path / "c.mpo", save_all=True, append_images=[Image.new("RGB", (64, 64))])
    colours = [read_image(path).getpixel((9, 9)) for path in image_files(tmp_path)]
    assert np.allclose(colours, 3 * [(10, 200, 30)], atol=4)
    Image.new("L", (12000, 9000), 120).save(tmp_path / "d.jpg")
    assert read_image(tmp_path / "d.jpg").size == (3000, 2250)


def test_one_error_names_every_file_that_cannot_be_used(tmp_path):
    [sound] = saved(tmp_path, noise()).paths
    (tmp_path / "a.jpg").write_text("<html>")
    with pytest.raises(InputError, match=r"(?s)2 images.*a\.jpg is damaged.*b\.jpg is missing"):
        ImageFiles.of([[tmp_path / "a.jpg"], [sound, tmp_path / "b.jpg"]])


def test_an_image_replaced_after_hashing_is_never_decoded(tmp_path):
    files = saved(tmp_path, noise())
    travelling = pickle.dumps(Views(files, np.array([0]), np.array([0])).detached())
    Image.new("RGB", (8, 6)).save(files.paths[0])
    with pytest.raises(InputError, match="changed while it was in use"):
        files.read(0)
    assert np.array_equal(pickle.loads(travelling).read(0), noise())


def test_a_reduced_jpeg_keeps_the_side_asked_for(tmp_path):
    Image.new("RGB", (640, 480)).save(tmp_path / "a.jpg")
    files = ImageFiles.of([[tmp_path / "a.jpg"]])
    assert files.read(0, 100).size == (160, 120)
    views = Views(files, np.zeros(20, int), np.arange(20))
    assert all(100 <= min(views.read(row, 100).size) <= 240 for row in range(20))
