// One headless Chromium for all tests, and the ways in which a reader handles the page.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

const ROW_HEIGHT = 18;

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

export class Reader {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} selector */
  text(selector) {
    return this.page.locator(selector).innerText();
  }

  /**
   * The text of each match, with one space between its parts.
   * @param {string} selector
   */
  lines(selector) {
    return this.page.locator(selector).evaluateAll((elements) =>
      elements.map((element) => {
        const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
        const parts = [];
        while (texts.nextNode()) parts.push(texts.currentNode.textContent);
        return parts.join(" ");
      }),
    );
  }

  /** @param {string[]} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** @param {string} selector */
  async bounds(selector) {
    const bounds = await this.page.locator(selector).boundingBox();
    assert(bounds, `${selector} is not shown`);
    return bounds;
  }

  /**
   * @param {number} row counted from the top of the view
   * @param {number} fraction of the width
   */
  async #pointInGraph(row, fraction) {
    const { x, y, width } = await this.bounds("#flame");
    return { x: x + fraction * width, y: y + (row + 0.5) * ROW_HEIGHT };
  }

  /**
   * The lines of the tooltip over a box.
   * @param {number} row
   * @param {number} fraction
   */
  async hoverBox(row, fraction) {
    const { x, y } = await this.#pointInGraph(row, fraction);
    await this.page.mouse.move(x, y);
    return this.tooltip();
  }

  tooltip() {
    return this.lines("#tooltip:not([hidden]) > *");
  }

  /**
   * @param {number} row
   * @param {number} fraction
   */
  async clickBox(row, fraction) {
    const { x, y } = await this.#pointInGraph(row, fraction);
    await this.page.mouse.click(x, y);
  }

  /**
   * The red, green and blue of a box, above its text.
   * @param {number} row
   * @param {number} fraction
   */
  colourOfBox(row, fraction) {
    return this.page.locator("#flame canvas").evaluate(
      (/** @type {HTMLCanvasElement} */ canvas, [x, y]) => {
        const pixel = canvas.getContext("2d")?.getImageData(x * canvas.width, y, 1, 1);
        return [...(pixel?.data ?? [])].slice(0, 3);
      },
      [fraction, row * ROW_HEIGHT + 2],
    );
  }

  /** From within: on a busy machine the browser hears of a new fragment later than the page. */
  async reload() {
    const loaded = this.page.waitForEvent("load");
    await this.page.evaluate(() => void setTimeout(() => location.reload()));
    await loaded;
    await this.settle();
  }

  async back() {
    await this.page.evaluate(
      () =>
        new Promise((resolve) => {
          addEventListener("popstate", () => resolve(null), { once: true });
          history.back();
        }),
    );
  }

  /** Waits until the page has drawn what the last action asked for. */
  async settle() {
    await this.page.evaluate(
      () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
    );
  }
}

/**
 * A test on a page that test_view.py has written. It also fails if the page has an error, breaks
 * its own security policy or asks for anything but itself.
 * @param {string} title
 * @param {string} address the page's name, perhaps with a fragment
 * @param {(reader: Reader) => Promise<void>} body
 * @param {BrowserContextOptions} options
 */
export function pageTest(title, address, body, options = {}) {
  test(title, async () => {
    const [name, fragment = ""] = address.split("#");
    const url = pathToFileURL(join(process.env.PAGES ?? "", `${name}.html`)).href;
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options });
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
    try {
      await page.goto(`${url}#${fragment}`);
      assert.deepEqual(faults, []);
      const reader = new Reader(page);
      await reader.settle();
      await body(reader);
      assert.deepEqual(faults, []);
    } finally {
      await page.close();
    }
  });
}
