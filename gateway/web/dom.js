// Building the page. Strings only ever become text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), guarded(value));
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);
export const button = (text, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, text);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
export const linkTo = (place) => `#${new URLSearchParams(place)}`;

let noticeTimer;

export function notify(text, isError = false) {
  const notice = document.querySelector("#notice");
  Object.assign(notice, { textContent: text, hidden: false, className: isError ? "error" : "" });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), isError ? 10000 : 2500);
}

// A failure is shown, and not lost in the console.
export function guarded(work) {
  return async (...given) => {
    try {
      await work(...given);
    } catch (error) {
      notify(error.message, true);
    }
  };
}

// The answer, or null if the dialog was cancelled.
export function ask(question, { type = "text", value = "" } = {}) {
  const dialog = document.querySelector("#question");
  const input = Object.assign(dialog.querySelector("input"), { type, value });
  dialog.querySelector("span").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue ? input.value.trim() : null), { once: true }),
  );
}
