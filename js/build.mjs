import { build } from "esbuild";

// The bundle is sent and saved once per widget.
const MAX_BYTES = 300_000;

// The oldest browsers that docs/hosts.md promises. esbuild lowers syntax and adds CSS prefixes for them.
const shared = { bundle: true, minify: true, target: ["chrome111", "firefox121", "safari16.4"] };

const styles = await build({ ...shared, entryPoints: ["src/styles/index.css"], write: false });
const { metafile } = await build({
  ...shared,
  entryPoints: ["src/widget.tsx"],
  outfile: "../src/graphwidget/static/widget.js",
  format: "esm",
  metafile: true,
  // The styles travel inside the widget's element, so they also reach a shadow root.
  define: { STYLES: JSON.stringify(styles.outputFiles[0].text) },
});

const [{ bytes }] = Object.values(metafile.outputs);
if (bytes > MAX_BYTES) throw new Error(`The bundle has ${bytes} bytes, past its budget of ${MAX_BYTES}.`);
