const WIDTH = 1040;
const MARGIN = 12;
const ROW = 24;
/** The most rows below the branch that is zoomed to. */
const ROWS = 14;
const CHARACTER = 6.95;
/** Siblings narrower than this are drawn together. */
const NARROWEST = 4;
/** A list of names shows this many at a time. */
const CHIPS = 12;

const icicle = byId("icicle");
const search = /** @type {HTMLInputElement} */ (byId("search"));
/** @type {number | null} */
let shownTest = null;
let branches = growTree(null);
let zoom = branches[0];
let cursor = zoom;
/**
 * By frame, whether the search matches it. Null while it matches none.
 * @type {boolean[] | null}
 */
let isMatch = null;
/**
 * The branch that each drawn cell stands for.
 * @type {Map<EventTarget | null, Branch>}
 */
const cells = new Map();

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(branch: Branch) => string} */
const nameOf = ({ node }) => (node >= 0 ? data.names[data.frames[node]] : shownTest === null ? "Whole suite" : data.tests[shownTest]);

/** @type {(tag: string, text: string) => HTMLElement} */
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

/** @type {(text: string, act: () => void) => HTMLElement} */
const chip = (text, act) => Object.assign(element("button", text), { onclick: act });

/**
 * A heading and a button for each item, a few at a time.
 * @param {string} heading
 * @param {number[]} items
 * @param {string[]} names
 * @param {(item: number) => void} choose
 * @returns {HTMLElement[]}
 */
function chipList(heading, items, names, choose) {
  const list = Object.assign(element("div", ""), { className: "chips" });
  /** @type {(from: number, to: number) => void} */
  const extend = (from, to) => {
    list.append(...items.slice(from, to).map((item) => chip(names[item], () => choose(item))));
    if (to >= items.length) return;
    list.append(chip(`and ${items.length - to} more`, () => {
      list.lastChild?.remove();
      extend(to, to + 10 * CHIPS);
      /** @type {HTMLElement} */ (list.children[to]).focus();
    }));
  };
  extend(0, CHIPS);
  return items.length ? [element("p", heading), list] : [];
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} text
 * @returns {Element}
 */
function addShape(parent, tag, attributes, text = "") {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  shape.textContent = text;
  return shape;
}

/**
 * A name in so many characters: whole, or without its leading modules, or cut short.
 * @param {string} name
 * @param {number} room
 * @returns {string}
 */
function shorten(name, room) {
  const parts = name.split("::");
  while (parts.length > 1 && parts.join("::").length > room) parts.shift();
  const characters = [...parts.join("::")];
  return characters.length <= room ? characters.join("") : `${characters.slice(0, room - 1).join("")}…`;
}

/**
 * Draws one cell for a branch, or for several narrow siblings.
 * @param {Branch[]} group
 * @param {number} x
 * @param {number} width
 * @param {number} row
 * @returns {void}
 */
function drawCell(group, x, width, row) {
  const [branch] = group;
  const reach = group.reduce((most, { node }) => Math.max(most, node < 0 ? 0 : data.reach[node]), 0);
  const shade = reach && Math.ceil((5 * Math.log(reach)) / Math.log(Math.max(data.tests.length, 2)));
  const dim = isMatch && !group.some(({ node }) => isMatch?.[data.frames[node]]) ? " dim" : "";
  const box = { x: x.toFixed(1), y: row * ROW + 2, width: Math.max(width - 1, 1).toFixed(1), height: ROW - 1, rx: 2 };
  const cell = addShape(icicle, "rect", { ...box, class: (reach === 1 ? "alone" : `h${shade}`) + dim });
  addShape(cell, "title", {}, nameOf(branch) + (group.length > 1 ? ` and ${group.length - 1} more` : ""));
  cells.set(cell, branch);
  const room = Math.floor((width - 10) / CHARACTER);
  if (room >= 3 && group.length === 1) {
    const style = dim ? "muted" : shade > 3 ? "inverse" : "";
    addShape(icicle, "text", { x: (x + 5).toFixed(1), y: row * ROW + 17.5, class: style }, shorten(nameOf(branch), room));
  }
  if (group.includes(cursor) && cursor !== branches[0]) addShape(icicle, "rect", { ...box, class: "cursor" });
}

/**
 * @param {Branch} branch
 * @param {number} x
 * @param {number} width
 * @param {number} row
 * @returns {number} the last row that was drawn
 */
function drawBranch(branch, x, width, row) {
  drawCell([branch], x, width, row);
  if (row === ROWS) return row;
  /** @type {Branch[]} */
  let narrow = [];
  let [last, start] = [row, x];
  const flush = () => {
    if (narrow.length) drawCell(narrow, start, x - start, row + 1);
    [narrow, start] = [[], x];
  };
  for (const child of branch.children) {
    const share = (width * child.paths) / branch.paths;
    if (share >= NARROWEST) {
      flush();
      last = Math.max(last, drawBranch(child, x, share, row + 1));
      start = x += share;
    } else {
      narrow.push(child);
      last = Math.max(last, row + 1);
      x += share;
      if (x - start >= NARROWEST) flush();
    }
  }
  flush();
  return last;
}

/** @returns {void} */
function drawTree() {
  icicle.replaceChildren();
  cells.clear();
  const rows = drawBranch(zoom, MARGIN, WIDTH - 2 * MARGIN, 0) + 1;
  icicle.setAttribute("viewBox", `0 0 ${WIDTH} ${rows * ROW + 4}`);
}

/** @returns {void} */
function drawTrail() {
  const steps = [];
  for (let branch = /** @type {Branch | null} */ (zoom); branch; branch = branch.parent) {
    const target = branch;
    steps.unshift(chip(shorten(nameOf(target), 40), () => moveTo(target, target)));
  }
  if (shownTest !== null) steps.unshift(chip("Whole suite", () => showTest(null)));
  byId("trail").replaceChildren(...steps);
}

/** @returns {void} */
function describeCursor() {
  const { node, paths } = cursor;
  const parts = [element("strong", nameOf(cursor))];
  if (node < 0) {
    const doubts = shownTest === null ? "" : data.doubts[shownTest];
    const size = branches.length > 1 ? `${counted(branches.length - 1, "node")}, ${paths} of them at the end of a path.` : "It is empty.";
    parts.push(element("p", size + (doubts && ` This tree may be incomplete: ${doubts}.`)));
  } else {
    const frame = data.frames[node];
    const here = testsReaching((other) => other === node);
    const isHere = new Set(here);
    const elsewhere = testsReaching((other) => data.frames[other] === frame).filter((test) => !isHere.has(test));
    if (data.places[frame]) parts.push(element("p", data.places[frame]));
    parts.push(...chipList(`Reached here by ${counted(here.length, "test")}`, here, data.tests, showTest));
    parts.push(...chipList(`Reached only on other paths by ${counted(elsewhere.length, "test")}`, elsewhere, data.tests, showTest));
  }
  byId("chosen").replaceChildren(...parts);
}

/**
 * Moves the cursor and the zoom. If that would hide the cursor, zooms to its caller instead.
 * @param {Branch} newCursor
 * @param {Branch} newZoom
 * @returns {void}
 */
function moveTo(newCursor, newZoom) {
  [cursor, zoom] = [newCursor, newZoom];
  drawTree();
  if (cursor !== zoom && !icicle.querySelector(".cursor")) {
    zoom = cursor.parent ?? cursor;
    drawTree();
  }
  drawTrail();
  describeCursor();
  icicle.focus({ preventScroll: true });
}

/**
 * @param {number | null} test
 * @returns {void}
 */
function showTest(test) {
  const { node } = cursor;
  [shownTest, branches] = [test, growTree(test)];
  moveTo(branches.find((branch) => branch.node === node) ?? branches[0], branches[0]);
}

/**
 * Goes to a function's busiest node, leaving the test on show if it never calls the function.
 * @param {number} frame
 * @returns {void}
 */
function showFunction(frame) {
  const nodes = () => branches.filter(({ node }) => data.frames[node] === frame);
  if (!nodes().length) showTest(null);
  const busiest = nodes().reduce((best, branch) => (data.reach[branch.node] > data.reach[best.node] ? branch : best));
  moveTo(busiest, branches[0]);
}

const calledFrames = [...new Set(data.frames)];

search.addEventListener("input", () => {
  const query = search.value.trim().toLowerCase();
  /** @type {(name: string) => boolean} */
  const matches = (name) => query !== "" && name.toLowerCase().includes(query);
  const frames = calledFrames.filter((frame) => matches(data.names[frame]));
  const tests = [...data.tests.keys()].filter((test) => matches(data.tests[test]));
  isMatch = frames.length ? data.names.map(matches) : null;
  byId("matches").replaceChildren(
    ...chipList(counted(frames.length, "function"), frames, data.names, showFunction),
    ...chipList(counted(tests.length, "test"), tests, data.tests, showTest),
    ...(query && !frames.length && !tests.length ? [element("p", "Nothing has that name.")] : []),
  );
  drawTree();
});

search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") byId("matches").querySelector("button")?.click();
});

icicle.addEventListener("click", (event) => {
  const branch = cells.get(event.target);
  if (branch) moveTo(branch, branch === zoom ? (zoom.parent ?? zoom) : branch.children.length ? branch : zoom);
});

icicle.addEventListener("keydown", (event) => {
  const siblings = cursor.parent?.children ?? [];
  /** @type {(step: number) => Branch} */
  const sibling = (step) => siblings[siblings.indexOf(cursor) + step] ?? cursor;
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowUp: () => moveTo(cursor.parent ?? cursor, zoom),
    ArrowDown: () => moveTo(cursor.children[0] ?? cursor, zoom),
    ArrowLeft: () => moveTo(sibling(-1), zoom),
    ArrowRight: () => moveTo(sibling(1), zoom),
    Enter: () => moveTo(cursor, cursor),
    Escape: () => (zoom.parent ? moveTo(zoom, zoom.parent) : showTest(null)),
  };
  if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[event.key]();
});

document.addEventListener("click", (event) => {
  const test = /** @type {HTMLElement} */ (event.target).dataset.test;
  if (test === undefined) return;
  event.preventDefault();
  cursor = branches[0];
  showTest(Number(test));
  byId("calls").scrollIntoView();
});

drawTree();
drawTrail();
describeCursor();
