// Small helpers for the document. Text enters it only as text nodes, never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function typedById(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/** @param {string} id */
export function byId(id) {
  return typedById(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * Shows a list a batch at a time, adding the next when its end is scrolled into view.
 * @param {HTMLElement} list
 */
export function createLazyList(list) {
  const BATCH = 50;
  let extend = () => {};
  const observer = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) extend();
  });

  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T) => HTMLElement} makeItem
   */
  return (items, makeItem) => {
    extend = () => {
      const shown = list.childElementCount;
      list.append(...items.slice(shown, shown + BATCH).map(makeItem));
      observer.disconnect();
      if (list.lastElementChild && shown + BATCH < items.length)
        observer.observe(list.lastElementChild);
    };
    list.replaceChildren();
    extend();
  };
}

/**
 * Runs a function again only when its arguments differ from the last call's.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
export function memoize(compute) {
  /** @type {{values: Arguments, result: Result} | undefined} */
  let last;
  return (...values) => {
    if (!last || last.values.some((value, index) => value !== values[index]))
      last = { values, result: compute(...values) };
    return last.result;
  };
}

/**
 * Calls the action that is named after the pressed key, and keeps the key from everything else.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const isTyping =
      event.key.length === 1 &&
      event.target instanceof Element &&
      event.target.matches("input[type=search], select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
