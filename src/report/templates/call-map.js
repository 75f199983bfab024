/**
 * What `src/report/explorer.rs` writes. Nodes are numbered depth first.
 * @typedef {object} CallData
 * @property {string[]} tests
 * @property {string[]} doubts by test
 * @property {string[]} runs by test, its nodes, packed
 * @property {string[]} names by frame
 * @property {string[]} places by frame
 * @property {number[]} frames by node
 * @property {number[]} depths by node
 * @property {number[]} reach by node, the number of tests
 */

/**
 * A node of the tree on show. The root has node -1.
 * @typedef {object} Branch
 * @property {number} node
 * @property {Branch | null} parent
 * @property {Branch[]} children
 * @property {number} paths
 */

/** @type {CallData} */
const data = JSON.parse(String(byId("call-data").textContent));

const DIGIT_VALUES = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"].forEach((digit, value) => {
  DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

/**
 * Calls `visit` with the start and end of each run of a test's nodes, until it returns true.
 * @param {number} test
 * @param {(start: number, end: number) => boolean} visit
 * @returns {boolean} whether it did
 */
function someRun(test, visit) {
  const packed = data.runs[test];
  let at = 0;
  const next = () => {
    for (let number = 0, weight = 1; ; weight *= 32) {
      const digit = DIGIT_VALUES[packed.charCodeAt(at++)];
      number += (digit % 32) * weight;
      if (digit < 32) return number;
    }
  };
  for (let end = 0; at < packed.length; ) {
    const start = end + next();
    end = start + next();
    if (visit(start, end)) return true;
  }
  return false;
}

/**
 * The tests that reach any node that `isWanted` accepts.
 * @param {(node: number) => boolean} isWanted
 * @returns {number[]}
 */
function testsReaching(isWanted) {
  const before = new Uint32Array(data.frames.length + 1);
  for (let node = 0; node < data.frames.length; node++) before[node + 1] = before[node] + Number(isWanted(node));
  return [...data.tests.keys()].filter((test) => someRun(test, (start, end) => before[end] > before[start]));
}

/**
 * One test's tree, or with null the suite's.
 * @param {number | null} test
 * @returns {Branch[]} every branch, depth first, so the root comes first
 */
function growTree(test) {
  /** @type {Branch[]} */
  const branches = [{ node: -1, parent: null, children: [], paths: 0 }];
  const path = [branches[0]];
  /** @type {(start: number, end: number) => boolean} */
  const add = (start, end) => {
    for (let node = start; node < end; node++) {
      const parent = path[data.depths[node]];
      /** @type {Branch} */
      const branch = { node, parent, children: [], paths: 0 };
      parent.children.push(branch);
      path[data.depths[node] + 1] = branch;
      branches.push(branch);
    }
    return false;
  };
  if (test === null) add(0, data.frames.length);
  else someRun(test, add);
  for (const branch of [...branches].reverse()) {
    branch.paths ||= 1;
    if (branch.parent) branch.parent.paths += branch.paths;
  }
  return branches;
}
