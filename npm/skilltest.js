#!/usr/bin/env node
// Starts the program that this package carries for the machine it is on.

const { spawn } = require("node:child_process");
const { existsSync } = require("node:fs");
const { join } = require("node:path");

const machine = `${process.platform}-${process.arch}`;
const program = join(__dirname, "programs", machine, process.platform === "win32" ? "skilltest.exe" : "skilltest");
if (!existsSync(program)) {
  console.error(`error: this package has no skilltest for ${machine}\n   = build it with Cargo instead`);
  process.exit(2);
}

const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("error", (error) => {
  console.error(`error: cannot start ${program}: ${error.message}\n   = on Linux it needs glibc, which Alpine lacks; build it with Cargo instead`);
  process.exit(2);
});
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  process.removeAllListeners(signal).kill(process.pid, signal);
});
