// Opens a file in speedscope, offline, and prints its table of functions as [name, self, total].

import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const app = new URL("../../node_modules/speedscope/dist/release/index.html", import.meta.url);

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
try {
  const page = await browser.newPage({ offline: true });
  await page.goto(`file://${fileURLToPath(app)}`);
  await page.locator("input[type=file]").setInputFiles(process.argv[2]);
  await page.getByText("Sandwich").click();
  const rows = page.locator("tr:has(td):visible");
  await rows.first().waitFor();
  const table = await rows.evaluateAll((elements) =>
    elements.map((row) => [...row.children].map((cell) => cell.textContent ?? "")),
  );
  const amount = (/** @type {string} */ cell) => cell.split(" ")[0];
  console.log(
    JSON.stringify(table.map(([total, self, name]) => [name, amount(self), amount(total)])),
  );
} finally {
  await browser.close();
}
