"""PDF files, and TIFF files of several pages."""

import cv2
import numpy as np
import pypdfium2
import pytest
from PIL import Image

from jigcell.config.errors import InputError
from jigcell.vision import files, workers
from jigcell.vision.dataset import find_pieces
from jigcell.vision.files import list_pages, read_photo
from tests.scenes import scatter

PHOTOS = [scatter(2, 2, 61, seed).photo((60, 170, 70), (110, 150, 220), noise=0) for seed in (1, 2, 3)]
NOISE = np.random.default_rng(1).integers(0, 256, (301, 457), np.uint8)


def save_pages(path, images, **options):
    first, *rest = (Image.fromarray(image[..., ::-1] if image.ndim == 3 else image) for image in images)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def lossless_scan(dpi):
    document = pypdfium2.PdfDocument.new()
    width, height = (round(72 * side / dpi, 2) for side in NOISE.shape[::-1])
    page, image = document.new_page(width, height), pypdfium2.PdfImage.new(document)
    image.set_bitmap(pypdfium2.PdfBitmap.from_pil(Image.fromarray(NOISE)))
    image.set_matrix(pypdfium2.PdfMatrix().scale(width, height))
    page.insert_obj(image)
    page.gen_content()
    return document


@pytest.mark.parametrize("name", ["scan.pdf", "scan.tif"])
@pytest.mark.parametrize("processes_from", [2, 100], ids=["processes", "threads"])
def test_every_page_is_a_photo(tmp_path, monkeypatch, name, processes_from):
    monkeypatch.setattr(workers, "PROCESSES_FROM", processes_from)
    save_pages(tmp_path / name, PHOTOS)
    detections = find_pieces([tmp_path])
    assert [piece.image for piece in detections.pieces] == [f"{name} page {n}" for n in (1, 2, 3) for _ in range(4)]
    assert np.abs(read_photo(tmp_path / name, 1) - PHOTOS[1].astype(int)).mean() < 4


@pytest.mark.parametrize("dpi", [72, 200, 600, 1200])
@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_a_scan_keeps_its_own_pixels_and_is_read_as_displayed(tmp_path, dpi, quarter_turns):
    document = lossless_scan(dpi)
    document[0].set_rotation(90 * quarter_turns)
    document.save(tmp_path / "a.pdf")
    assert np.array_equal(read_photo(tmp_path / "a.pdf"), np.rot90(NOISE, -quarter_turns))


def test_a_scan_that_was_shrunk_onto_another_page_keeps_its_resolution(tmp_path):
    scan, document = lossless_scan(72), pypdfium2.PdfDocument.new()
    form = scan.page_as_xobject(0, document).as_pageobject()
    form.transform(pypdfium2.PdfMatrix().scale(0.25, 0.25))
    page = document.new_page(200, 100)
    page.insert_obj(form)
    page.gen_content()
    document.save(tmp_path / "a.pdf")
    assert read_photo(tmp_path / "a.pdf").shape == (400, 800)


def test_a_later_page_of_ten_bits_keeps_its_contrast(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [photo.astype(np.uint16) * 4 for photo in PHOTOS])
    assert np.corrcoef(read_photo(tmp_path / "a.tif", 2).ravel(), PHOTOS[2].ravel())[0, 1] > 0.99


def test_a_tiff_s_preview_is_skipped_and_named(tmp_path):
    warnings = []
    path = save_pages(tmp_path / "a.tif", [PHOTOS[0], PHOTOS[0][::4, ::4], PHOTOS[1][:100]])
    assert [page.index for page in list_pages([path], warnings.append)] == [0, 2]
    assert warnings == [f"Skipped {path} page 2, which is a preview."]


def test_positions_name_pages(tmp_path):
    path = save_pages(tmp_path / "scan.pdf", PHOTOS[:2])
    (tmp_path / "p.csv").write_text("image,x_mm,y_mm\nscan.pdf page 1,0,0\n")
    with pytest.raises(InputError, match=r"no position for scan\.pdf page 2"):
        find_pieces([path], tmp_path / "p.csv")
    (tmp_path / "p.csv").write_text("image,x_mm,y_mm\nscan.pdf page 1,0,0\nscan.pdf page 2,500,0\n")
    assert len(find_pieces([path], tmp_path / "p.csv").pieces) == 8


@pytest.mark.parametrize("name", ["a.pdf", "a.tif"])
def test_the_limits_hold_for_every_page(tmp_path, monkeypatch, name):
    path = save_pages(tmp_path / name, [PHOTOS[0], np.tile(PHOTOS[0], (2, 2, 1))])
    monkeypatch.setattr(files, "MAX_MEGAPIXELS", 0.1)
    with pytest.raises(InputError, match=f"{name} page 2 is .* over the limit"):
        list_pages([path])
    monkeypatch.setattr(files, "MAX_PAGES", 1)
    with pytest.raises(InputError, match="over 1 pages"):
        list_pages([path])


@pytest.mark.parametrize("name", ["a.pdf", "a.tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_damaged_scan_is_named(tmp_path, name, kept):
    content = save_pages(tmp_path / name, PHOTOS).read_bytes()
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=name):
        find_pieces([tmp_path / name])
