// Suggests names while they are typed. `data-suggest="open"` opens the chosen thing; "submit" sends the form with it.

/** @typedef {{name: string, kind: string, url: string, status: string | null}} Suggestion */

/** Milliseconds without a key before the server is asked. */
const PAUSE = 90;

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const source = `${search.form?.action}/suggestions`;

/** @type {(tag: string, className: string, textContent?: string) => HTMLElement} */
const element = (tag, className, textContent = "") => Object.assign(document.createElement(tag), { className, textContent });

/** @param {Suggestion} suggestion */
function option({ name, kind, status }) {
  const row = element("div", "option");
  row.role = "option";
  row.append(element("code", "", name), element("span", "quiet", kind));
  if (status) row.append(element("span", `status ${status}`, status));
  return row;
}

/** @param {HTMLInputElement} input */
function suggest(input) {
  const list = element("div", "suggestions");
  Object.assign(list, { id: `${input.id}-suggestions`, role: "listbox", ariaLabel: "Suggestions", hidden: true });
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  input.after(list);

  /** @type {Suggestion[]} */
  let shown = [];
  let [active, timer, asking] = [-1, 0, new AbortController()];

  /** @param {number} index */
  const activate = (index) => {
    active = index;
    [...list.children].forEach((row, at) => (row.ariaSelected = String(at === index)));
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  };
  /** @type {(suggestions: Suggestion[], otherwise?: string) => void} */
  const show = (suggestions, otherwise) => {
    shown = suggestions;
    list.replaceChildren(...shown.map((one, at) => Object.assign(option(one), { id: `${list.id}-${at}`, onclick: () => choose(one) })));
    if (shown.length === 0 && otherwise) list.append(Object.assign(element("div", "option quiet", otherwise), { role: "option", ariaDisabled: "true" }));
    list.hidden = list.children.length === 0;
    input.ariaExpanded = String(!list.hidden);
    activate(-1);
  };
  const stopAsking = () => {
    clearTimeout(timer);
    asking.abort();
  };
  const close = () => {
    stopAsking();
    show([]);
  };
  /** @param {Suggestion} suggestion */
  const choose = ({ name, url }) => {
    close();
    if (input.dataset.suggest === "open") return location.assign(url);
    input.value = name;
    input.form?.requestSubmit();
  };
  const ask = async () => {
    const { signal } = (asking = new AbortController());
    try {
      const answer = await fetch(`${source}?${new URLSearchParams({ q: input.value })}`, { signal });
      show(await answer.json(), "Nothing in the snapshot has that name.");
    } catch {
      if (!signal.aborted) show([], "The server does not answer.");
    }
  };

  input.addEventListener("input", () => {
    stopAsking();
    activate(-1);
    if (input.value.trim()) timer = setTimeout(ask, PAUSE);
    else close();
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown" && shown.length > 0) activate((active + 1) % shown.length);
    else if (event.key === "ArrowUp" && shown.length > 0) activate((Math.max(active, 0) || shown.length) - 1);
    else if (event.key === "Enter" && shown[active]) choose(shown[active]);
    else if (event.key === "Escape" && !list.hidden) close();
    else return;
    event.preventDefault();
  });
  input.addEventListener("blur", close);
  // A press on the list would take the focus, and so close the list before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
}

for (const input of document.querySelectorAll("input[data-suggest]")) suggest(/** @type {HTMLInputElement} */ (input));

document.addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, select, textarea");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
  search.focus();
});
