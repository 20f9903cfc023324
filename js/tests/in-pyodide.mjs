// Runs a Python script in Pyodide. Each later argument is a folder, which is mounted and put on the import path.
// The first is also the working folder.
import { readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

const [script, ...folders] = process.argv.slice(2);
const pyodide = await loadPyodide();
for (const [i, folder] of folders.entries()) pyodide.mountNodeFS(`/mounted/${i}`, folder);
pyodide.pyimport("sys").path.extend(folders.map((_, i) => `/mounted/${i}`));
pyodide.FS.chdir("/mounted/0");
await pyodide.runPythonAsync(readFileSync(script, "utf8"), { filename: script }).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
