// Points are [x, y], and a pose is [x, y, degrees].

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const mean = (points) => [0, 1].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);

export function posed(points, [x, y, degrees]) {
  const [cos, sin] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
  return points.map(([px, py]) => [x + cos * px - sin * py, y + sin * px + cos * py]);
}

export function pathOf(points, closed = false) {
  const path = new Path2D();
  for (const [x, y] of points) path.lineTo(x, y);
  if (closed) path.closePath();
  return path;
}

/** Left, bottom, right and top, with a margin. */
export function boundsOf(points, margin = 0) {
  const [xs, ys] = [points.map((p) => p[0]), points.map((p) => p[1])];
  return [Math.min(...xs) - margin, Math.min(...ys) - margin, Math.max(...xs) + margin, Math.max(...ys) + margin];
}

/** The least-squares rigid fit (Procrustes) of the points to their partners. */
function bestPose(points, partners) {
  const [from, to] = [mean(points), mean(partners)];
  let [dot, cross] = [0, 0];
  points.forEach((point, n) => {
    const [x, y, u, v] = [point[0] - from[0], point[1] - from[1], partners[n][0] - to[0], partners[n][1] - to[1]];
    [dot, cross] = [dot + x * u + y * v, cross + x * v - y * u];
  });
  const degrees = (Math.atan2(cross, dot) * 180) / Math.PI;
  const [[x, y]] = posed([from], [0, 0, degrees]);
  return [to[0] - x, to[1] - y, degrees];
}

/** The nearest point of a side, and how far outside its piece the given point lies. */
function nearestOn(side, point) {
  let best = { apart: Infinity };
  side.slice(1).forEach((end, n) => {
    const [x, y] = side[n];
    const [dx, dy, px, py] = [end[0] - x, end[1] - y, point[0] - x, point[1] - y];
    const along = Math.max(0, Math.min(1, (px * dx + py * dy) / (dx * dx + dy * dy)));
    const at = [x + along * dx, y + along * dy];
    const apart = distance(at, point);
    if (apart < best.apart) best = { at, apart, gap: apart * Math.sign(px * dy - py * dx) };
  });
  return best;
}

/** The pose that lays one side along its mate, and the gap at each of its points. Rounded corners are left out. */
export function fitSides(moving, fixed) {
  const inner = moving.map((point, n) => [point, 1 - n / (moving.length - 1)]).slice(2, -2);
  const points = inner.map(([point]) => point);
  let partners = inner.map(([, share]) => fixed[Math.round(share * (fixed.length - 1))]);
  let pose, nearest;
  for (let round = 0; round < 25; round++) {
    pose = bestPose(points, partners);
    nearest = posed(points, pose).map((point) => nearestOn(fixed, point));
    partners = nearest.map(({ at }) => at);
  }
  return { pose, gaps: nearest.map(({ gap }) => gap).reverse() };
}
