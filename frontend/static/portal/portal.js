// The behaviour behind the portal's data-* attributes.
const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);

/** Listens on the document, so that it also holds for elements that arrive later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Safari lets the keyboard scroll only what can take the focus.
const overflowing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) overflowing.unobserve(target);
    if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.tabIndex = 0;
  }
});

/** Brings inserted markup to life. htmx swaps call it by themselves. */
export function enhance(scope) {
  for (const time of scope.querySelectorAll("time[datetime]")) {
    const moment = new Date(time.dateTime);
    time.title = moment.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
    if ("local" in time.dataset) {
      time.textContent = moment.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    }
  }
  for (const dialog of scope.querySelectorAll("dialog[data-show]")) {
    delete dialog.dataset.show;
    dialog.showModal();
  }
  for (const area of scope.querySelectorAll(".scroll, pre")) overflowing.observe(area);
  if (document.querySelector("[data-chart]")) import("./charts.js").then((charts) => charts.drawNew());
}

export function showFailure(text) {
  const notice = document.getElementById("failure").content.firstElementChild.cloneNode(true);
  notice.lastElementChild.textContent = text;
  document.getElementById("messages").replaceChildren(notice);
  return notice;
}

function confirmed(question, button) {
  const dialog = document.getElementById("confirm");
  const yes = document.getElementById("confirm-yes");
  document.getElementById("confirm-question").textContent = question;
  yes.textContent = button?.textContent.trim() || "Confirm";
  yes.classList.toggle("danger", Boolean(button?.classList.contains("danger")));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

let confirmedForm = null;
on("submit", "form", async (form, event) => {
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (!question || form === confirmedForm) return;
  event.preventDefault();
  if (!(await confirmed(question, event.submitter))) return;
  confirmedForm = form;
  form.requestSubmit(event.submitter);
  confirmedForm = null;
});

on("htmx:confirm", "[hx-confirm]", async (element, event) => {
  if (!event.detail.question) return;
  event.preventDefault();
  if (await confirmed(event.detail.question, element.closest("button"))) event.detail.issueRequest(true);
});

on("change", "form[data-autosubmit]", (form) => form.requestSubmit());
on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "[data-menu]", (button) => {
  button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false");
});

on("click", "[data-copy]", async (button) => {
  const source = button.previousElementSibling;
  const label = button.lastElementChild;
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // Pages served over plain HTTP have no clipboard interface.
    getSelection().selectAllChildren(source);
    document.execCommand("copy");
  }
  label.textContent = "Copied";
  setTimeout(() => (label.textContent = "Copy"), 1500);
});

const announceTheme = () => document.dispatchEvent(new Event("themechange"));
prefersDark.addEventListener("change", announceTheme);
on("click", "[data-theme-toggle]", () => {
  root.dataset.theme = localStorage.theme = isDark() ? "light" : "dark";
  announceTheme();
});

// A page that shows a new secret answers a POST. This makes a reload fetch the page, and not post again.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

let unreachable = null;
document.addEventListener("htmx:sendError", () => (unreachable = showFailure("Turnout cannot be reached.")));
document.addEventListener("htmx:afterOnLoad", () => unreachable?.remove());
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const isJson = xhr.getResponseHeader("Content-Type")?.includes("json");
  const text = isJson ? JSON.parse(xhr.responseText).error : `The request failed with status ${xhr.status}.`;
  showFailure(text).scrollIntoView({ block: "nearest" });
});
document.addEventListener("htmx:afterSettle", () => enhance(document));
enhance(document);
// A refused form's first problem may be below the fold.
document.querySelector('[aria-invalid="true"]')?.focus();
