// The application of web.py, making much garbage. Usage: node node_service.js FOLDER PORT
// SIGHUP rereads its settings and SIGUSR2 reopens its log.
const children = require("child_process");
const { createWriteStream, readFileSync } = require("fs");
const fs = require("fs/promises");
const http = require("http");
const { buffer } = require("stream/consumers");
const { promisify } = require("util");

const [folder, port] = process.argv.slice(2);
const sessions = [];
let log, settings;

const routes = {
  api() {
    const rows = Array.from({ length: 500 }, (_, id) => ({ id, key: `${Math.random()}` }));
    sessions[Math.floor(Math.random() * 300)] = rows; // outlives the young generation
    return JSON.stringify(rows.slice(0, 20));
  },
  document: ({ name }) => fs.readFile(`${folder}/documents/${name}`),
  async checksum({ name }) {
    const run = promisify(children.execFile);
    return (await run("sha256sum", [`${folder}/documents/${name}`])).stdout;
  },
  fetch: ({ port }) =>
    new Promise((done, fail) => http.get({ host: "127.0.0.1", port }, done).on("error", fail)).then(
      buffer,
    ),
  async upload({ name }, request) {
    await fs.writeFile(`${folder}/uploads/${name}`, await buffer(request));
    const today = await fs.readFile(`${folder}/today`);
    await fs.appendFile(`${folder}/logs/uploads-${today}.log`, `${name}\n`);
  },
  run: () => children.execSync("echo $((6 * 7))"),
  async rewrite() {
    const names = await fs.readdir(`${folder}/documents`);
    for (const name of names) await fs.writeFile(`${folder}/documents/${name}`, "rewritten");
  },
};

async function answer(request, response) {
  log.write(`${Date.now()} ${request.url}\n`);
  const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
  const route = routes[pathname.slice(1)] ?? (() => fs.readFile(`${folder}/site${pathname}`));
  response.setHeader("X-Greeting", settings.greeting);
  try {
    response.end(await route(Object.fromEntries(searchParams), request));
  } catch (error) {
    response.writeHead(404).end(error.message);
  }
}

function reload() {
  settings = JSON.parse(readFileSync(`${folder}/settings.json`));
}

function reopenLog() {
  log?.end();
  log = createWriteStream(`${folder}/logs/access.log`, { flags: "a" });
}

reload();
reopenLog();
process.on("SIGHUP", reload).on("SIGUSR2", reopenLog);
http.createServer(answer).listen(Number(port), "127.0.0.1");
