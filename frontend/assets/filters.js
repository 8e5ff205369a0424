// Applies a filter as soon as it is chosen.

for (const select of /** @type {NodeListOf<HTMLSelectElement>} */ (document.querySelectorAll(".filters select"))) {
  // The arrow keys change a closed list's value on the way to the wanted one, so a keyboard's choice waits for Enter.
  let byKeyboard = false;
  select.addEventListener("keydown", (event) => (byKeyboard = event.key !== "Enter"));
  select.addEventListener("pointerdown", () => (byKeyboard = false));
  select.addEventListener("change", () => byKeyboard || select.form?.requestSubmit());
}
