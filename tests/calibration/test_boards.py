import re

import cv2
import numpy as np
import pytest

from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK, PX_PER_MM, TARGET, pages, target_pdf
from jigcell.geometry.pose import similarity


@pytest.mark.parametrize(("paper", "points"), [("a4", (595.28, 841.89)), ("letter", (612, 792))])
def test_the_pdf_has_two_pages_of_the_papers_exact_size(paper, points):
    boxes = re.findall(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", target_pdf(paper))
    assert np.array(boxes, float) == pytest.approx(np.array([points] * 2), abs=0.01)


def test_the_page_shows_the_whole_target_and_its_ruler_at_true_scale_inside_a_printers_margins():
    page = pages("letter")[0].convert("L")
    places, pixels = TARGET.find(np.asarray(page.reduce(5)), PX_PER_MM / 5)
    assert len(places) == 14 * 18
    assert similarity(places, pixels) == pytest.approx(PX_PER_MM / 5, rel=1e-4)
    ink = np.asarray(page) == 0
    ticks = np.flatnonzero(np.diff(ink[page.height // 2 + 109 * PX_PER_MM].astype(int)) == 1)
    assert (len(ticks), np.ptp(ticks)) == (151, 150 * PX_PER_MM)
    margin = 10 * PX_PER_MM
    assert ink[margin:-margin, margin:-margin].sum() == ink.sum()


@pytest.mark.parametrize("px_per_mm", [3.5, 4, 8, 30])
def test_a_fiducial_is_found_by_coarse_and_fine_cameras(px_per_mm):
    sticker = cv2.GaussianBlur(np.pad(FIDUCIAL.image(40), 200, constant_values=40), (0, 0), 40 / px_per_mm)
    size = round(40 * px_per_mm)
    places, pixels = FIDUCIAL.find(cv2.resize(sticker, (size, size), interpolation=cv2.INTER_AREA), px_per_mm)
    assert len(places) == 4
    assert pixels == pytest.approx((size - 1) / 2 * (1 + 1j) + places * px_per_mm, abs=0.15)


def test_the_stickers_are_told_from_each_other_and_from_the_target():
    boards = (TARGET, FIDUCIAL, HEAD_MARK)
    found = [[len(board.find(shown.image(6), 6)[0]) for shown in boards] for board in boards]
    assert found == [[252, 0, 0], [0, 4, 0], [0, 0, 4]]
