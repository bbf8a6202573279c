// The item map, coloured and labelled by category.

import { $, svg } from "./elements.js";
import { hueOf } from "./products.js";

const LABELS = 8;
const across = (point) => 60 + 880 * point.x;
const down = (point) => 45 + 370 * point.y;
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

// Returns the categories with the most items, by name.
export function drawMap(points, onclick) {
  const groups = Map.groupBy(points, (point) => point.category);
  const named = [...groups].filter(([name]) => name !== null);
  const largest = named.sort((a, b) => b[1].length - a[1].length).slice(0, LABELS);
  const r = points.length > 400 ? 3 : 6;
  const dots = points.map((point) => {
    const look = { cx: across(point), cy: down(point), r };
    const fill = `hsl(${hueOf(point.category)} 65% 52%)`;
    const title = svg("title", {}, point.title);
    return svg("circle", { ...look, fill, onclick: () => onclick(point) }, title);
  });
  const labels = largest.map(([name, members]) =>
    svg("text", { x: median(members.map(across)), y: median(members.map(down)) - 24 }, name),
  );
  $("#map").replaceChildren(...dots, ...labels);
  return largest.map(([name]) => name).sort();
}
