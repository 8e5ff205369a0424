// What every page has: the choice of theme, and menus that close as menus do.

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);

function showTheme() {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  document.getElementById("theme")?.setAttribute("aria-pressed", String(isDark()));
}

/** @type {() => NodeListOf<HTMLDetailsElement>} */
const openMenus = () => document.querySelectorAll("details.menu[open]");

document.getElementById("theme")?.addEventListener("click", () => {
  // Choosing what the system prefers goes back to following it.
  if (isDark() !== prefersDark.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark() ? "light" : "dark");
  showTheme();
});
addEventListener("pageshow", showTheme);
showTheme();

document.addEventListener("click", (event) => {
  for (const menu of openMenus()) menu.open = event.composedPath().includes(menu);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary")?.focus();
  }
});
