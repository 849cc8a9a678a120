// A git repository that holds the working tree, for tests of installing.
import { cpSync, existsSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { NAME, ROOT, run, temporaryFolder } from "./sandbox.mjs"

// The user's git settings, such as signing and hooks, stay out.
export const gitEnv = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null" }
export const git = (cwd, ...args) => run("git", args, { cwd, env: gitEnv })
export const specOf = (repository) => `${NAME}@git+${pathToFileURL(repository)}`

export async function createRepository() {
  const repository = temporaryFolder()
  const { stdout } = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT })
  for (const file of stdout.split("\0"))
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file))
  await git(repository, "init", "--quiet")
  await git(repository, "config", "user.name", "test")
  await git(repository, "config", "user.email", "test@example.com")
  await git(repository, "add", "--all")
  await git(repository, "commit", "--quiet", "--message", "Copy the working tree")
  return repository
}
