// A reporter that writes Jest's results to $JUNIT_FILE. Jest has none of its own for JUnit XML.
const fs = require("fs");
const path = require("path");

const quoted = (text) => `"${text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/"/g, "&quot;")}"`;

module.exports = class {
  onRunComplete(_, run) {
    const cases = run.testResults.flatMap((file) =>
      file.testResults.map(
        (test) =>
          `<testcase classname=${quoted(path.relative(".", file.testFilePath))} name=${quoted(test.fullName)}>` +
          `${test.status === "passed" ? "" : "<failure/>"}</testcase>\n`,
      ),
    );
    fs.writeFileSync(process.env.JUNIT_FILE, `<testsuite>\n${cases.join("")}</testsuite>\n`);
  }
};
