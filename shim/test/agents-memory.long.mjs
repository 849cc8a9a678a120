// `install --agent` and `import` with the real Claude Code and Codex, and no proxy. It needs Linux, for a network namespace.
import assert from "node:assert/strict"
import { test } from "node:test"
import { AGENTS_PATH, BINARY, goOffline, startProvider } from "./harness/agents.mjs"
import { NAME, createSandbox, run, writeFiles } from "./harness/sandbox.mjs"

if (process.platform !== "linux") process.exit()
goOffline()

const agents = {
  claude: {
    title: "Claude Code",
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }),
    files: () => ({}),
    start: (prompt) => [prompt, "-p", "--allowedTools", `mcp__${NAME}`],
    resume: (prompt) => [prompt, "-p", "--continue"],
    isTurn: (body) => body.tools?.length > 0,
    search: (input) => ({ name: `mcp__${NAME}__search`, input }),
  },
  codex: {
    title: "Codex",
    env: () => ({ CODEX_API_KEY: "dummy" }),
    files: (url) => ({
      ".codex/config.toml": `model_provider = "mine"\n[model_providers.mine]\nname = "Mine"\nbase_url = "${url}"\nenv_key = "CODEX_API_KEY"\n`,
    }),
    start: (prompt) => ["exec", prompt],
    resume: (prompt) => ["exec", "resume", "--last", prompt],
    isTurn: () => true,
    search: (input) => ({ name: "exec", input: `text(await tools.mcp__${NAME.replaceAll("-", "_")}__search(${JSON.stringify(input)}))` }),
  },
}

for (const [name, agent] of Object.entries(agents))
  test(`${agent.title} finds its earlier conversation through the server that install adds`, async (t) => {
    const FACT = "The zebrafish service listens on port 6543."
    let answer = () => ({ text: FACT })
    const provider = await startProvider(t, (request) => (agent.isTurn(request.body) ? answer(request) : { text: "A title" }))
    const box = await createSandbox({ env: agent.env(provider.url) })
    writeFiles(box.home, agent.files(provider.url))
    const options = { cwd: box.project, env: { ...box.env, PATH: `${AGENTS_PATH}:${box.env.PATH}` } }
    const ours = (...args) => run(BINARY, args, options)
    const theirs = async (args) => (await run(name, args, options)).stdout

    await theirs(agent.start("Where does it listen?"))
    await theirs(agent.resume("Say that again."))
    const imported = await ours("import", "--project", ".")
    assert.match(imported.stdout, /^Imported 1 conversation \(1 new, 0 changed\): 4 records added/)
    assert.match(imported.stderr, new RegExp(`^${agent.title}: 1 found.$`, "m"))

    await ours("install", "--agent", name)
    assert.ok((await theirs(["mcp", "list"])).includes(BINARY))
    assert.match((await ours("doctor")).stdout, new RegExp(`^ok +${name}-host .*\nok +${name}-mcp`, "m"))

    // An agent starts its servers in the background, so the model tries until the tool is there.
    let tries = 0
    answer = ({ raw }) => (raw.includes("port 6543") ? { text: "Found." } : { text: "Not yet.", call: tries++ < 200 && agent.search({ query: "zebrafish" }) })
    assert.match(await theirs(agent.start("Look it up.")), /Found\./)
    assert.ok(tries > 0)

    // The agent has written its own files since.
    assert.doesNotMatch((await ours("uninstall")).stdout, /left the MCP server/)
    assert.ok(!(await theirs(["mcp", "list"])).includes(BINARY))
    assert.deepEqual(provider.failures, [])
  })
