// What is refreshed, and how often.

import { get } from "./api.js";
import { $, html, table } from "./elements.js";
import { refreshFigures } from "./figures.js";
import { lookUp, untouched } from "./lookup.js";
import { drawMap } from "./map.js";
import { fillStorefront, showCategories } from "./storefront.js";

let mapped = -Infinity;

async function refreshMap() {
  if (performance.now() - mapped < 60_000) return;
  const points = await get("map");
  if (!points.length) return;
  mapped = performance.now();
  showCategories(drawMap(points, lookUp));
  if (untouched()) await lookUp(points[0]);
}

let shownRejected = "";

// Redrawing would undo the selection of someone who is copying a row.
async function refreshRejected() {
  const rows = (await get("rejected")).map(({ place, reason, raw }) => [place, reason, raw]);
  if (JSON.stringify(rows) === shownRejected) return;
  shownRejected = JSON.stringify(rows);
  const none = html("p", { class: "hint" }, "None.");
  $("#rejected").replaceChildren(rows.length ? table(["Place", "Reason", "Text"], rows) : none);
}

async function every(seconds, job) {
  try {
    if (!document.hidden) await job();
    if (complainer === job) complain(null, "");
  } catch (error) {
    complain(job, error.message);
  }
  setTimeout(every, 1000 * seconds, seconds, job);
}

let complainer = null;

function complain(job, message) {
  complainer = job;
  $("#notice").textContent = message;
}

addEventListener("unhandledrejection", ({ reason }) => complain(refreshRejected, reason.message));
$("#key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", event.target.elements.key.value.trim());
  location.reload();
});

every(1, refreshFigures);
every(2, fillStorefront);
every(2, refreshMap);
every(5, refreshRejected);
