// A reporter that writes the results of `node --test` as JUnit XML. Node's own leaves out a test's file.
const path = require("path");
const url = require("url");

const quoted = (text) => `"${text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/"/g, "&quot;")}"`;
const relative = (file) => path.relative(".", file.startsWith("file:") ? url.fileURLToPath(file) : file);

module.exports = async function* (events) {
  const titles = [];
  yield "<testsuite>\n";
  for await (const { type, data } of events) {
    if (type === "test:start") titles[data.nesting] = data.name;
    if (!["test:pass", "test:fail"].includes(type) || data.details?.type === "suite") continue;
    const name = [...titles.slice(0, data.nesting), data.name].join(" > ");
    const passed = type === "test:pass" && data.skip === undefined && data.todo === undefined;
    yield `<testcase classname=${quoted(relative(data.file ?? ""))} name=${quoted(name)}>`;
    yield `${passed ? "" : "<failure/>"}</testcase>\n`;
  }
  yield "</testsuite>\n";
};
