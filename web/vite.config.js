import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { defineConfig } from "vite";

/** Puts a gzipped copy beside each script and style sheet, for the server to send as it is. */
const precompress = {
  name: "precompress",
  writeBundle({ dir }) {
    const assets = join(dir, "assets");
    for (const name of readdirSync(assets).filter((each) => /\.(js|css)$/.test(each))) {
      writeFileSync(join(assets, `${name}.gz`), gzipSync(readFileSync(join(assets, name))));
    }
  },
};

export default defineConfig({
  base: "./",
  plugins: [precompress],
  build: {
    outDir: "../src/contrail/web/static",
    emptyOutDir: true,
    license: { fileName: "THIRD-PARTY-LICENSES.md" },
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": { target: "http://localhost:5000", changeOrigin: false } } },
});
