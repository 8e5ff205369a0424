// Uploads dropped or chosen files, shows the import's progress, and deletes snapshots.

const API = "/api/v1";

/** @type {(id: string) => HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const chooser = /** @type {HTMLInputElement} */ (element("files"));
const cluster = /** @type {HTMLInputElement} */ (element("cluster"));
const bar = /** @type {HTMLProgressElement} */ (element("progress"));

/** @param {string} message */
function fail(message) {
  element("working").hidden = true;
  element("problem").hidden = false;
  element("problem").textContent = message;
  chooser.disabled = false;
  chooser.value = "";
}

/**
 * @param {string} text
 * @param {number} [share] How much is done, if that is known.
 */
function showPhase(text, share) {
  element("problem").hidden = true;
  element("working").hidden = false;
  element("phase").textContent = text;
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
}

/**
 * Asks how far the import is, until the upload's own answer comes.
 * @param {XMLHttpRequest} request
 * @param {string} file
 */
async function followImport(request, file) {
  showPhase("Reading…");
  while (request.readyState !== XMLHttpRequest.DONE) {
    /** @type {{file: string, objects: number}[]} */
    const imports = await fetch(`${API}/imports`).then((answer) => (answer.ok ? answer.json() : []), () => []);
    const own = imports.find((entry) => entry.file === file);
    if (own && request.readyState !== XMLHttpRequest.DONE) {
      const waiting = own.objects === 0 && imports[0] !== own;
      showPhase(waiting ? "Waiting for other imports…" : `Reading and analysing: ${own.objects.toLocaleString()} objects`);
    }
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
}

/** @param {File[]} files */
function upload(files) {
  if (files.length === 0 || chooser.disabled) return;
  // A browser does not show the answer to an upload that the server cuts off.
  const limit = Number(chooser.dataset.maxMib);
  if (files.reduce((size, file) => size + file.size, 0) > limit * 2 ** 20) {
    return fail(`Nothing was stored. An upload may have at most ${limit} MiB; send a compressed archive.`);
  }
  const form = new FormData();
  form.append("cluster", cluster.value.trim());
  for (const file of files) form.append("file", file);
  const request = new XMLHttpRequest();
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => showPhase("Uploading…", total ? loaded / total : undefined);
  request.upload.onload = () => followImport(request, files[0].name);
  request.onerror = () => fail("The upload failed. Is the server running, and are you still signed in? A folder must be packed as an archive first.");
  request.onload = () => {
    if (request.status === 201) location.assign(`/snapshots/${request.response.id}`);
    else fail(`Nothing was stored. ${request.response?.error ?? request.statusText}`);
  };
  request.open("POST", `${API}/snapshots`);
  request.send(form);
  chooser.disabled = true;
  showPhase("Uploading…", 0);
}

/** @param {HTMLElement} button */
async function remove(button) {
  if (!confirm(`Delete the snapshot “${button.closest("tr")?.cells[0].textContent}”?`)) return;
  const answer = await fetch(`${API}/snapshots/${button.dataset.delete}`, { method: "DELETE" }).catch(() => null);
  // A cluster's own page goes with its last snapshot.
  const last = document.querySelectorAll("button[data-delete]").length === 1;
  if (answer?.ok && last) location.assign("/");
  else if (answer?.ok) location.reload();
  else fail(answer ? (await answer.json()).error : "The server does not answer.");
}

chooser.addEventListener("change", () => upload([...(chooser.files ?? [])]));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  element("drop").classList.add("over");
});
document.addEventListener("dragleave", () => element("drop").classList.remove("over"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  element("drop").classList.remove("over");
  upload([...(event.dataTransfer?.files ?? [])]);
});
// Coming back by the browser's history may restore the page as it was in mid-upload.
addEventListener("pageshow", (event) => event.persisted && location.reload());

for (const button of document.querySelectorAll("button[data-delete]")) {
  button.addEventListener("click", () => remove(/** @type {HTMLElement} */ (button)));
}
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
