import { hostPage } from "./airflow";

const KEY = "contrail-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  if (hostPage) return hostPage.documentElement.classList.contains("dark");
  const chosen = localStorage.getItem(KEY);
  return chosen ? chosen === "dark" : systemIsDark.matches;
}

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
}

/** Airflow's theme inside Airflow; elsewhere the user's choice, or else the system's. */
export function followTheme() {
  apply();
  systemIsDark.addEventListener("change", apply);
  if (hostPage) new MutationObserver(apply).observe(hostPage.documentElement, { attributeFilter: ["class"] });
}

export function toggleTheme() {
  localStorage.setItem(KEY, isDark() ? "light" : "dark");
  apply();
}
