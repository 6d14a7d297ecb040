from pathlib import Path

import numpy as np
import pytest

from jigcell.config.errors import InputError
from jigcell.vision.dataset import find_pieces
from jigcell.vision.positions_file import read_positions
from tests.scenes import save, scatter

PHOTOS = [Path("a.jpg"), Path("bé.jpg")]
CLEAN = "image,x_mm,y_mm\na.jpg,1229.5,-3\nbé.jpg,0,40.25\n"
SCENE = scatter(3, 4, 70, margin=1)
VIEW_PX = 400
CORNERS_PX = [(x, y) for y in (0, 160) for x in (0, 150, 300)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25").encode("cp1252"),
        'Monday\n\nY (mm), File, X (mm)\n-3, "C:\\run\\A.JPG", "1,229.5"\n,,\n40.25 mm, bé.jpg, 0'.encode(),
    ],
)
def test_the_file_is_read_as_people_save_it(tmp_path, content):
    (tmp_path / "p.csv").write_bytes(content)
    assert read_positions(tmp_path / "p.csv", PHOTOS).tolist() == [1229.5 - 3j, 40.25j]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        (CLEAN.replace("-3", "nan"), "line 2: 'nan' is not a position"),
        (CLEAN.replace("1229.5", "1229,5"), "line 2: 4 values under 3 titles"),
        (CLEAN.replace("1229.5", "12.29.5"), "line 2: '12.29.5' is not a position"),
        (CLEAN.replace("bé", "c"), "no position for bé.jpg"),
        (CLEAN + "a.jpg,1,1", "line 4: a.jpg has two positions"),
    ],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        read_positions(tmp_path / "p.csv", PHOTOS)


def positions(tmp_path, text, names=("a.jpg", "b.jpg")):
    (tmp_path / "p.csv").write_text(text, "utf-8")
    return read_positions(tmp_path / "p.csv", [Path(name) for name in names]).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('image,x,y\na.jpg,"1,329",229.8\nb.jpg,0,5', 1329 + 229.8j),
        ('image,x,y\na.jpg,"1,329","229,8"\nb.jpg,0,5', 1.329 + 229.8j),
        ("image;x;y\na.jpg;1.329;229,8\nb.jpg;0;5", 1329 + 229.8j),
        ("image;x;y\na.jpg;1,329;12,500\nb.jpg;0;5", 1.329 + 12.5j),
        ("image,x,y\na.jpg,1.329,850\nb.jpg,0,5", 1.329 + 850j),
    ],
)
def test_the_other_numbers_tell_a_thousands_separator_from_a_decimal_mark(tmp_path, text, expected):
    assert positions(tmp_path, text) == [expected, 5j]


@pytest.mark.parametrize(
    "text", ['image,x,y\na.jpg,"1,329",850', "image\tx\ty\na.jpg\t1,329\t850", "image;x;y\na.jpg;1.329;850"]
)
def test_a_number_that_can_be_read_in_two_ways_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"line 2: '1.329' could be 1329 or 1\.329"):
        positions(tmp_path, text, ["a.jpg"])


def test_a_photo_s_name_may_start_like_a_comment(tmp_path):
    text = "image,x,y\n# second try, after homing\n#1.jpg,1,2\n#b.jpg,9,9\nb.jpg,3,4"
    assert positions(tmp_path, text, ["#1.jpg", "b.jpg"]) == [1 + 2j, 3 + 4j]


def test_a_line_without_a_photo_is_named(tmp_path):
    (tmp_path / "p.csv").write_text(CLEAN + "lost.jpg,1,1", "utf-8")
    warnings = []
    read_positions(tmp_path / "p.csv", PHOTOS, warnings.append)
    assert [line.rpartition(": ")[2] for line in warnings] == ["lost.jpg"]


def survey(folder, positions_mm):
    table = SCENE.photo()
    lines = ["image,x_mm,y_mm"]
    for number, ((x, y), place) in enumerate(zip(CORNERS_PX, positions_mm, strict=True)):
        save(folder / f"{number}.png", table[y : y + VIEW_PX, x : x + VIEW_PX])
        lines.append(f"{number}.png,{place.real},{place.imag}")
    (folder / "p.csv").write_text("\n".join(lines))
    return find_pieces([folder], folder / "p.csv")


@pytest.mark.parametrize("to_machine", [lambda z: z / 3, lambda z: 900 + z.conjugate() / 12, lambda z: 0.1j * z])
def test_each_piece_is_taken_from_its_most_central_view_whichever_way_the_axes_run(tmp_path, to_machine):
    detections = survey(tmp_path, [to_machine(complex(*corner)) for corner in CORNERS_PX])
    assert len(detections.pieces) == 12
    for piece, number in zip(detections.pieces, detections.photo_numbers, strict=True):
        off_axis = np.linalg.norm(np.add((piece.x, piece.y), CORNERS_PX[number]) - VIEW_PX / 2 - CORNERS_PX, axis=1)
        assert off_axis[number] < off_axis.min() + 2


def test_positions_that_belong_to_other_photos_are_refused(tmp_path):
    with pytest.raises(InputError, match="do not agree with the photos"):
        survey(tmp_path, [complex(*CORNERS_PX[k]) for k in (4, 0, 3, 2, 5, 1)])
