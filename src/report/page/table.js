// The sortable table of functions.

import { byId, createLazyList, element, memoize, onKeys } from "./dom.js";
import { formatChange, formatShare, formatValue } from "./format.js";
import { isNoise } from "./palette.js";
import { changeOf } from "./samples.js";

/** @import { Scale } from "./format.js" */
/** @import { Sums } from "./functions.js" */
/** @import { Amount, Amounts } from "./samples.js" */
/** @import { Store } from "./state.js" */

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {(a: number, b: number) => number} compare of functions, in the column's first order
 * @property {(func: number) => HTMLElement} cell
 */

/**
 * An amount as the figures of a table or a list.
 * @param {"td" | "span"} tag
 * @param {Amount} amount
 * @param {Scale} scale
 */
export function amountCell(tag, amount, { isComparison, unit, step, whole }) {
  if (isComparison) {
    const trend = isNoise(amount, step) ? "muted" : changeOf(amount) > 0 ? "grew" : "shrank";
    return element(tag, { className: `amount ${trend}` }, formatChange(amount, unit));
  }
  const share = element("span", { className: "share" }, formatShare(amount.after, whole.after));
  share.style.setProperty("--fill", `${(100 * amount.after) / whole.after}%`);
  return element(tag, { className: "amount" }, formatValue(amount.after, unit), share);
}

/**
 * The first column is the one to sort by at the start.
 * @param {Sums} sums
 * @param {Scale} scale
 * @returns {Column[]}
 */
function makeColumns({ profile, self, total }, scale) {
  const { functions } = profile;
  const collator = new Intl.Collator();

  /** @type {(id: string, title: string, amounts: Amounts) => Column} */
  const amountColumn = (id, title, amounts) => {
    const size = (/** @type {number} */ f) => Math.abs(amounts.after[f] - amounts.before[f]);
    const cell = (/** @type {number} */ func) => amountCell("td", amounts.at(func), scale);
    return { id, title, compare: (a, b) => size(b) - size(a), cell };
  };
  /** @type {(id: "before" | "after") => Column} */
  const sideColumn = (id) => ({
    id,
    title: `Total ${id}`,
    compare: (a, b) => total[id][b] - total[id][a],
    cell: (func) =>
      element("td", { className: "amount" }, formatValue(total[id][func], scale.unit)),
  });
  /** @type {(id: string, title: string, field: "short" | "module") => Column} */
  const textColumn = (id, title, field) => ({
    id,
    title,
    compare: (a, b) => collator.compare(functions[a][field], functions[b][field]),
    cell: (func) => element("td", { title: functions[func].name }, functions[func][field]),
  });

  const suffix = scale.isComparison ? " change" : "";
  return [
    amountColumn("self", `Self${suffix}`, self),
    amountColumn("total", `Total${suffix}`, total),
    ...(scale.isComparison ? [sideColumn("before"), sideColumn("after")] : []),
    textColumn("name", "Function", "short"),
    ...(functions.some(({ module }) => module) ? [textColumn("module", "Module", "module")] : []),
  ];
}

export class FunctionTable {
  #store;
  #viewport = byId("table");
  #body = byId("table-body");
  #fillBody = createLazyList(this.#body);
  #fill = memoize(this.#sortAndFill.bind(this));
  /** @type {number[]} */
  #order = [];
  #chosen = 0;

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    onKeys(this.#viewport, { ArrowUp: () => this.#step(-1), ArrowDown: () => this.#step(1) });
  }

  /**
   * Returns the function that is marked: the chosen one, or else the first, or 0.
   * @param {Sums} sums
   * @param {Scale} scale
   * @param {boolean[] | undefined} matched
   */
  show(sums, scale, matched) {
    this.#fill(sums, scale, matched, this.#store.state.sort);
    this.#chosen = this.#store.state.func || (this.#order[0] ?? 0);
    this.#body.querySelector(".chosen")?.classList.remove("chosen");
    this.#chosenRow?.classList.add("chosen");
    return this.#chosen;
  }

  /** @returns {Element | undefined} */
  get #chosenRow() {
    return this.#body.children[this.#order.indexOf(this.#chosen)];
  }

  /**
   * @param {Sums} sums
   * @param {Scale} scale
   * @param {boolean[] | undefined} matched
   * @param {string} sort
   */
  #sortAndFill(sums, scale, matched, sort) {
    const columns = makeColumns(sums, scale);
    const sorted = columns.find(({ id }) => id === sort.replace("-", "")) ?? columns[0];
    const sign = sort.startsWith("-") ? -1 : 1;
    this.#order = sums.present
      .filter((func) => !matched || matched[func])
      .sort((a, b) => sign * sorted.compare(a, b) || columns[1].compare(a, b));

    byId("table-head").replaceChildren(
      ...columns.map((column) => this.#heading(column, column === sorted ? sign : 0)),
    );
    this.#fillBody(this.#order, (func) => {
      const className = func === this.#chosen ? "chosen" : "";
      const onclick = () => this.#store.go({ func });
      return element("tr", { className, onclick }, ...columns.map(({ cell }) => cell(func)));
    });
    this.#viewport.scrollTop = 0;
  }

  /**
   * @param {Column} column
   * @param {number} sign 1 if the table is in this column's first order, -1 if reversed, else 0
   */
  #heading({ id, title }, sign) {
    const onclick = () => {
      this.#store.go({ sort: sign === 1 ? `-${id}` : id });
      byId(`sort-${id}`).focus();
    };
    const isText = id === "name" || id === "module";
    const ariaSort = sign === 0 ? null : (sign === 1) === isText ? "ascending" : "descending";
    const button = element("button", { id: `sort-${id}`, onclick }, title);
    return element("th", { className: isText ? id : "amount", ariaSort }, button);
  }

  /** @param {number} direction */
  #step(direction) {
    const func = this.#order[this.#order.indexOf(this.#chosen) + direction];
    if (func) this.#store.adjust({ func });
    this.#chosenRow?.scrollIntoView({ block: "nearest" });
  }
}
