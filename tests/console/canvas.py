"""Reads back the text that a page draws on its map."""

_RECORD_TEXT = """
const { fillText } = CanvasRenderingContext2D.prototype;
window.drawnText = [];
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  // The map's still parts are drawn on a canvas that is not in the page, and has the map's size.
  const { width, height } = document.getElementById("map");
  const onMap = this.canvas.width === width && this.canvas.height === height;
  if (onMap) drawnText.push({ text: `${text}`, x, y, colour: this.fillStyle });
  fillText.call(this, text, x, y);
};
"""
_TO_DO_COLOUR = "#ffffff"


class MapText:
    """Make this before the page is opened."""

    def __init__(self, page):
        self._page = page
        page.add_init_script(_RECORD_TEXT)

    def piece_number(self, piece):
        """Waits until it is drawn, and returns where, as x + iy in pixels with y down."""
        return self._find(piece, to_do=False)

    def to_do_number(self, number):
        return self._find(number, to_do=True)

    def _find(self, number, to_do):
        is_wanted = "(each) => each.text === text && (each.colour === colour) === toDo"
        script = f"([text, colour, toDo]) => drawnText.findLast({is_wanted})"
        found = self._page.wait_for_function(script, arg=[str(number), _TO_DO_COLOUR, to_do]).json_value()
        return complex(found["x"], found["y"])
