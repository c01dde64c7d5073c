// A web service that makes much garbage. Usage: node node_service.js FOLDER PORT
const fs = require("fs");
const http = require("http");

const [folder, port] = process.argv.slice(2);
const log = fs.createWriteStream(`${folder}/access.log`, { flags: "a" });
const sessions = [];

http
  .createServer((request, response) => {
    log.write(`${Date.now()} ${request.url}\n`);
    if (request.url === "/api") {
      const rows = Array.from({ length: 500 }, (_, id) => ({ id, key: `${Math.random()}` }));
      sessions[Math.floor(Math.random() * 300)] = rows; // outlives the young generation
      return response.end(JSON.stringify(rows.slice(0, 20)));
    }
    fs.readFile(`${folder}/site/${request.url.replace(/[^\w.]/g, "")}`, (error, body) => {
      response.statusCode = error ? 404 : 200;
      response.end(body);
    });
  })
  .listen(Number(port), "127.0.0.1");
