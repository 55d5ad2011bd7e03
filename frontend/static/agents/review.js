// Reviewing from the keyboard. A control with data-key is pressed by that key.
const form = document.getElementById("review");
const { critique, codes } = form.elements;
const steps = [...document.querySelectorAll("[data-step]")];
let current = -1;

function move(by) {
  current = Math.min(Math.max(current + by, 0), steps.length - 1);
  steps[current]?.focus({ preventScroll: true });
  steps[current]?.scrollIntoView({ block: "nearest" });
}

function press(key) {
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return false;
  control.focus();
  control.click();
  if (key === "f") critique.focus();
  return true;
}

const actions = { j: () => move(1), k: () => move(-1), c: () => critique.focus(), o: () => codes.focus() };

document.addEventListener("keydown", (event) => {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  const isTyping = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  const key = event.key.toLowerCase();
  if (key === "enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  else if (key === "escape" && isTyping) event.target.blur();
  else if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  else if (Object.hasOwn(actions, key)) actions[key]();
  else if (!press(key)) return;
  event.preventDefault();
});

steps.forEach((step, index) => step.addEventListener("focus", () => (current = index)));

document.querySelector("[data-unfold]").addEventListener("click", ({ currentTarget: button }) => {
  const open = button.ariaPressed !== "true";
  button.ariaPressed = String(open);
  button.firstElementChild.textContent = open ? "Fold all" : "Unfold all";
  for (const fold of document.querySelectorAll(".transcript details")) fold.open = open;
});

// A list completes the whole field, so each suggestion starts with the codes that are already typed.
const suggestions = [...codes.list.options].map((option) => [option, option.value]);
codes.addEventListener("input", () => {
  const typed = codes.value.match(/^.*,\s*/)?.[0] ?? "";
  for (const [option, code] of suggestions) option.value = typed + code;
});

// A stray S or B must not throw a half-written critique away.
let isSaving = false;
form.addEventListener("submit", () => (isSaving = true));
addEventListener("beforeunload", (event) => {
  if (!isSaving && critique.value !== critique.defaultValue) event.preventDefault();
});
