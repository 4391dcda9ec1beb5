// Builds the files that the Python package ships, with the licences of what they contain.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../qfm_widgets/widgets/static";

const { metafile } = await build({
  entryPoints: ["src/bundle.ts", "src/loader.ts", "src/boot.ts", "src/chooser.ts"],
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  loader: { ".css": "text" },
  metafile: true,
});

// Python runs this one in an engine that has no modules.
await build({ entryPoints: ["src/headless.ts"], outdir, bundle: true, minify: true, globalName: "headless", target: "es2022" });

const packages = new Set(Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/[^/]+/.exec(path) ?? []));
const licences = [...packages].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, "utf8").trim() : ""}\n`;
});
writeFileSync(`${outdir}/LICENSES.txt`, licences.join("\n----------\n\n"));
