// A canvas that scrolls. It is only as tall as its viewport, and stays in place over a spacer that
// has the height of the whole drawing.

import { element } from "./dom.js";

/** @param {string} name a custom property of the style sheet */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export class Surface {
  #canvas = element("canvas", {});
  #spacer = element("div", {}, this.#canvas);

  /**
   * @param {HTMLElement} viewport
   * @param {() => void} draw called when the view has moved or changed size
   */
  constructor(viewport, draw) {
    this.viewport = viewport;
    viewport.append(this.#spacer);
    viewport.addEventListener("scroll", draw);
    // In the next frame, since drawing may itself resize the viewport.
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(viewport);
  }

  /** @param {number} height of the whole drawing */
  setHeight(height) {
    this.#spacer.style.height = `${height}px`;
  }

  /** Clears the canvas. The context counts CSS pixels from the viewport's corner. */
  begin() {
    const { clientWidth: width, clientHeight: height, scrollTop: top } = this.viewport;
    this.#canvas.width = Math.round(width * devicePixelRatio);
    this.#canvas.height = Math.round(height * devicePixelRatio);
    this.#canvas.style.width = `${width}px`;
    this.#canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    return { context, width, height, top };
  }

  /**
   * Where the pointer is, from the viewport's corner.
   * @param {MouseEvent} event
   */
  locate(event) {
    const { left, top } = this.viewport.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}

/**
 * Cuts the end off a text until it fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
export function fitText(context, text, width) {
  const NARROWEST_GLYPH = 2;
  let shown = text;
  let length = Math.min(text.length, Math.floor(width / NARROWEST_GLYPH));
  while (length > 0) {
    if (length < text.length) shown = `${text.slice(0, length).replace(/\p{Surrogate}$/u, "")}…`;
    const measured = context.measureText(shown).width;
    if (measured <= width) return shown;
    length = Math.min(length - 1, Math.ceil((length * width) / measured));
  }
  return "";
}
