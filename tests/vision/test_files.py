import os
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from jigcell.config.errors import InputError
from jigcell.vision.files import list_pages, list_photos, read_photo
from jigcell.vision.segment import find_outlines
from tests.scenes import save, scatter

SCENE = scatter(2, 2, 60)
BGR = SCENE.photo((60, 170, 70), (110, 150, 220), noise=0)
RGB = Image.fromarray(BGR[..., ::-1])


def assert_shows_the_scene(path):
    outlines = [outline.points_px for outline in find_outlines(read_photo(path))]
    assert len(outlines) == 4
    assert np.abs(SCENE.errors_px(outlines)).mean() < 0.6


@pytest.mark.parametrize("name", ["a.jpg", "a.JPEG", "a.png", "a.TIF", "a.tiff", "a.bmp", "a.webp", "пазл é 1.Png"])
def test_every_format_is_listed_and_read(tmp_path, name):
    RGB.save(tmp_path / name)
    assert list_photos([tmp_path]) == [tmp_path / name]
    assert np.abs(read_photo(tmp_path / name) - BGR.astype(int)).mean() < 4


@pytest.mark.parametrize(("mode", "name"), [("L", "a.jpg"), ("CMYK", "a.jpg"), ("P", "a.png"), ("RGBA", "a.png")])
def test_other_colour_modes_work(tmp_path, mode, name):
    RGB.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, quality=95)
    assert_shows_the_scene(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_one_bit_masks_work(tmp_path, name):
    Image.fromarray(SCENE.cover() > 0.5).save(tmp_path / name)
    assert_shows_the_scene(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("gain", [257, 4], ids=["16 bits", "10 bits in 16"])
@pytest.mark.parametrize("picture", [BGR, BGR[..., 2]], ids=["colour", "grey"])
def test_deep_pictures_keep_their_contrast(tmp_path, name, gain, picture):
    path = save(tmp_path / name, picture.astype(np.uint16) * gain)
    assert np.ptp(read_photo(path)) > 120
    assert_shows_the_scene(path)


@pytest.mark.parametrize("card", [0, 255])
def test_a_cut_out_is_told_from_its_transparent_ground(tmp_path, card):
    bgra = np.full((*BGR.shape[:2], 4), card, np.uint8)
    bgra[..., 3] = 255 * SCENE.cover()
    assert_shows_the_scene(save(tmp_path / "a.png", bgra))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(3, Image.Transpose.ROTATE_180), (6, Image.Transpose.ROTATE_90), (8, Image.Transpose.ROTATE_270)],
)
def test_photos_are_read_as_displayed(tmp_path, name, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    RGB.transpose(stored).save(tmp_path / name, exif=exif)
    assert np.abs(read_photo(tmp_path / name) - BGR.astype(int)).mean() < 4


@pytest.mark.parametrize("name", ["a.HEIC", "really-heic.jpg"])
def test_heic_needs_its_extra(tmp_path, monkeypatch, name):
    pytest.importorskip("pillow_heif").from_pillow(RGB).save(tmp_path / name, quality=90)
    assert_shows_the_scene(tmp_path / name)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"Install jigcell\[heic\]"):
        read_photo(tmp_path / name)


def test_stray_files_are_passed_over_and_numbers_sort_naturally(tmp_path):
    photos = [save(tmp_path / name, BGR) for name in ("img2.png", "IMG10.png")]
    for stray in ("Thumbs.db", ".DS_Store", "._img2.png", "notes.txt", "clip.MOV"):
        (tmp_path / stray).write_bytes(b"\0\1")
    (tmp_path / "folder.png").mkdir()
    assert list_photos([tmp_path]) == photos
    assert list_photos([photos[0], tmp_path / "notes.txt", photos[1]]) == photos


def test_subfolders_are_searched_when_a_folder_has_no_photos(tmp_path):
    photos = [save(tmp_path / name, BGR) for name in ("edges/a.png", "middle/a.png")]
    assert list_photos([tmp_path]) == photos


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_damaged_file_is_named(tmp_path, suffix, kept):
    content = cv2.imencode(suffix, BGR)[1].tobytes()
    path = tmp_path / f"torn{suffix}"
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=f"torn{suffix}"):
        read_photo(path)


def test_the_size_limit_is_checked_from_the_header(tmp_path):
    def claiming(width, height):
        content = bytearray(cv2.imencode(".png", BGR)[1])
        content[16:24] = struct.pack(">II", width, height)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        (tmp_path / "a.png").write_bytes(content)
        return tmp_path / "a.png"

    assert list_pages([claiming(20_000, 10_000)])[0].megapixels == 200
    with pytest.raises(InputError, match="over the limit of 200 megapixels"):
        list_pages([claiming(20_001, 10_000)])


def test_a_scan_of_several_pages_is_refused_rather_than_half_read(tmp_path):
    RGB.save(tmp_path / "a.tif", save_all=True, append_images=[RGB])
    with pytest.raises(InputError, match="several pages"):
        read_photo(tmp_path / "a.tif")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_rather_than_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="not an ordinary file"):
        read_photo(tmp_path / "a.jpg")
