// The system's colour scheme holds until the button is pressed.

import { byId } from "./dom.js";

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const other = () => ((root.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark" ? "light" : "dark");

function show() {
  const chosen = localStorage.getItem("theme");
  if (chosen) root.dataset.theme = chosen;
  byId("theme").textContent = other() === "dark" ? "Dark" : "Light";
  byId("theme").ariaLabel = `Use the ${other()} theme`;
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", other());
  show();
});
system.addEventListener("change", show);
show();
