// Small helpers for the page and its canvases. Text only ever enters the page as text nodes.

export const INK = {
  table: "#151b23",
  area: "#1d2530",
  rule: "#3a4656",
  card: "#dcd8d0",
  quiet: "#9aa8b8",
  white: "#ffffff",
  accent: "#4cc2ff",
  stack: "#6741d9",
  toDo: "#d6247a",
  correct: "#12b886",
  incorrect: "#ff5c5c",
  undecidable: "#ffc233",
};
export const SIGNS = { correct: "\u2713", incorrect: "\u2715", undecidable: "?" };

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function badge(verdict) {
  return make("span", { className: `badge ${verdict}`, ariaHidden: "true" }, SIGNS[verdict] ?? "\u00b7");
}

export function duration(seconds) {
  const [minutes, rest] = [Math.floor(Math.round(seconds) / 60), Math.round(seconds) % 60];
  const two = (number) => String(number).padStart(2, "0");
  return minutes < 60 ? `${minutes}:${two(rest)}` : `${Math.floor(minutes / 60)}:${two(minutes % 60)}:${two(rest)}`;
}

export function timeLeft(seconds) {
  if (!seconds) return "";
  const minutes = Math.round(seconds / 60);
  if (minutes < 1) return "under a minute left";
  return `about ${minutes < 60 ? "" : `${Math.floor(minutes / 60)} h `}${minutes % 60} min left`;
}

export async function loadImage(source) {
  const image = Object.assign(new Image(), { src: source });
  await image.decode();
  return image;
}

/** Clears the canvas and gives it that size. The pen draws in CSS pixels. */
export function penFor(canvas, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { lineJoin: "round", lineCap: "round", textAlign: "center", textBaseline: "middle" });
}

/** Returns a function that asks for the canvas to be drawn, at most once a frame. */
export function painter(canvas, draw) {
  let asked = false;
  const paint = () => {
    asked = false;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (width && height) draw(penFor(canvas, width, height), width, height);
  };
  const ask = () => {
    if (!asked) requestAnimationFrame(paint);
    asked = true;
  };
  new ResizeObserver(ask).observe(canvas);
  return ask;
}

export function stroke(pen, path, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke(path);
}

export function write(pen, text, x, y, colour = INK.quiet, size = 12) {
  Object.assign(pen, { fillStyle: colour, font: `600 ${size}px system-ui, sans-serif` });
  pen.fillText(text, x, y);
}

/** A verdict as a disc with its sign, so that colour is never the only clue. */
export function drawBadge(pen, verdict, x, y, radius) {
  const disc = new Path2D();
  disc.arc(x, y, radius, 0, 7);
  stroke(pen, disc, INK.table, 2);
  pen.fillStyle = INK[verdict];
  pen.fill(disc);
  write(pen, SIGNS[verdict], x, y + 0.1 * radius, INK.table, 1.4 * radius);
}
