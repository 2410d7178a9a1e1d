// The question card's keys and buttons. Gradio provides `element`, `props`, `server`, `trigger` and `watch`.
const card = () => element.querySelector(".nc-question");
const state = () => JSON.parse(card().dataset.state);
const choices = () => [...card().querySelectorAll(".nc-choices [data-label]")];
const isChosen = (button) => button.getAttribute("aria-pressed") === "true";
let answered, touched; // the turns that were last sent, and last worked on

async function send(action, labels) {
  const asked = state();
  if (answered === asked.turn) return; // a second key press is meant for a text that is not on show yet
  answered = asked.turn;
  const next = await server.act({ ...asked, action, labels }).catch(() => null);
  if (typeof next === "string") return show(next);
  answered = null;
  card().querySelector("h3").textContent = "Not saved: the app does not answer. Start it again, then answer again.";
}

function press(control) {
  const { action, label } = control.dataset;
  touched = state().turn;
  if (control.matches("input")) control.focus();
  else if (!action) control.setAttribute("aria-pressed", !isChosen(control));
  else send(action, label ? [label] : choices().filter(isChosen).map((button) => button.dataset.label));
}

function filter(typed) {
  const plain = (name) => name.toLowerCase().replace(/[\s_]+/g, " ");
  const words = plain(typed).split(" ");
  for (const button of choices()) {
    const matches = words.every((word) => plain(button.dataset.label).includes(word));
    button.hidden = typed ? !matches : !button.dataset.key && !isChosen(button);
  }
}

element.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  press(button);
  if (!button.matches(":focus-visible")) card().focus({ preventScroll: true });
});
element.addEventListener("input", ({ target }) => {
  touched = state().turn;
  filter(target.value);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!card()?.offsetParent || event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches(".nc-question input") && (key === "Enter" || key === "Escape")) {
    const found = choices().filter((button) => !button.hidden);
    const exact = found.find((button) => button.dataset.label.toLowerCase() === target.value.toLowerCase());
    if (key === "Enter" && target.value && found.length) press(exact ?? found[0]);
    filter((target.value = ""));
    return card().focus({ preventScroll: true });
  }
  if (target.matches("input, textarea") || (key === "Enter" && target.matches("a, button:not([role=tab])"))) return;
  const control = [...card().querySelectorAll("[data-key]")].find((each) => each.dataset.key.toLowerCase() === key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  press(control);
});

function show(next) {
  props.value = next;
  requestAnimationFrame(shown);
}

function shown() {
  if (!card()) return;
  card().querySelector(".nc-text")?.scrollTo(0, 0);
  if (card().contains(document.activeElement) || !document.activeElement.matches("input, textarea")) {
    card().focus({ preventScroll: true });
  }
  trigger("submit");
}
watch("value", shown); // which sees only the cards that Python's events send

// A text that came before the first guesses gets its suggestion when they are ready.
setInterval(async () => {
  if (!card()?.hasAttribute("data-waiting")) return;
  const asked = state();
  const next = await server.act({ ...asked, action: "refresh" }).catch(() => null);
  const isUntouched = state().turn === asked.turn && touched !== asked.turn;
  if (typeof next === "string" && isUntouched && !/<section[^>]* data-waiting/.test(next)) show(next);
}, 1500);
