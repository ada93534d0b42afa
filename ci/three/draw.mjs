// Draws a bake with three.js in headless Chromium.
// Usage: node draw.mjs NODE_MODULES CHROMIUM BAKE_FOLDER VIEW_JSON OUT_FILE

import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const [modules, executablePath, baked, view, out] = process.argv.slice(2);
const { chromium } = createRequire(import.meta.url)(join(modules, 'playwright-core'));
const here = dirname(fileURLToPath(import.meta.url));
const roots = { page: here, example: join(here, '../../examples/three'), three: join(modules, 'three'), baked };
const types = { '.html': 'text/html', '.js': 'text/javascript' };

const server = createServer(async (request, response) => {
  const [, root, ...path] = new URL(request.url, 'http://localhost').pathname.split('/');
  try {
    const body = await readFile(join(roots[root], ...path));
    response.writeHead(200, { 'Content-Type': types[extname(path.at(-1))] ?? 'application/octet-stream' }).end(body);
  } catch {
    response.writeHead(404).end();
  }
});
await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));

const args = ['--use-angle=swiftshader', '--enable-unsafe-swiftshader', '--disable-quic'];
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  await page.goto(`http://127.0.0.1:${server.address().port}/page/page.html`, { timeout: 120_000 });
  const pixels = await page.evaluate((options) => window.draw(options), JSON.parse(view));
  if (errors.length > 0) throw new Error(errors.join('\n'));
  await writeFile(out, Buffer.from(pixels, 'base64'));
} finally {
  await browser.close();
  server.close();
}
