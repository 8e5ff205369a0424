// Fills in the first fixes. A plan takes longer than the rest of the overview, which therefore does not wait for it.

const place = /** @type {HTMLElement | null} */ (document.querySelector("#first-fixes [data-source]"));

/** @type {(text: string) => void} */
function say(text) {
  place?.replaceChildren(Object.assign(document.createElement("p"), { className: "quiet", textContent: text }));
}

/**
 * The server answers with its page of progress, and the status 202, until the plan is made.
 * @param {HTMLElement} place
 */
async function fill(place) {
  const answer = await fetch(place.dataset.source ?? "", { headers: { accept: "text/html" } }).catch(() => null);
  if (answer?.status === 202) {
    const stage = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("stage");
    say(`${stage?.textContent ?? "Planning the changes"}.`);
    return fill(place);
  }
  if (answer?.ok) place.innerHTML = await answer.text();
  else if (answer?.status === 503) say("The server is busy with other plans. Reload the page to try again.");
  else say("No plan could be made. The fix plan's page gives the cause.");
}

if (place) {
  say("Planning the changes, and proving them. A large cluster can take a minute.");
  await fill(place);
}
