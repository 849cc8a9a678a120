// The detached process that binary.js starts in the package's root: build.mjs GO OUTPUT LOG.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { renameSync, utimes, writeFileSync } from "node:fs"

const [go = "", output = "", log = ""] = process.argv.slice(2)

// A fresh log tells every host that this builder lives. A process id would not: ids are reused.
setInterval(() => utimes(log, new Date(), new Date(), () => {}), 2000).unref()

try {
  const partial = `${log}.partial`
  // The Makefile's flags, so that the two share Go's build cache.
  const build = spawn(go, ["build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", partial, "./cmd/fast-opencode-compaction"], {
    // The user's settings for their own projects must not cross-compile this one or put it in a workspace.
    env: { ...process.env, CGO_ENABLED: "0", GOWORK: "off", GOOS: "", GOARCH: "", GOFLAGS: "-mod=readonly" },
    stdio: "inherit",
    windowsHide: true,
  })
  const [code, signal] = await once(build, "exit")
  if (code !== 0) throw new Error(`go build ended with ${signal ?? `status ${code}`}`)
  renameSync(partial, output)
} catch (error) {
  console.error(String(error))
  writeFileSync(`${log}.failed`, "")
}
