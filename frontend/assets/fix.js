// Shows the effect of the ticked changes as soon as one is ticked, and carries the ticks into every next plan.

const form = /** @type {HTMLFormElement} */ (document.querySelector("#plan"));
const panel = /** @type {HTMLElement} */ (form.querySelector("aside"));
const brief = /** @type {HTMLFormElement} */ (document.querySelector("#brief"));
const planLinks = /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll(".pins a"));
let request = new AbortController();

/** The ids of the unticked changes, on this page and elsewhere. */
function unticked() {
  return new FormData(form).getAll("skip");
}

/**
 * @param {FormData | URLSearchParams} fields
 * @param {FormDataEntryValue[]} ids
 */
function replaceSkipped(fields, ids) {
  fields.delete("skip");
  for (const id of ids) fields.append("skip", String(id));
}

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

// The form names each change under `skip`, and a ticked one under `tick` too. An address needs only the difference.
form.addEventListener("formdata", ({ formData }) => {
  const ticked = new Set(formData.getAll("tick"));
  const skipped = formData.getAll("skip").filter((id) => !ticked.has(id));
  formData.delete("tick");
  replaceSkipped(formData, skipped);
});
brief.addEventListener("formdata", ({ formData }) => replaceSkipped(formData, unticked()));
form.addEventListener("change", () => {
  for (const link of planLinks) {
    const address = new URL(link.href);
    replaceSkipped(address.searchParams, unticked());
    link.href = address.href;
  }
  showEffect();
});
form.querySelector("#try")?.remove();
