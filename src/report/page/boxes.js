// The tree that the flame graph draws. A box finds its children only when asked, so the cost follows
// what is on the screen: a whole bottom-up tree can be as large as the square of the profile.

import { Amounts, lowerBound, splitByLabel, sumByStack, sumSamples, weightOf } from "./samples.js";

/** @import { Func } from "./model.js" */
/** @import { Amount, Samples } from "./samples.js" */

/**
 * @typedef {object} Face what a box shows
 * @property {number} key tells it from its siblings, whatever the filters
 * @property {string} title
 * @property {Func["kind"] | "inlined" | "group"} kind
 * @property {number} func 0 unless it is a frame
 *
 * @typedef {(parent: Box) => Box[]} Expand
 */

export class Box {
  /** @type {Box[] | Expand} */
  #children;

  /**
   * @param {Box | null} parent
   * @param {Face} face
   * @param {Amount} amount
   * @param {Expand} expand
   */
  constructor(parent, face, amount, expand) {
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.face = face;
    this.amount = amount;
    this.weight = weightOf(amount);
    this.#children = expand;
  }

  /** Heaviest first. */
  get children() {
    if (typeof this.#children === "function")
      this.#children = this.#children(this).sort((a, b) => b.weight - a.weight);
    return this.#children;
  }

  /** The keys that lead here from the root. */
  get path() {
    const keys = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) keys.push(box.face.key);
    return keys.reverse();
  }

  /**
   * Follows a path as far as it exists.
   * @param {number[]} path
   */
  descend(path) {
    let box = /** @type {Box} */ (this);
    for (const key of path) {
      const child = box.children.find(({ face }) => face.key === key);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/**
 * @param {Func[]} functions
 * @param {number} func
 * @param {boolean} inlined
 * @returns {Face}
 */
function frameFace(functions, func, inlined) {
  const { short, kind } = functions[func];
  return { key: func, title: short, kind: inlined && kind === "native" ? "inlined" : kind, func };
}

/**
 * A subtree is a run of the sorted stacks, so its amount is the difference of two running sums.
 * @param {Samples} samples
 * @param {Box} root
 */
function expandTopDown(samples, root) {
  const { tree, functions } = samples.profile;
  const { stacks, amounts } = sumByStack(samples);
  const sums = new Amounts(stacks.length + 1);
  for (let index = 0; index < stacks.length; index++) {
    sums.add(index + 1, sums, index);
    sums.add(index + 1, amounts, index);
  }

  /**
   * @param {number} node
   * @param {Box} parent
   * @returns {Box[]}
   */
  function callees(node, parent) {
    const boxes = [];
    let first = lowerBound(stacks, node + 1);
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      if (first === stacks.length || stacks[first] >= tree.end[child]) continue;
      const last = lowerBound(stacks, tree.end[child]);
      const amount = {
        before: sums.before[last] - sums.before[first],
        after: sums.after[last] - sums.after[first],
        waiting: sums.waiting[last] - sums.waiting[first],
      };
      const face = frameFace(functions, tree.func[child], tree.inlined[child] === 1);
      boxes.push(new Box(parent, face, amount, callees.bind(null, child)));
      first = last;
    }
    return boxes;
  }
  return callees(0, root);
}

/**
 * Each stack has a cursor that starts at its leaf, and climbs a frame with each level of boxes.
 * @param {Samples} samples
 * @param {Box} root
 */
function expandBottomUp(samples, root) {
  const { tree, functions } = samples.profile;
  const { stacks: cursors, amounts } = sumByStack(samples);

  /**
   * @param {Iterable<number>} members indexes of the stacks that pass through `parent`
   * @param {Box} parent
   * @returns {Box[]}
   */
  function callers(members, parent) {
    /** @type {Map<number, {members: number[], amount: Amount, inlined: boolean}>} */
    const parts = new Map();
    for (const member of members) {
      const node = cursors[member];
      if (node === 0) continue;
      cursors[member] = tree.parent[node];
      let part = parts.get(tree.func[node]);
      if (!part) {
        part = { members: [], amount: { before: 0, after: 0, waiting: 0 }, inlined: true };
        parts.set(tree.func[node], part);
      }
      part.members.push(member);
      part.amount.before += amounts.before[member];
      part.amount.after += amounts.after[member];
      part.amount.waiting += amounts.waiting[member];
      part.inlined &&= tree.inlined[node] === 1;
    }
    return Array.from(parts, ([func, part]) => {
      const face = frameFace(functions, func, part.inlined);
      return new Box(parent, face, part.amount, callers.bind(null, part.members));
    });
  }
  return callers(cursors.keys(), root);
}

/**
 * @param {Samples} samples
 * @param {boolean} bottomUp
 * @param {string} groupKey a label whose values make the first level, or empty
 */
export function buildBoxes(samples, bottomUp, groupKey) {
  const expandFrames = bottomUp ? expandBottomUp : expandTopDown;

  /** @type {Expand} */
  function expandGroups(root) {
    const keys = new Map(samples.profile.labelSets.map((set, id) => [set.get(groupKey) ?? "", id]));
    return splitByLabel(samples, groupKey).map((part) => {
      const title = part.value ? `${groupKey}: ${part.value}` : `no ${groupKey}`;
      /** @type {Face} */
      const face = { key: keys.get(part.value) ?? 0, title, kind: "group", func: 0 };
      return new Box(root, face, part.amount, (group) => expandFrames(part.samples, group));
    });
  }

  /** @type {Face} */
  const face = { key: 0, title: "all", kind: "group", func: 0 };
  return new Box(null, face, sumSamples(samples), (root) =>
    groupKey ? expandGroups(root) : expandFrames(samples, root),
  );
}
