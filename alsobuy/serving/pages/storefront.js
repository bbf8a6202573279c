// A small shop, whose one visitor is this tab.

import { call, described, get, latestOnly } from "./api.js";
import { $, html } from "./elements.js";
import { nameOf, showList, tile } from "./products.js";

const SHELF = 16;
const trail = [];
let visitor = newVisitor();
let category = null;

function newVisitor() {
  return `dashboard-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
}

async function view(product) {
  await call("POST", "events", {}, [{ anonymous_id: visitor, item: product.item, type: "view" }]);
  trail.push(nameOf(product));
  await refreshYours();
}

const refreshYours = latestOnly(
  async () => described((await get("personal", { anonymous_id: visitor, k: 6 })).items),
  (entries) => {
    const viewed = `You viewed ${trail.slice(-2).join(", then ")}.`;
    $("#trail").textContent = trail.length ? viewed : "Click a product, and watch this change.";
    showList($("#yours .list"), entries, view);
  },
);

const refreshShelf = latestOnly(
  async () => {
    const text = $("#search").value;
    if (text) return get("catalog", { text, limit: SHELF });
    return described((await get("trending", { k: SHELF, categories: category ?? [] })).items);
  },
  (products) => {
    const tiles = products.filter((p) => p.available !== false).map((p) => tile(p, view));
    const none = html("p", { class: "hint" }, "No products to show.");
    $("#shelf").replaceChildren(...(tiles.length ? tiles : [none]));
  },
);

export function showCategories(names) {
  const chips = [null, ...names].map((name) => {
    const onclick = () => {
      [category, $("#search").value] = [name, ""];
      showCategories(names);
      refreshShelf();
    };
    return html("button", { "aria-pressed": name === category, onclick }, name ?? "Trending");
  });
  $("#categories").replaceChildren(...chips);
}

// Once there is something to click, it stays where it is.
export async function fillStorefront() {
  if (!$("#yours li")) await Promise.all([refreshShelf(), refreshYours()]);
}

$("#search").addEventListener("input", () => refreshShelf());
$("#start-over").addEventListener("click", async () => {
  await call("DELETE", "shopper", { anonymous_id: visitor });
  [visitor, trail.length] = [newVisitor(), 0];
  await refreshYours();
});
