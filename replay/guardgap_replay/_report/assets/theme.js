// The switch between light and dark. Until it is used, the system decides.

const theme = document.getElementById("theme");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const otherTheme = () => ((document.documentElement.dataset.theme ?? (prefersDark.matches ? "dark" : "light")) === "dark" ? "light" : "dark");
const nameTheme = () => (theme.textContent = otherTheme() === "dark" ? "Dark" : "Light");

/** A preview in a sandbox has no storage, and then the choice lasts until the page is reloaded. */
function stored(use) {
  try {
    use(sessionStorage);
  } catch {}
}

theme.addEventListener("click", () => {
  document.documentElement.dataset.theme = otherTheme();
  stored((storage) => storage.setItem("guardgap-theme", document.documentElement.dataset.theme));
  nameTheme();
});
stored((storage) => storage.getItem("guardgap-theme") && (document.documentElement.dataset.theme = storage.getItem("guardgap-theme")));
prefersDark.addEventListener("change", nameTheme);
nameTheme();
theme.hidden = false;
