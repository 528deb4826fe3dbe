// Each file in src/entries becomes one self-contained module in the Python package.
// `node build.mjs NAME` builds that entry alone.
import { readdirSync, readFileSync } from "node:fs";
import { build, transform } from "esbuild";

const names = process.argv.slice(2);
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const licences = Object.keys(dependencies).map(
  (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
);

const cssAsText = {
  name: "css-as-text",
  setup(bundler) {
    bundler.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(readFileSync(path, "utf8"), { loader: "css", minify: true });
      return { contents: code, loader: "text" };
    });
  },
};

// These two hold no library, and a notebook stores the loader with each widget.
const BARE = ["loader", "beacon"];
const everyName = readdirSync("src/entries").map((file) => file.replace(".tsx", ""));

for (const name of names.length ? names : everyName) {
  await build({
    entryPoints: [`src/entries/${name}.tsx`],
    outdir: "../ctxwidget/view/static",
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    plugins: [cssAsText],
    footer: BARE.includes(name) ? {} : { js: `/*! Bundled libraries:\n\n${licences.join("\n")}*/` },
    logLevel: "info",
  });
}
