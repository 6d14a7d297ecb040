// The to-do list's numbers: on the map at each item's places, and in the list as buttons that go there.

import { INK, byId, make, stroke, write } from "./dom.js";
import { boundsOf } from "./geometry.js";

const CLOSE_UP_MM = 60;

/** `places` has a list of table points for each item. The number stands beside its ring, clear of the piece's own. */
export function drawToDo(pen, places, matrix, radiusMm) {
  const radius = Math.max(7, radiusMm * matrix.a);
  const marks = places.flatMap((points, item) =>
    points.map(([x, y]) => ({ number: item + 1, at: matrix.transformPoint({ x, y }) })),
  );
  for (const { at } of marks) {
    const ring = new Path2D();
    ring.arc(at.x, at.y, radius, 0, 7);
    stroke(pen, ring, INK.table, 5);
    stroke(pen, ring, INK.toDo, 2.5);
  }
  // Items that share a place have their numbers side by side.
  const taken = new Map();
  for (const { number, at } of marks) {
    const spot = `${Math.round(at.x)} ${Math.round(at.y)}`;
    const before = taken.get(spot) ?? 0;
    taken.set(spot, before + 1);
    const [x, y, disc] = [at.x + 0.7 * radius + 4 + 19 * before, at.y - 0.7 * radius - 4, new Path2D()];
    disc.arc(x, y, 9, 0, 7);
    stroke(pen, disc, INK.white, 2.5);
    pen.fillStyle = INK.toDo;
    pen.fill(disc);
    write(pen, number, x, y + 0.5, INK.white, 12);
  }
}

/** Numbers a list's items. Pressing a number calls `before`, and then shows the item's places close up. */
export function linkToMap(list, places, map, before = () => {}) {
  [...(list?.children ?? [])].forEach((line, item) => {
    const onclick = () => {
      before();
      map.view.frame(boundsOf(places[item], CLOSE_UP_MM));
      byId("map").scrollIntoView({ block: "center" });
    };
    const number = make("span", { className: "number" }, `${item + 1}`);
    const ariaLabel = `Show item ${item + 1} on the map`;
    if (places[item]?.length) line.prepend(make("button", { onclick, ariaLabel }, number));
    else if (places.length > 1) line.prepend(number);
  });
}
