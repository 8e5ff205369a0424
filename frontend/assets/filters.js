// Applies a filter as soon as it is chosen.

for (const select of document.querySelectorAll("select")) {
  select.addEventListener("change", () => select.form?.requestSubmit());
}
