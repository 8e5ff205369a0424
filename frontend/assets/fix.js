// Shows the effect of the ticked changes as soon as one is ticked, and keeps the ticks in the address.

const form = /** @type {HTMLFormElement} */ (document.querySelector("#plan"));
const panel = /** @type {HTMLElement} */ (form.querySelector("aside"));
const boxes = /** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("input[name=change]"));
let request = new AbortController();

async function showEffect() {
  request.abort();
  request = new AbortController();
  const { signal } = request;
  const address = `?${new URLSearchParams([...new FormData(form)].map(([key, value]) => [key, String(value)]))}`;
  panel.ariaBusy = "true";
  try {
    const answer = await fetch(address, { signal });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const id of ["effect", "fates", "pages"]) {
      const part = page.getElementById(id);
      if (!part) throw new Error("the answer is no plan");
      document.getElementById(id)?.replaceChildren(...part.childNodes);
    }
    history.replaceState(null, "", address);
    panel.ariaBusy = "false";
  } catch {
    // An effect that is out of date must not stay, and the page itself says what went wrong.
    if (!signal.aborted) location.assign(address);
  }
}

form.addEventListener("change", showEffect);
form.querySelector("#try")?.remove();
for (const button of /** @type {NodeListOf<HTMLElement>} */ (form.querySelectorAll("[data-tick]"))) {
  button.hidden = false;
  button.addEventListener("click", () => {
    for (const box of boxes) box.checked = button.dataset.tick === "all";
    showEffect();
  });
}
