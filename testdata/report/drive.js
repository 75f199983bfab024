// Uses the report as a reader would, and replaces the page with what it saw.
const seen = {};
const find = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const look = () => ({ chosen: texts("#chosen strong")[0], tests: texts("#chosen button"), trail: texts("#trail button") });

seen.cells = texts("#icicle title");
find("#icicle").focus();
press("ArrowDown");
press("ArrowRight");
seen.afterArrows = look();
press("Enter");
seen.zoomedCells = texts("#icicle title");
press("Escape");
seen.afterEscape = look().trail;

find("#search").focus();
find("#search").value = "AS TRAIT";
find("#search").dispatchEvent(new Event("input"));
seen.matches = texts("#matches button");
press("Enter");
seen.afterSearch = look();

find("#search").value = "leaf39";
find("#search").dispatchEvent(new Event("input"));
find("#matches button").click();
find("#chosen .chips").lastChild.click();
seen.lastLeaf = look().tests.length;

find("#slowest a[data-test='1']").click();
seen.oneTest = texts("#icicle title");
find("#slowest .more").click();
seen.hiddenRows = texts("#slowest tr[hidden]").length;

seen.saved = [];
HTMLAnchorElement.prototype.click = function () {
  const svg = new DOMParser().parseFromString(decodeURIComponent(this.href.split(",")[1]), "image/svg+xml");
  const isSound = !svg.querySelector("parsererror") && svg.querySelector("text").getAttribute("fill").startsWith("rgb");
  seen.saved.push(isSound && this.download);
};
document.querySelectorAll(".save").forEach((button) => button.click());

const brightness = () => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]);
const before = brightness();
find("#theme").click();
seen.themeChange = Math.abs(brightness() - before);
seen.loaded = performance.getEntriesByType("resource").length + document.images.length;
seen.injected = "injected" in window;
document.body.textContent = `SEEN ${JSON.stringify(seen).replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`)}`;
