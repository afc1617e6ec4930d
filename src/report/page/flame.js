// The flame graph: scrolling, pointing, zooming and the keyboard's cursor.

import { Surface } from "./canvas.js";
import { byId, clamp, memoize, onKeys } from "./dom.js";
import { formatAmount, formatShare, formatValue } from "./format.js";
import { Layout } from "./layout.js";
import { ROW_HEIGHT, createPainter, thinCaption } from "./paint.js";
import { isNoise } from "./palette.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Box } from "./boxes.js" */
/** @import { Profile } from "./model.js" */
/** @import { Scene } from "./paint.js" */
/** @import { Store } from "./state.js" */

export class FlameGraph {
  #profile;
  #store;
  #viewport = byId("flame");
  #surface = new Surface(this.#viewport, () => this.#draw());
  #layOut = memoize(
    (/** @type {Box} */ box, /** @type {number} */ width) => new Layout(box, width),
  );
  #mostRows;
  #scene;
  /** @type {Box | null} */
  #cursor = null;

  /**
   * @param {Profile} profile
   * @param {Store} store
   * @param {Scene} scene
   */
  constructor(profile, store, scene) {
    this.#profile = profile;
    this.#store = store;
    this.#scene = scene;
    // Above the frames are the root and perhaps a group.
    this.#mostRows = 2 + profile.tree.depth.reduce((a, b) => Math.max(a, b));
    this.#listen();
  }

  /**
   * Draws the scene, and scrolls to what is new in it.
   * @param {Scene} scene
   */
  show(scene) {
    const old = this.#scene;
    const { zoomed, matched, func } = (this.#scene = scene);
    if (zoomed !== old.zoomed) {
      this.#cursor = null;
      hideTooltip();
    }
    this.#draw();
    if (zoomed !== old.zoomed) this.revealZoomed();
    else if (matched && matched !== old.matched)
      this.#revealWidest(({ face }) => matched[face.func]);
    else if (func && func !== old.func) this.#revealWidest(({ face }) => face.func === func);
  }

  /** Leaves room below the zoomed box for its children. */
  revealZoomed() {
    this.#reveal(this.#scene.zoomed, this.#viewport.clientHeight / 2);
  }

  /** @param {(box: Box) => boolean} test */
  #revealWidest(test) {
    const box = this.#layout.findWidest(test);
    if (box) this.#reveal(box, ROW_HEIGHT);
  }

  /**
   * Scrolls a box to near the top, unless it is in view with this much room from its top down.
   * @param {Box} box
   * @param {number} room
   */
  #reveal(box, room) {
    const CONTEXT_ROWS = 3;
    const { scrollTop, clientHeight } = this.#viewport;
    const y = box.depth * ROW_HEIGHT;
    if (y < scrollTop || y + room > scrollTop + clientHeight)
      this.#viewport.scrollTop = y - CONTEXT_ROWS * ROW_HEIGHT;
  }

  get #layout() {
    return this.#layOut(this.#scene.zoomed, this.#viewport.clientWidth);
  }

  #draw() {
    const { context, height, top } = this.#surface.begin();
    const layout = this.#layout;
    const paint = createPainter(context, this.#scene, this.#cursor);
    for (let depth = Math.floor(top / ROW_HEIGHT); depth * ROW_HEIGHT < top + height; depth++)
      for (const slot of layout.row(depth)) paint(slot, depth * ROW_HEIGHT - top);
    this.#surface.setHeight((layout.depth ?? this.#mostRows) * ROW_HEIGHT);
  }

  #listen() {
    const viewport = this.#viewport;
    viewport.addEventListener("pointermove", (event) => this.#hover(event));
    viewport.addEventListener("pointerleave", hideTooltip);
    viewport.addEventListener("click", (event) => {
      const slot = this.#slotAt(event);
      this.#zoomTo(slot?.box ?? slot?.thin?.[0]);
    });
    viewport.addEventListener("blur", () => {
      this.#cursor = null;
      hideTooltip();
      this.#draw();
    });
    onKeys(viewport, {
      ArrowUp: () => this.#moveCursor((box) => box.parent),
      ArrowDown: () => this.#moveCursor((box) => this.#firstBelow(box)),
      ArrowLeft: () => this.#moveCursor((box) => this.#beside(box, -1)),
      ArrowRight: () => this.#moveCursor((box) => this.#beside(box, 1)),
      Enter: () => this.#zoomTo(this.#cursor),
      Backspace: () => this.#zoomTo(this.#scene.zoomed.parent),
    });
  }

  /** @param {MouseEvent} event */
  #slotAt(event) {
    const { x, y } = this.#surface.locate(event);
    const depth = Math.floor((y + this.#viewport.scrollTop) / ROW_HEIGHT);
    return this.#layout.row(depth).find((slot) => x >= slot.x && x < slot.x + slot.width);
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const slot = this.#slotAt(event);
    this.#viewport.classList.toggle("pointing", Boolean(slot));
    if (slot?.box) this.#describe(slot.box, event);
    else if (slot?.thin)
      showTooltip(event, thinCaption(slot.thin), ["Click to zoom to the widest."]);
    else hideTooltip();
  }

  /** @param {Box | null | undefined} box */
  #zoomTo(box) {
    if (box) this.#store.go({ zoom: box.path, func: box.face.func });
  }

  /** @param {Box} box */
  #firstBelow(box) {
    return this.#layout.row(box.depth + 1).find((slot) => slot.box?.parent === box)?.box;
  }

  /**
   * @param {Box} box
   * @param {number} direction
   */
  #beside(box, direction) {
    const boxes = this.#layout.row(box.depth).flatMap((slot) => slot.box ?? []);
    return boxes[boxes.indexOf(box) + direction];
  }

  /** @param {(from: Box) => Box | null | undefined} step */
  #moveCursor(step) {
    const from = this.#cursor ?? this.#scene.zoomed;
    const box = (this.#cursor = step(from) ?? from);
    const viewport = this.#viewport;
    const y = box.depth * ROW_HEIGHT;
    viewport.scrollTop = clamp(viewport.scrollTop, y + ROW_HEIGHT - viewport.clientHeight, y);
    this.#draw();

    const x = this.#layout.row(box.depth).find((slot) => slot.box === box)?.x ?? 0;
    const { left, top } = viewport.getBoundingClientRect();
    const clientY = top + y - viewport.scrollTop + ROW_HEIGHT / 2;
    this.#describe(box, { clientX: left + x, clientY });
  }

  /**
   * @param {Box} box
   * @param {{clientX: number, clientY: number}} point
   */
  #describe({ face, amount, parent, children }, point) {
    const { scale } = this.#scene;
    const { name, file, module } = this.#profile.functions[face.func];
    const self = { ...amount };
    for (const child of children) {
      self.before -= child.amount.before;
      self.after -= child.amount.after;
    }
    const isTopDownFrame = face.func > 0 && !this.#store.state.bottomUp;
    const ofParent =
      parent?.parent && !scale.isComparison
        ? `${formatShare(amount.after, parent.amount.after)} of ${parent.face.title}`
        : "";
    const isUncertain = scale.isComparison && isNoise(amount, scale.step);
    showTooltip(point, face.func ? name : face.title, [
      `Total ${formatAmount(amount, scale)}`,
      isTopDownFrame ? `Self ${formatAmount(self, scale)}` : "",
      amount.waiting > 0 && !scale.isComparison
        ? `Running ${formatValue(amount.after - amount.waiting, scale.unit)} · ` +
          `waiting ${formatValue(amount.waiting, scale.unit)}`
        : "",
      ofParent,
      isUncertain ? "Within sampling noise" : "",
      face.func ? [face.kind, module, file].filter(Boolean).join(" · ") : "",
    ]);
  }
}
