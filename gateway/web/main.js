// The header, and which view is shown. The address after # holds all of the state.

import { get, post } from "./api.js";
import { collectionView } from "./collection.js";
import { ask, guarded, html, linkTo } from "./dom.js";
import { pageView } from "./page.js";
import { searchView } from "./search.js";
import { addScans, dropZone } from "./uploads.js";

const chooser = document.querySelector("#collection");
const search = document.querySelector("#search");
let latest = 0;

async function show() {
  const turn = ++latest;
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const { collections } = await get("v1/collections", { limit: 1000 });
  const collection = collections.find(({ id }) => id === place.collection) ?? collections[0];
  if (turn !== latest) return;
  chooser.replaceChildren(...collections.map(({ id, name }) => new Option(name, id, false, id === collection.id)));
  chooser.hidden = search.hidden = !collection;
  document.querySelector("#home").href = linkTo(collection ? { collection: collection.id } : {});
  search.q.value = place.q ?? "";
  search.near.checked = Boolean(place.near);
  const view = place.page ? pageView : place.q || place.box ? searchView : collectionView;
  const content = collection ? await view(collection, place) : html("section", { class: "sheet" }, dropZone());
  if (turn !== latest) return;
  document.querySelector("main").replaceChildren(content);
  content.dispatchEvent(new Event("shown"));
}

function go(place) {
  if (location.hash === linkTo(place)) return show();
  location.hash = linkTo(place);
}

async function add(files) {
  const collection = chooser.value || (await post("v1/collections", { name: "My scans" })).id;
  const startedAt = location.hash;
  const page = await addScans(collection, files);
  // Someone who has moved on, or is typing, is not interrupted.
  if (location.hash !== startedAt || document.querySelector(".transcript input")) return;
  await go(page ? { collection, page } : { collection });
}

async function createCollection() {
  const name = await ask("The new collection's name");
  if (name) await go({ collection: (await post("v1/collections", { name })).id });
}

function on(target, type, work) {
  target.addEventListener(type, guarded(work));
}

on(window, "hashchange", show);
on(window, "refresh", show);
on(window, "scans", ({ detail }) => add(detail));
on(window, "dragover", (event) => event.preventDefault());
on(window, "drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) return add([...event.dataTransfer.files]);
});
on(chooser, "change", () => go({ collection: chooser.value }));
on(document.querySelector("#new-collection"), "click", createCollection);
on(search, "submit", (event) => {
  event.preventDefault();
  return go({ collection: chooser.value, q: search.q.value, ...(search.near.checked && { near: true }) });
});
guarded(show)();
