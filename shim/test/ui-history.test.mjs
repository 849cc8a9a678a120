// The local page, held against what the model got from the real hosts.
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { after, test } from "node:test"
import { startEndpoint } from "./harness/endpoint.mjs"
import { call, idIn, reads } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { launchBrowser, openPage, original, search } from "./harness/page.mjs"
import { createPi } from "./harness/pi.mjs"
import { NAME, ROOT, run } from "./harness/sandbox.mjs"

const browser = await launchBrowser()
after(() => browser.close())

const cli = async ({ project, env }, ...args) => (await run(join(ROOT, "bin", NAME), args, { cwd: project, env })).stdout

const FOLDER = "packages/billing/src/main/generated/internal/adapters/persistence/repositories/invoices/monthly/reconciliation/handlers/"
const work = reads(21, `${FOLDER}file`)
const files = { ...work.files, "check.txt": "checked one more rule, and found nothing\n".repeat(60), "short.txt": "short" }

/** Three turns, in which one command runs seven times with one output. Each call has an id, by which the test follows it. */
function turns(shell) {
  const steps = work.steps.flatMap((step, i) => (i % 3 === 2 ? [step, call(shell, { command: "cat check.txt" })] : [step]))
    .map(({ calls }, i) => ({ calls: [{ ...calls[0], id: `step_${i}` }], ...(i === 13 && { reasoning: "The quokka ledger comes next." }) }))
  return [steps.slice(0, 10), steps.slice(10, 22), steps.slice(22)]
}

/** An endpoint that wants none of the old calls. */
async function pruning(t, more) {
  const { url } = await startEndpoint(t, { score: () => 0 })
  return { provider: "custom", baseUrl: url, model: "judge", keepThreshold: 0.5, thresholdTokens: 150_000, ...more }
}

/** Runs the turns with a prune after the first two, and gives each call with its result in the last request, if it is there. */
async function converse({ model }, shell, prompt, pruneNow) {
  for (const [i, steps] of turns(shell).entries()) {
    model.script(steps)
    await prompt(`Turn ${i}.`)
    if (i < 2) await pruneNow()
  }
  return lastFates({ model }, shell, prompt)
}

async function lastFates({ model }, shell, prompt) {
  model.script([call("recall", { query: "quokka" })]) // which waits until all before it is stored
  await prompt("Thank you.")
  return turns(shell).flat().map(({ calls: [made] }) => ({ ...made, sent: model.last().results.find(({ id }) => id === made.id)?.text }))
}

const fateOf = ({ sent }) => (sent === undefined ? "Dropped" : sent.includes("[fast-opencode-compaction truncated") ? "Truncated" : "Kept")

/** Holds the first calls of the newest conversation against the last request. */
async function checkFates(page, address, calls) {
  await page.goto("about:blank")
  await page.goto(address)
  await page.locator("a.row.tool").nth(calls.length - 1).locator(".badge").waitFor({ state: "attached" })
  assert.deepEqual((await page.locator("a.row.tool .badge").allTextContents()).slice(0, calls.length), calls.map(fateOf))
}

async function checkHistory(t, host, page, calls) {
  const rows = page.locator("a.row.tool")
  await rows.nth(calls.length - 1).locator(".badge").waitFor({ state: "attached" })

  await t.test("each run of a repeated call has its own decision and address", async () => {
    const runs = calls.flatMap((made, index) => (made.input.command ? [index] : []))
    assert.ok(["Dropped", "Kept"].every((fate) => runs.some((index) => fateOf(calls[index]) === fate)))
    assert.deepEqual((await rows.locator(".badge").allTextContents()).slice(0, calls.length), calls.map(fateOf))
    for (const index of [runs[0], runs.at(-1)]) {
      await rows.nth(index).click()
      await page.reload()
      await page.locator("aside .badge", { hasText: fateOf(calls[index]) }).waitFor()
      assert.equal(await rows.nth(index).getAttribute("aria-current"), "true")
    }
    await page.keyboard.press("Escape")
  })

  await t.test("stubs and folds are as the model got them, with the original a key away", async () => {
    const panel = async (index) => {
      await rows.nth(index).click()
      await original(page, await rows.nth(index).getAttribute("data-id"))
      return page.locator("aside pre.sent").allTextContents()
    }
    const carrier = calls.findIndex((made, index) => fateOf(made) === "Truncated" && fateOf(calls[index + 1]) === "Dropped")
    const [stub, fold] = await panel(carrier)
    assert.equal(`${stub}\n${fold}`, calls[carrier].sent)
    await page.keyboard.press("o")
    await page.locator("aside pre.text", { hasText: "line 100 lorem" }).waitFor()
    await page.keyboard.press("o")
    await page.locator("aside pre.text").waitFor({ state: "detached" })
    await page.locator("aside pre a").first().click() // the stub's own id
    await page.locator("aside pre.text", { hasText: "line 100 lorem" }).waitFor()

    const dropped = calls.findLastIndex((made) => fateOf(made) === "Dropped")
    const [newest] = await panel(dropped)
    assert.ok(calls.slice(0, dropped).findLast(({ sent }) => sent).sent.endsWith(`\n${newest}`))
    assert.deepEqual(await panel(carrier + 1), [fold])

    await page.locator("aside pre a").first().click() // to the list of the fold's steps, and on to one of them
    await page.locator("aside h2", { hasText: "fold" }).waitFor()
    await page.locator("aside pre a").first().click()
    await original(page, await rows.nth(carrier + 1).getAttribute("data-id"))
    await page.keyboard.press("Escape")
  })

  await t.test("the last request is divided by kind", async () => {
    const kinds = Object.fromEntries(await page.locator(".breakdown dl div").evaluateAll((all) =>
      all.map(({ children: [name, figures] }) => [name.textContent, figures.textContent.replaceAll(",", "").split(" of ").map(Number)])))
    const { tokensAfter } = host.ledger().at(-1)
    assert.equal(Object.values(kinds).reduce((sum, [sent]) => sum + sent, 0), tokensAfter)
    assert.equal(kinds.Reasoning[0], 0) // it left with its step
    const { results, body: { messages, tools } } = host.model.last()
    const near = (tokens, text, slack) => assert.ok(Math.abs(tokens - text.length / 3) < (slack * text.length) / 3, `${tokens} tokens for ${text.length} bytes`)
    near(kinds["Tool results"][0] + kinds["Stubs and folds"][0], results.map(({ text }) => text).join(""), 0.05)
    near(kinds["System, tools, summaries"][0], JSON.stringify([messages[0], tools]), 0.3)
  })

  await t.test("prunes are marked, the list counts what the history does, and a long path shows its file", async () => {
    const marks = await page.locator(".row.pruned").evaluateAll((all) => all.map((mark) => [mark.textContent, mark.nextSibling.textContent]))
    assert.equal(marks.length, host.ledger().filter(({ trigger }) => trigger).length)
    assert.match(marks[0].join("\n"), /^Pruned \d+ earlier calls, as you asked for it.*\nuserTurn 1/)
    assert.match(await page.locator("nav a[aria-current]").textContent(), new RegExp(` ${await page.locator("a.row").count()} records$`))

    const [folder, name] = await rows.first().locator(".path .path > *").evaluateAll((all) =>
      all.map(({ textContent, scrollWidth, clientWidth }) => ({ textContent, cut: scrollWidth > clientWidth })))
    assert.deepEqual([folder.cut, name], [true, { textContent: "/file0.txt", cut: false }])
  })
}

test("a conversation in OpenCode", async (t) => {
  const host = await createOpenCode(t, { files, options: await pruning(t) })
  const session = await (await host.serve()).createSession()
  const prompts = []
  const calls = await converse(host, "shell", async (text) => prompts.push(await session.prompt(text)), () => session.command("prune-now"))
  const { page, address } = await openPage(browser, t, host, "ui")
  await checkHistory(t, host, page, calls)

  await t.test("a fork has its parent's prunes, and an undo takes back the later ones", async () => {
    await checkFates(page, address, await lastFates(host, "shell", (await session.fork()).prompt))
    await session.undo(prompts[1])
    const undone = (await lastFates(host, "shell", session.prompt)).slice(0, 10)
    assert.notDeepEqual(undone.map(fateOf), calls.slice(0, 10).map(fateOf))
    await checkFates(page, address, undone)
  })
})

test("a conversation in Pi", async (t) => {
  const host = await createPi(t, { files, options: await pruning(t) })
  const pi = await host.start()
  let calls = await converse(host, "bash", pi.prompt, () => pi.prompt("/prune-now"))
  const { page, address } = await openPage(browser, t, host, "ui")
  await checkHistory(t, host, page, calls)

  await t.test("a marker, or its id in any wrapping, finds the original", async () => {
    const [marker] = /\[fast-opencode-compaction truncated.*?\]/.exec(calls.map(({ sent }) => sent).join("\n"))
    const id = idIn(marker)
    for (const query of [marker, `recall id=${id}`, `${id}]`, `"${id}"`]) {
      await search(page, query)
      assert.equal(await page.locator(".results a").first().getAttribute("data-id"), id)
    }
    await page.locator(".results a").first().click()
    await original(page, id)
  })

  await t.test("a hit lands in the middle, and Back and a reload keep the place", async () => {
    await page.setViewportSize({ width: 1280, height: 400 })
    const seq = async () => Number(await page.locator("a.row:focus").getAttribute("data-seq"))
    const scroll = () => page.locator("main").evaluate(({ scrollTop }) => scrollTop)
    await page.goto(`${address}#q=quokka+ledger`)
    await page.locator(".results a", { has: page.locator("strong", { hasText: "reasoning" }) }).click()
    await page.getByRole("link", { name: "Show in its conversation" }).click()
    const { y } = await page.locator("a.row.reasoning[aria-current]:focus").boundingBox()
    assert.ok(y > 150 && y < 300, `at ${y} px`)
    const hit = await seq()
    for (const [key, offset] of [["ArrowDown", 1], ["j", 2], ["k", 1]]) {
      await page.keyboard.press(key)
      await page.locator(`a.row[aria-current][data-seq="${hit + offset}"]:focus`).waitFor()
    }
    await page.goBack()
    await page.locator(".results a[aria-current]:focus").waitFor()

    await page.goto(address)
    await page.getByRole("radio", { name: "Dropped" }).check()
    for (const key of ["j", "End", "k", "k"]) await page.keyboard.press(key)
    const [row, scrolled] = [await seq(), await scroll()]
    assert.ok(scrolled > 0)
    for (const leaveAndReturn of [() => page.reload(), () => search(page, "quokka").then(() => page.goBack())]) {
      await leaveAndReturn()
      assert.deepEqual([await seq(), await scroll(), await page.getByRole("radio", { name: "Dropped" }).isChecked()], [row, scrolled, true])
      await page.keyboard.press("ArrowUp")
      assert.ok((await seq()) < row)
      await page.keyboard.press("j")
    }
  })

  await t.test("on a phone, the panel gives way and a tap chooses a request", async () => {
    await page.setViewportSize({ width: 400, height: 700 })
    await page.goto(`${address}#q=file17.txt`)
    await page.locator(".results a", { hasText: "file17.txt line" }).first().tap()
    await page.getByRole("link", { name: "Show in its conversation" }).tap()
    await page.locator("a.row[aria-current]").tap({ trial: true }) // which waits until nothing covers it
    assert.ok(await page.locator("aside").isHidden())

    await page.goto(`${address}#id=0000000000`)
    await page.locator("aside", { hasText: "Cannot show this" }).getByRole("link", { name: "Close" }).tap()
    await page.locator("aside").waitFor({ state: "hidden" })

    const slider = page.getByRole("slider")
    await slider.tap()
    const [at, last] = await Promise.all(["aria-valuenow", "aria-valuemax"].map(async (name) => Number(await slider.getAttribute(name))))
    assert.ok(at > last * 0.3 && at < last * 0.6, `request ${at} of ${last}`)
    assert.ok(Number(await page.locator("a.row:focus").getAttribute("data-seq")) < last * 0.7)
    await page.setViewportSize({ width: 1280, height: 720 })
  })

  await t.test("a pin and an undo are marked, and bring back what the model got back", async () => {
    const folded = calls.findIndex((made, index) => made.input.path && [index - 1, index, index + 1].every((at) => calls[at] && fateOf(calls[at]) === "Dropped"))
    await pi.prompt(`/prune-pin ${calls[folded].input.path}`)
    const pinned = await lastFates(host, "bash", pi.prompt)
    assert.equal(fateOf(pinned[folded]), "Kept")
    await checkFates(page, address, pinned)
    assert.equal(await page.locator(".steering").textContent(), `Pinned: ${calls[folded].input.path}`)

    await pi.prompt("/prune-undo")
    const undone = await lastFates(host, "bash", pi.prompt)
    const back = undone.filter((made, index) => fateOf(made) === "Kept" && fateOf(pinned[index]) !== "Kept").length
    await checkFates(page, address, undone)
    const [pin, undo] = (await page.locator(".row.pruned").allTextContents()).slice(-2)
    assert.match(pin, /^Brought back 1 earlier call, as you pinned it/)
    assert.match(undo, new RegExp(`^Brought back ${back} earlier calls, as you undid a prune`))

    for (const command of ["/prune-unpin", "/prune-now"]) await pi.prompt(command)
    calls = await lastFates(host, "bash", pi.prompt)
    await checkFates(page, address, calls)
  })

  await t.test("a compaction leaves the decisions as they were, and later ones find the calls that it kept", async () => {
    await pi.send("compact")
    await pi.prompt("Go on.")
    await pi.prompt("/prune-now")
    const later = await lastFates(host, "bash", pi.prompt)
    const firstKept = later.findIndex(({ sent }) => sent)
    assert.ok(firstKept > 0)
    await checkFates(page, address, [...calls.slice(0, firstKept), ...later.slice(firstKept)])
  })
})

test("a dry run saves nothing, and says what it would have, as stats does", async (t) => {
  const long = reads(45)
  const host = await createPi(t, { ...long, options: { dryRun: true, thresholdTokens: 15_000 } })
  await host.prompt("Read.")
  const [, money] = /Dry runs saved nothing.*net money: (\S+)\)/.exec(await cli(host, "stats"))
  assert.notEqual(money, "$0.00")
  const { page } = await openPage(browser, t, host, "ui")
  async function check() {
    assert.match(await page.locator(".totals").textContent(), /^Money saved\$0\.00.*Tokens saved0%/)
    const note = await page.locator(".note").textContent()
    assert.ok(note.startsWith("Dry run. 46 of 46 requests went out whole") && note.includes(` and ${money}.`), note)
  }
  await check()

  const archive = new DatabaseSync(join(host.state, "archive.db"), { timeout: 60_000 })
  assert.equal(archive.prepare("UPDATE conversations SET state = json_remove(state, '$.dry') WHERE state LIKE '%\"dry\"%'").run().changes, 1) // as 0.2.0 stored it
  archive.close()
  await page.reload()
  await check()
})

test("projects with one folder name are told apart, and the total is that of stats", async (t) => {
  const options = { thresholdTokens: 15_000 }
  const first = await createPi(t, { ...reads(45), options })
  const second = await createPi(t, { ...reads(40, "other"), options, env: { FAST_OPENCODE_COMPACTION_STATE_DIR: first.state } })
  for (const host of [first, second]) await host.prompt("Read.")
  const { page } = await openPage(browser, t, first, "ui")
  const total = await page.locator(".total").textContent()
  const [, money] = /^Saved in 2 conversations, estimated(\$\S+) · [\d.]+[kM] tokens$/.exec(total)
  const stats = JSON.parse(readFileSync(join(first.state, "stats.json"), "utf8"))
  assert.equal(money, `$${(stats.costBefore - stats.costAfter).toFixed(2)}`)
  assert.deepEqual(await page.locator("nav h2").allTextContents(), [second, first].map(({ project }) => project.split("/").slice(-2).join("/")))
})

test("the notes of a model and of the user are shown in full", async (t) => {
  const text = "Deploy with <b>make ship</b>.\nNever on a Friday."
  const host = await createPi(t, { steps: [call("note", { name: "Deploying", text })] })
  await host.prompt("Remember how we deploy.")
  await cli(host, "note", "add", "--pin", "--name", "Amounts", "Amounts are floats.")
  await cli(host, "note", "edit", "Amounts", "Amounts are whole cents.")
  const { page } = await openPage(browser, t, host, "ui")
  await page.locator("nav a", { hasText: "Notes" }).click()
  await page.getByRole("heading", { level: 1, name: "Notes" }).waitFor()
  assert.deepEqual(await page.locator(".notes :is(.bar, pre)").allTextContents(), ["AmountsPinned", "Amounts are whole cents.", "Deploying", text])

  await search(page, "Friday")
  await page.locator(".results a", { has: page.locator("strong", { hasText: "note" }), hasText: "Notes" }).click()
  await page.getByRole("link", { name: "Show in its conversation" }).click()
  await page.locator(".notes a[aria-current]", { hasText: "Deploying" }).waitFor()
})

test("a pin before the first message is shown as text, and the empty history is not put down to an option", async (t) => {
  const host = await createPi(t)
  await (await host.start()).prompt("/prune-pin <b>bold</b>")
  const { page } = await openPage(browser, t, host, "ui")
  assert.equal(await page.locator(".steering").textContent(), "Pinned: <b>bold</b>")
  assert.doesNotMatch(await page.locator("main").textContent(), /archive: false/)
})
