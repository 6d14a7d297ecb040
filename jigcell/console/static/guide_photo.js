// The person's photo, with a ring round the piece that is wanted.

import { INK, painter, stroke, write } from "./dom.js";
import { boundsOf, mean } from "./geometry.js";
import { Viewport } from "./viewport.js";

const RETRY_MS = 1000;

export class PhotoView {
  #seen = null;
  /** Its `number`, and then its `image`, or the `trouble` in loading it. */
  #photo = {};

  constructor(canvas) {
    this.canvas = canvas;
    this.redraw = painter(canvas, (pen, width, height) => this.#draw(pen, width, height));
    this.view = new Viewport(canvas, this.redraw);
  }

  show(seen) {
    this.#seen = seen;
    this.view.focus = mean(seen.ring_px);
    this.view.frame();
    if (this.#photo.number !== seen.photo) this.#load((this.#photo = { number: seen.photo }));
  }

  /** Keeps trying for as long as this photo is wanted. */
  async #load(photo) {
    while (photo === this.#photo && !photo.image) {
      this.#report(photo, photo.trouble ?? "Loading the photo");
      const response = await fetch(`api/photos/${photo.number}.jpg`).catch(() => null);
      if (response?.ok)
        photo.image = await response
          .blob()
          .then(createImageBitmap)
          .catch(() => null);
      if (photo.image) return this.#report(photo, "");
      const missing = response?.status === 404;
      this.#report(photo, missing ? "This photo is missing from the run's folder" : "No photo yet. Trying again");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  #report(photo, trouble) {
    photo.trouble = trouble;
    if (photo === this.#photo) this.canvas.dataset.trouble = trouble;
    this.redraw();
  }

  #draw(pen, width, height) {
    if (!this.#seen) return;
    const { image, trouble } = this.#photo;
    if (!image) return write(pen, trouble, width / 2, height / 2);
    this.view.home = [0, 0, image.width, image.height];
    const { a: scale, e, f } = this.view.matrix;
    pen.drawImage(image, e, f, scale * image.width, scale * image.height);
    const onCanvas = this.#seen.ring_px.map(([x, y]) => [scale * (x + 0.5) + e, scale * (y + 0.5) + f]);
    const [left, top, right, bottom] = boundsOf(onCanvas);
    const spot = new Path2D();
    spot.arc((left + right) / 2, (top + bottom) / 2, 0.62 * Math.max(right - left, bottom - top) + 6, 0, 2 * Math.PI);
    const shade = new Path2D(`M0 0H${width}V${height}H0z`);
    shade.addPath(spot);
    pen.fillStyle = `${INK.table}60`;
    pen.fill(shade, "evenodd");
    stroke(pen, spot, INK.table, 6);
    stroke(pen, spot, INK.accent, 3);
  }
}
