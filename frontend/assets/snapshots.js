// Uploads dropped or chosen files, shows the import's progress, and renames, refiles and deletes snapshots.

const API = "/api/v1";

/** @type {(id: string) => HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const chooser = /** @type {HTMLInputElement} */ (element("files"));
const cluster = /** @type {HTMLInputElement} */ (element("cluster"));
const bar = /** @type {HTMLProgressElement} */ (element("progress"));
const editor = /** @type {HTMLDialogElement | null} */ (element("editor"));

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

/** @typedef {{file: string, objects: number, detached: boolean}} Import */

/** @type {() => Promise<Import[]>} */
const listImports = () => fetch(`${API}/imports`).then((answer) => (answer.ok ? answer.json() : []), () => []);
const pause = () => new Promise((resolve) => setTimeout(resolve, 300));

/** @type {(own: Import, imports: Import[]) => string} */
function phaseOf(own, imports) {
  const waiting = own.objects === 0 && imports[0] !== own;
  return waiting ? "Waiting for other imports…" : `Reading and analysing: ${own.objects.toLocaleString()} objects`;
}

/**
 * Asks how far the import is, until the upload's own answer comes.
 * @param {XMLHttpRequest} request
 * @param {string} file
 */
async function followImport(request, file) {
  showPhase("Reading…");
  while (request.readyState !== XMLHttpRequest.DONE) {
    const imports = await listImports();
    const own = imports.find((entry) => entry.file === file);
    if (own && request.readyState !== XMLHttpRequest.DONE) showPhase(phaseOf(own, imports));
    await pause();
  }
}

/** Shows the uploads that began before this page was loaded. The list then has the snapshots, or says why not. */
async function followEarlierImports() {
  // An upload from this page takes over.
  for (let imports = await listImports(); !chooser.disabled; imports = await listImports()) {
    const earlier = imports.find((entry) => entry.detached);
    if (earlier) showPhase(`${earlier.file}: ${phaseOf(earlier, imports)}`);
    else if (!editor?.open) return location.reload();
    await pause();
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
    else if (request.status === 200) location.assign(`/snapshots/${request.response.id}/usage`);
    else fail(`Nothing was stored. ${request.response?.error ?? request.statusText}`);
  };
  request.open("POST", `${API}/snapshots?detach=true`);
  request.send(form);
  chooser.disabled = true;
  showPhase("Uploading…", 0);
}

/** @type {(button: HTMLElement) => string} */
const snapshotName = (button) => button.closest("tr")?.cells[0].textContent ?? "";

/** @type {(answer: Response | null) => Promise<string>} */
const errorOf = async (answer) => (answer ? (await answer.json()).error : "The server does not answer.");

/** @param {HTMLElement} button */
function edit(button) {
  if (!editor) return;
  const nameField = /** @type {HTMLInputElement} */ (element("new-name"));
  const clusterField = /** @type {HTMLInputElement} */ (element("new-cluster"));
  nameField.value = snapshotName(button);
  clusterField.value = button.dataset.cluster ?? "";
  const oldCluster = clusterField.value;
  element("editor-problem").hidden = true;
  editor.onsubmit = async (event) => {
    event.preventDefault();
    // Filing a snapshot again under a name that two clusters share could move it, so an unchanged name is not sent.
    const isRefiled = clusterField.value !== oldCluster;
    const body = JSON.stringify({ name: nameField.value, cluster: isRefiled ? clusterField.value.trim() : undefined });
    const request = { method: "PATCH", headers: { "content-type": "application/json" }, body };
    const answer = await fetch(`${API}/snapshots/${button.dataset.edit}`, request).catch(() => null);
    // After refiling, the cluster that this page shows may be gone.
    if (answer?.ok && isRefiled) return location.assign("/");
    if (answer?.ok) return location.reload();
    element("editor-problem").textContent = `Nothing was changed: ${await errorOf(answer)}`;
    element("editor-problem").hidden = false;
  };
  editor.showModal();
}

/** @param {HTMLElement} button */
async function remove(button) {
  const alsoDeleted = "unrelated" in button.dataset ? ", and any risks that were accepted for it" : "";
  if (!confirm(`Delete the snapshot “${snapshotName(button)}”${alsoDeleted}?`)) return;
  const answer = await fetch(`${API}/snapshots/${button.dataset.delete}`, { method: "DELETE" }).catch(() => null);
  if (answer?.status === 202) alert("The snapshot is deleted, but its bytes are not yet erased from the database's files. The server's log says why.");
  // A cluster's own page goes with its last snapshot.
  const last = document.querySelectorAll("button[data-delete]").length === 1;
  if (answer?.ok && last) location.assign("/");
  else if (answer?.ok) location.reload();
  else fail(await errorOf(answer));
}

if ("importing" in element("working").dataset) followEarlierImports();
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
for (const button of document.querySelectorAll("button[data-edit]")) {
  button.addEventListener("click", () => edit(/** @type {HTMLElement} */ (button)));
}
document.getElementById("cancel")?.addEventListener("click", () => editor?.close());
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
