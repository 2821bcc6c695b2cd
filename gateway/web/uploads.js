// Sending scans to a collection, and following their job.

import { get, pathOf, upload } from "./api.js";
import { button, counted, html, pause } from "./dom.js";

export function dropZone() {
  const onchange = ({ target }) => window.dispatchEvent(new CustomEvent("scans", { detail: [...target.files] }));
  return html(
    "label",
    { class: "drop" },
    html("strong", {}, "Drop scans here, or choose them"),
    html("span", {}, "JPEG, PNG, TIFF or PDF. A PAGE or ALTO file of the same name brings its lines and text."),
    html("input", { type: "file", multiple: true, class: "unseen", onchange }),
  );
}

// Ends when they have been read. If they made just one page, it gives that page's id.
export async function addScans(collection, files) {
  const form = new FormData();
  for (const file of files) form.append(/\.xml$/i.test(file.name) ? "layout" : "image", file);
  const bar = html("progress");
  const text = html("span", {}, `Sending ${counted(files.length, "file")}`);
  const row = html("div", {}, bar, text);
  document.querySelector("#uploads").append(row);
  let job;
  try {
    job = await upload(pathOf(collection, "pages"), form);
    do {
      await pause(0.5);
      job = await get(`v1/jobs/${job.id}`);
      const { total, finished, failed } = job.progress;
      if (finished + failed) Object.assign(bar, { max: total, value: finished + failed });
      text.textContent = `Read ${finished} of ${counted(total, "page")}`;
    } while (["queued", "running"].includes(job.status));
  } finally {
    row.remove();
  }
  if (job.errors.length) {
    const causes = job.errors.map(({ name, detail }) => html("li", {}, `${name}: ${detail}`));
    const failures = html("div", { class: "error" }, html("ul", {}, causes), button("Dismiss", () => failures.remove()));
    document.querySelector("#uploads").append(failures);
  }
  if (job.progress.total !== 1) return null;
  const { total } = await get(pathOf(collection, "pages"), { limit: 1 });
  const { pages } = await get(pathOf(collection, "pages"), { offset: Math.max(0, total - 100) });
  return pages.find((page) => page.job_id === job.id)?.id;
}
