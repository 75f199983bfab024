/** The styles that a saved plot needs, since it leaves the page's style sheet behind. */
const SAVED_STYLES = ["fill", "fill-opacity", "opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-linecap",
  "stroke-linejoin", "stroke-dasharray", "text-anchor", "font-family", "font-size", "font-weight"];

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Downloads a figure's plot as a file that looks the same by itself.
 * @param {HTMLElement} figure
 * @returns {void}
 */
function saveSvg(figure) {
  const plot = /** @type {SVGSVGElement} */ (figure.querySelector("svg"));
  const copy = /** @type {SVGSVGElement} */ (plot.cloneNode(true));
  const originals = plot.querySelectorAll("path, rect, text");
  copy.querySelectorAll("path, rect, text").forEach((element, index) => {
    const style = getComputedStyle(originals[index]);
    for (const name of SAVED_STYLES) element.setAttribute(name, style.getPropertyValue(name));
  });
  copy.style.background = getComputedStyle(figure).backgroundColor;
  // XML cannot hold the control characters that a name may.
  const xml = new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
  const link = document.createElement("a");
  link.href = `data:image/svg+xml,${encodeURIComponent(xml)}`;
  link.download = `${String(plot.getAttribute("aria-label")).toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-")}.svg`;
  link.click();
}

document.addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const parent = /** @type {HTMLElement} */ (target.parentElement);
  if (target.matches(".save")) {
    saveSvg(parent);
  } else if (target.matches(".more")) {
    parent.querySelectorAll("tr[hidden]").forEach((row) => row.removeAttribute("hidden"));
    parent.tabIndex = -1;
    parent.focus({ preventScroll: true });
    target.remove();
  } else if (target.matches("#theme")) {
    const style = document.documentElement.style;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  }
});
