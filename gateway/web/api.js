// The public API. Paths are relative, so that the gateway can stand behind a proxy under any prefix.

import { ask, guarded, html, pause } from "./dom.js";

const KEY = "oakgall-key";
let askingForKey = null;

// All the requests that were refused together wait for one answer.
function askForKey() {
  askingForKey ??= ask("This server needs an API key", { type: "password" }).then((key) => {
    askingForKey = null;
    if (key) sessionStorage.setItem(KEY, key.replace(/[^!-~]/g, ""));
    return key;
  });
  return askingForKey;
}

async function send(path, { method = "GET", query, json, body } = {}, attempt = 1) {
  const key = sessionStorage.getItem(KEY);
  const response = await fetch(path.replace(/^\//, "") + (query ? `?${new URLSearchParams(query)}` : ""), {
    method,
    body: json ? JSON.stringify(json) : body,
    headers: { ...(key && { Authorization: `Bearer ${key}` }), ...(json && { "Content-Type": "application/json" }) },
  });
  if (response.ok) return response;
  const again = () => send(path, { method, query, json, body }, attempt + 1);
  if (response.status === 401 && (await askForKey())) return again();
  if ([429, 503].includes(response.status) && method === "GET" && attempt < 3) {
    await pause(Number(response.headers.get("Retry-After") ?? 2));
    return again();
  }
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const pathOf = (collection, ...parts) =>
  ["v1/collections", ...[collection, ...parts].map(encodeURIComponent)].join("/");
export const get = async (path, query) => (await send(path, { query })).json();
export const post = async (path, json = {}) => (await send(path, { method: "POST", json })).json();
export const upload = async (path, body) => (await send(path, { method: "POST", body })).json();
export const remove = (path) => send(path, { method: "DELETE" });

// Images and downloads are fetched, as a plain link could not carry the key.
export const objectUrl = async (path, query) => URL.createObjectURL(await (await send(path, { query })).blob());

export async function download(path, query) {
  const response = await send(path, { query });
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

const inSight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      inSight.unobserve(target);
      guarded(async () => (target.src = await objectUrl(target.dataset.path)))();
    }
  },
  { rootMargin: "300px" },
);

// It is fetched when it comes into sight.
export function snippet(place) {
  const onload = () => URL.revokeObjectURL(image.src);
  const image = html("img", { class: "snippet", alt: place.line_text, "data-path": place.snippet, onload });
  inSight.observe(image);
  return image;
}

export function downloadMenu(label, choices, start) {
  const onchange = ({ target }) => {
    const choice = choices[target.value];
    target.selectedIndex = 0;
    return start(choice);
  };
  const options = Object.keys(choices).map((name) => html("option", {}, name));
  return html("select", { "aria-label": label, onchange }, html("option", { hidden: true }, label), options);
}
