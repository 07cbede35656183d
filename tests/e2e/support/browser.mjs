// Usage: node browser.mjs PLAYWRIGHT CHROMIUM PAGE SCRIPT
//
// Opens a file offline, or an address on loopback. Then runs the script with Playwright's `page`, and prints its result as JSON.

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [playwright, executablePath, file, script] = process.argv.slice(2);
const { chromium } = createRequire(`${playwright}/`)("playwright-core");
const browser = await chromium.launch({ executablePath });
try {
  const isServed = file.startsWith("http://127.0.0.1:");
  const page = await browser.newPage({ offline: !isServed });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(isServed ? file : pathToFileURL(file).href);
  const result = await new (async () => {}).constructor("page", script)(page);
  if (errors.length > 0) throw errors[0];
  console.log(JSON.stringify(result ?? null));
} finally {
  await browser.close();
}
