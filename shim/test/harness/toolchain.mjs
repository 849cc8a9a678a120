// PATHs with and without Go, for tests of installing.
import { execFileSync } from "node:child_process"
import { chmodSync, readFileSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { temporaryFolder, writeFiles } from "./sandbox.mjs"

const which = (name) => execFileSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" }).trim()

export function pathWithoutGo() {
  const folder = temporaryFolder()
  // The host clones with submodules, which git handles in a shell script.
  for (const name of ["git", "sh", "sleep", "basename", "sed", "uname"]) symlinkSync(which(name), join(folder, name))
  return folder
}

/**
 * The real Go, held back until `open` is called, so that a test sees the time before a build ends.
 * It works offline from the caches that `make build` filled. `builders` lists who started it, by process id.
 */
export function gatedGo() {
  const folder = pathWithoutGo()
  const { GOROOT, ...caches } = JSON.parse(execFileSync("go", ["env", "-json", "GOROOT", "GOCACHE", "GOMODCACHE"]))
  writeFiles(folder, { builders: "", go: `#!/bin/sh
echo $PPID >>"$PATH/builders"
until [ -e "$PATH/gate" ]; do [ -d "$PATH" ] || exit 1; sleep 0.1; done
exec "$REAL_GO" "$@"
` })
  chmodSync(join(folder, "go"), 0o755)
  return {
    env: { PATH: folder, REAL_GO: join(GOROOT, "bin", "go"), GOPROXY: "off", ...caches },
    open: () => writeFiles(folder, { gate: "" }),
    close: () => rmSync(join(folder, "gate")),
    builders: () => readFileSync(join(folder, "builders"), "utf8").split("\n").filter(Boolean).map(Number),
  }
}
