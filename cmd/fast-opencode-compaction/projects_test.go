package main

import (
	"crypto/sha1"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/project/projecttest"
)

// member is someone with an archive of their own, among repositories that all can see.
type member struct {
	projecttest.World
	t     *testing.T
	state string
}

func newMember(t *testing.T, w projecttest.World) member { return member{w, t, t.TempDir()} }

func (m member) try(args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.At("."), append(os.Environ(), "FAST_OPENCODE_COMPACTION_STATE_DIR="+m.state, "HOME="+m.state, "XDG_CONFIG_HOME="+m.state)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (m member) do(args ...string) string {
	m.t.Helper()
	output, err := m.try(args...)
	require.NoError(m.t, err, output)
	return output
}

func (m member) refused(cause string, args ...string) {
	m.t.Helper()
	output, err := m.try(args...)
	require.Error(m.t, err, output)
	require.Contains(m.t, output, cause)
}

func (m member) note(dir, text string) {
	require.Contains(m.t, startMCP(m.t, m.state, m.At(dir)).call("save_note", "text", text), "Saved")
}

// finds gives the matching lines in a folder's project.
func (m member) finds(dir, query string) (lines []string) {
	for _, line := range gjson.Get(m.do("search", "--json", "--limit", "50", "--project", dir, query), "#.lines.0").Array() {
		lines = append(lines, line.Str)
	}
	return lines
}

func (m member) projects() []gjson.Result { return gjson.Parse(m.do("projects", "--json")).Array() }

// transcript writes one of Pi's sessions into the folder sessions. Its calls are pairs of a command and its output.
func (m member) transcript(id, dir string, at time.Time, calls ...string) {
	type object = map[string]any
	said := func(text string) []object { return []object{{"type": "text", "text": text}} }
	messages := []object{{"role": "user", "content": said("topic " + id)}}
	for i := 0; i < len(calls); i += 2 {
		tool, input := "bash", object{"command": calls[i]}
		if path, reads := strings.CutPrefix(calls[i], "read "); reads {
			tool, input = "read", object{"path": path}
		}
		messages = append(messages, object{"role": "assistant", "content": []object{{"type": "toolCall", "id": fmt.Sprint(i), "name": tool, "arguments": input}}},
			object{"role": "toolResult", "toolCallId": fmt.Sprint(i), "toolName": tool, "content": said(calls[i+1])})
	}
	var file strings.Builder
	lines := json.NewEncoder(&file)
	require.NoError(m.t, lines.Encode(object{"type": "session", "version": 3, "id": id, "timestamp": at, "cwd": m.At(dir)}))
	var parent any
	for i, message := range append(messages, object{"role": "user", "content": said("Thanks.")}) {
		message["timestamp"] = at.UnixMilli()
		require.NoError(m.t, lines.Encode(object{"type": "message", "id": fmt.Sprint("e", i), "parentId": parent, "timestamp": at, "message": message}))
		parent = fmt.Sprint("e", i)
	}
	require.NoError(m.t, os.MkdirAll(m.At("sessions"), 0o700))
	require.NoError(m.t, os.WriteFile(m.At("sessions/"+id+".jsonl"), []byte(file.String()), 0o600))
}

func TestMemoryFollowsARepositoryUnderARunningServer(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("repo shop")
	server := startMCP(t, m.state, m.At("shop"))
	server.call("save_note", "text", "zebrafish pricing")
	m.do("import", "git", "--project", "shop")
	m.Run("mv shop store; repo shop")

	assert.NotContains(t, server.call("search", "query", "zebrafish"), "pricing")
	server.call("save_note", "text", "zebrafish feeding")
	assert.Equal(t, []string{"zebrafish feeding"}, m.finds("shop", "zebrafish"))
	assert.Equal(t, []string{"zebrafish pricing"}, m.finds("store", "zebrafish"))
	assert.Contains(t, m.do("import", "git", "--project", "store"), "Imported 0 commits")
	assert.Equal(t, m.At("store"), gjson.Get(m.do("search", "--json", "--all", "pricing"), "0.project").Str, "a program gets a folder that exists")
	assert.Equal(t, m.At("shop"), gjson.Get(m.do("search", "--json", "--all", "feeding"), "0.project").Str)

	m.do("forget", "--yes", "--project", "store")
	m.Run("mv store market")
	assert.Contains(t, m.do("import", "git", "--project", "market"), "were forgotten")
	assert.Contains(t, m.do("import", "git", "--project", "shop"), "Imported 1 commit.")
}

func TestClonesShareTheirCommits(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("hosted a; clone a b; clone a c --depth 1; commit a; commit b")
	for _, clone := range []string{"a", "b", "c", "a"} {
		assert.NotContains(t, m.do("import", "git", "--project", clone), "No longer reachable")
	}
	assert.Len(t, m.finds("c", "Change"), 4)
}

func TestAPartDoesNotNameTheWholeProject(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("hosted shop; mkdir shop/old; ln -s shop/old link; git -C shop worktree add -q ../tree; git -C shop worktree add -q ../removed")
	m.note("shop", "precious")
	m.Run("git -C shop worktree remove ../removed")
	for _, part := range []string{"shop/old", "shop/.git", "link", "tree", "removed"} {
		m.refused("only a part", "forget", "--yes", "--project", part)
		m.refused("only a part", "archive", "export", "--project", part, "-")
		m.refused("only a part", "projects", "merge", "--yes", part, ".")
	}
	assert.Contains(t, m.do("forget", "--yes", "--project", "shop/misspelt"), "Nothing to forget")
	m.Run("clone shop second")
	m.refused("only a part", "forget", "--yes", "--project", "second")
	m.refused("only a part", "forget", "--yes", "--project", "shop")
	require.Len(t, m.finds("second", "precious"), 1)

	m.do("forget", "--yes", "--project", m.projects()[0].Get("id").Str)
	assert.Empty(t, m.projects())
}

func TestMergeProjects(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("repo work/api; cp -R work old; commit work/api; commit old/api")
	for _, dir := range []string{"work/api", "old/api"} {
		m.note(dir, "heron in both")
		m.note(dir, "heron in "+dir)
		m.do("import", "git", "--project", dir)
	}
	assert.JSONEq(t, `["old/api", "work/api"]`, gjson.Get(m.do("projects", "--json"), "#.name").Raw)
	m.refused("pass --yes", "projects", "merge", "old/api", "work/api")
	m.refused("neither a folder", "projects", "merge", "--yes", "old/api", "misspelt")
	m.refused("nothing of", "projects", "merge", "--yes", "misspelt", "work/api")

	m.do("projects", "merge", "--yes", "old/api", "work/api")
	m.Run("commit old/api")
	m.do("import", "git", "--project", "old/api")
	for _, dir := range []string{"work/api", "old/api"} {
		assert.ElementsMatch(t, []string{"heron in both", "heron in work/api", "heron in old/api"}, m.finds(dir, "heron"))
	}
	assert.Regexp(t, `\n\w{8} +0 +3 +4 +\S+/work/api *\n$`, m.do("projects"))
	m.refused("one project already", "projects", "merge", "--yes", m.projects()[0].Get("id").Str, "old/api")
	m.do("archive", "inspect")
}

func TestAnExportIsFoundInATeammatesClone(t *testing.T) {
	w := projecttest.New(t)
	author := newMember(t, w)
	w.Run("hosted shop; repo diary; origin shop https://me:hunter2@example.com/team/shop")
	author.note("shop", "heron of the shop")
	author.note("diary", "heron of the diary")
	author.do("import", "git", "--project", "shop")
	w.Run("commit shop; push shop")
	author.do("archive", "export", "--project", "shop", "shop.jsonl")
	assert.NotRegexp(t, "diary|hunter2", w.Run("cat shop.jsonl"))
	author.refused("cannot be empty", "archive", "export", "--project", "", "-")
	w.Run("rm -rf shop; repo shop; clone shop full; clone shop shallow --depth 1; repo claimant; origin claimant example.com:team/shop")

	assert.Contains(t, newMember(t, w).do("archive", "restore", "shop.jsonl"), "1 project has no known folder here")
	for _, clone := range []string{"full", "shallow"} {
		teammate := newMember(t, w)
		teammate.note("shop", "heron of another at that path")
		teammate.note(clone, "heron of my own")
		assert.NotContains(t, teammate.do("archive", "restore", "shop.jsonl"), "projects merge")
		assert.ElementsMatch(t, []string{"heron of the shop", "heron of my own"}, teammate.finds(clone, "heron"))
		assert.Equal(t, []string{"heron of another at that path"}, teammate.finds("shop", "heron"))
		assert.Empty(t, teammate.finds("claimant", "heron"))
		assert.Contains(t, teammate.do("archive", "restore", "--keep-existing", "shop.jsonl"), "Restored 0 conversations with 0 records")
		assert.Len(t, teammate.projects(), 2)
	}
}

func TestImportPlacesTranscriptsWhoseFolderIsGone(t *testing.T) {
	w, long := projecttest.New(t), time.Now().Add(-time.Hour)
	w.Run("hosted shop; clone shop sibling; origin sibling example.com:team/sibling; touch shop/a.go shop/b.go; git -C shop branch refunds; git -C shop worktree add -q ../unpruned")
	made, logged := w.Run("commit shop"), w.Run("git -C shop log --oneline")
	remotes, trees := w.Run("git -C shop remote -v"), w.Run("git -C shop worktree add -q ../listed; git -C shop worktree list; git -C shop worktree remove ../listed; rm -rf unpruned")
	write := newMember(t, w).transcript

	write("a-neighbour", "committed", long)
	write("a-subfolder", "committed/web", long)
	write("committed", "committed", long, "cd "+w.At("committed")+" && git commit -am x", made)
	write("removed", "shop/packages/old", long)
	write("unpruned", "unpruned/src", long)
	write("listed", "listed", long, "git worktree list", trees)
	write("logged", "logged", long, "git remote -v", remotes, "git log --oneline", logged)
	write("branch", "branch", long, "git push", "To git@example.com:team/shop.git\n * [new branch] x -> x", "git status", "On branch refunds")
	write("files", "files", long, "git remote -v", remotes, "read a.go", "", "read "+w.At("files/b.go"), "")
	write("first-tenant", "workspace", long, "git commit -am x", made)
	placed := []string{"first-tenant", "a-neighbour", "a-subfolder", "committed", "removed", "unpruned", "listed", "logged", "branch", "files"}

	write("second-tenant", "workspace", long, "git commit -am x", "[main 0123abc] Of another repository")
	write("either-tenant", "workspace", long)
	write("silent", "elsewhere/shop", long)
	write("remote", "remote", long, "git remote -v", remotes, "git status", "On branch main")
	write("log", "log", long, "git log --oneline", logged)
	write("visitor", "visitor", long, "cd ../shop; git commit -am x", made)
	write("quoted", "quoted", long, "cat notes.txt", made)
	write("collision", "collision", long, "git commit -am x", strings.Replace(made, "Change", "Other", 1))
	write("fork", "fork", long, "git commit -am x", made, "git remote -v", strings.ReplaceAll(remotes, "team", "me"))
	for i := range placed {
		placed[i] = "topic " + placed[i]
	}

	t.Run("of one project", func(t *testing.T) {
		m := newMember(t, w)
		assert.Contains(t, m.do("import", "--source", "sessions", "--project", "shop"), "Imported 10 conversations")
		assert.ElementsMatch(t, placed, m.finds("shop", "topic"))
		assert.Len(t, m.projects(), 1)
	})
	t.Run("of a project that keeps text out", func(t *testing.T) {
		m := newMember(t, w)
		m.note("shop", "a note")
		w.Run(`mkdir shop/.pi; echo '{"archive": false}' >shop/.pi/fast-opencode-compaction.json; echo {} >shop/.pi/settings.json`)
		defer w.Run("rm -r shop/.pi")
		assert.Contains(t, m.do("import", "--source", "sessions", "--include-temp-cwd"), "Imported 9 conversations")
		assert.Empty(t, m.finds("shop", "topic"))
	})
	t.Run("before the repository is known", func(t *testing.T) {
		m := newMember(t, w)
		m.do("import", "--source", "sessions", "--include-temp-cwd")
		m.note("sibling", "a note")
		m.note("shop", "a note")
		m.do("import", "--source", "sessions", "--include-temp-cwd")
		assert.ElementsMatch(t, placed, m.finds("shop", "topic"))
		assert.Empty(t, m.finds("sibling", "topic"))
		w.Run("repo committed")
		assert.Empty(t, m.finds("committed", "topic"), "a new repository at such a path")
	})
}

func TestImportGoesByOpenCodesProject(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("hosted shop; repo template; cp -R template copy; touch shop/config.txt shop/missing.txt")
	for _, dir := range []string{"shop", "template", "copy"} {
		m.note(dir, "a note")
	}
	root := func(dir string) string { return m.Run("git -C " + dir + " rev-list --max-parents=0 HEAD") }
	for id, want := range map[string]bool{
		root("shop"): true, fmt.Sprintf("%x", sha1.Sum([]byte("git-remote:example.com/team/shop"))): true, root("template"): false, "global": false,
	} {
		export, err := os.ReadFile(filepath.Join(importFixtures, "opencode-2.json"))
		require.NoError(t, err)
		session := gjson.GetBytes(export, "info.id").Str
		changed := strings.NewReplacer(`"global"`, `"`+id+`"`, session, "ses_"+id, "/home/user/project", m.At(id)).Replace(string(export))
		require.NoError(t, os.WriteFile(m.At("export.json"), []byte(changed), 0o600))
		m.do("import", "--source", "export.json", "--include-temp-cwd")
		assert.Equal(t, m.At(map[bool]string{true: "shop", false: id}[want]), gjson.Get(m.do("search", "--json", "--session", "ses_"+id, "port"), "0.project").Str)
	}
}

func TestImportGoesByCodexsRemoteAndCommit(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("hosted shop")
	m.note("shop", "a note")
	for id, remote := range map[string]string{"clone": "git@example.com:team/shop.git", "fork": "git@example.com:me/shop.git"} {
		rollout := fmt.Sprintf(`{"type":"session_meta","payload":{"id":%q,"cwd":%q,"git":{"repository_url":%q,"commit_hash":%q}}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"topic %[1]s"}]}}`,
			id, m.At("gone-"+id), remote, m.Run("git -C shop rev-parse HEAD"))
		require.NoError(t, os.WriteFile(m.At("rollout.jsonl"), []byte(rollout), 0o600))
		m.do("import", "--source", "rollout.jsonl", "--include-temp-cwd", "--include-trivial")
	}
	assert.Equal(t, []string{"topic clone"}, m.finds("shop", "topic"))
}

func TestImportGoesByClaudeCodesBranch(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("hosted shop; git -C shop branch refunds")
	m.note("shop", "a note")
	for _, branch := range []string{"refunds", "main"} {
		var file string
		for i, message := range []string{
			`"role":"user","content":"topic ` + branch + `"`,
			`"role":"assistant","content":[{"type":"tool_use","id":"c","name":"Bash","input":{"command":"git log --oneline -1"}}]`,
			`"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"` + m.Run("git -C shop log --oneline -1") + `"}]`,
		} {
			file += fmt.Sprintf(`{"type":%s,"uuid":"e%d","sessionId":%q,"cwd":%q,"gitBranch":%[3]q,"timestamp":"2026-03-01T12:00:00Z","message":{%[5]s}}`+"\n",
				gjson.Get("{"+message+"}", "role").Raw, i, branch, m.At(branch), message)
		}
		require.NoError(t, os.WriteFile(m.At("session.jsonl"), []byte(file), 0o600))
		m.do("import", "--source", "session.jsonl", "--include-temp-cwd", "--include-trivial")
	}
	assert.Equal(t, []string{"topic refunds"}, m.finds("shop", "topic"))
}

func TestProjectsAtOnePathHaveDifferentNames(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	for range 2 {
		m.Run("rm -rf shop; repo shop")
		m.note("shop", "a note")
	}
	list := m.projects()
	require.Len(t, list, 2)
	for i, p := range list {
		assert.Equal(t, "shop ("+p.Get("id").Str+")", p.Get("name").Str)
		assert.Equal(t, i == 1, p.Get("gone").Bool())
	}
}

func TestImportKeepsOldTranscriptsFromANewRepositoryAtTheirPath(t *testing.T) {
	m, long := newMember(t, projecttest.New(t)), time.Now().Add(-time.Hour)
	m.Run("repo seen; repo unseen")
	m.note("seen", "a note")
	m.transcript("old", "seen", long)
	m.transcript("committed", "unseen", long, "git commit -am x", m.Run("commit unseen"))
	m.Run("mv seen seen-old; mv unseen unseen-old; repo seen; repo unseen")
	m.note("unseen-old", "a note")
	m.note("seen", "a note")
	m.transcript("between", "seen", time.Now())
	m.Run("sleep 0.05; mv seen seen-between; repo seen")
	m.transcript("new", "seen", time.Now().Add(time.Second))
	m.do("import", "--source", "sessions", "--include-temp-cwd")
	for dir, want := range map[string][]string{"seen": {"topic new"}, "seen-old": {"topic old"}, "seen-between": {"topic between"}, "unseen": nil, "unseen-old": {"topic committed"}} {
		assert.Equal(t, want, m.finds(dir, "topic"), dir)
	}
}

// The fixtures were written by the release that had format 1, in folders that are not there now.
func TestFormat1OpensWhole(t *testing.T) {
	fixtures, err := filepath.Abs(filepath.Join("..", "..", "testdata", "format-1"))
	require.NoError(t, err)
	const was = "/tmp/format-1"
	// Each way gives a member with the fixture's content, as if its folders had been in dir.
	for way, open := range map[string]func(m member, dir string){
		"archive": func(m member, dir string) {
			m.Run("gzip -dc '" + fixtures + "/archive.db.gz' >'" + m.state + "/archive.db'")
			db, err := sql.Open("sqlite", filepath.Join(m.state, archive.FileName))
			require.NoError(t, err)
			defer db.Close()
			_, err = db.Exec(`UPDATE conversations SET session = replace(session, ?1, ?2), project = replace(project, ?1, ?2), directory = replace(directory, ?1, ?2);
				UPDATE forgotten SET session = replace(session, ?1, ?2)`, was, dir)
			require.NoError(t, err)
		},
		"export": func(m member, dir string) {
			export := fixtures + "/export.jsonl.gz"
			if dir != was {
				body := m.Run("gzip -dc '"+export+"' | sed -e '$d' -e 's|"+was+"|"+dir+"|g'") + "\n"
				export = m.At("export.jsonl")
				require.NoError(t, os.WriteFile(export, fmt.Appendf(nil, "%s{\"sha256\":\"%x\"}\n", body, sha256.Sum256([]byte(body))), 0o600))
			}
			m.do("archive", "restore", export)
		},
	} {
		history := func(dir string) string {
			return "git init -q -b main " + dir + "; git -C " + dir + " fast-import --quiet <'" + fixtures + "/history.txt'; "
		}
		t.Run(way+" loses nothing", func(t *testing.T) {
			m := newMember(t, projecttest.New(t))
			open(m, was)
			assert.Contains(t, m.do("archive", "inspect"), "(format 2)")
			now, tables := map[string][]map[string]any{}, map[string]bool{}
			for line := range strings.Lines(m.do("archive", "export", "-")) {
				row, _ := gjson.Get(line, "row").Value().(map[string]any)
				now[gjson.Get(line, "table").Str] = append(now[gjson.Get(line, "table").Str], row)
			}
			for line := range strings.Lines(m.Run("gzip -dc '" + fixtures + "/export.jsonl.gz'")) {
				if table := gjson.Get(line, "table").Str; table != "" {
					require.NotEmpty(t, now[table], line)
					assert.Subset(t, now[table][0], gjson.Get(line, "row").Value())
					now[table], tables[table] = now[table][1:], true
				}
			}
			assert.Len(t, tables, 7, "the fixture has rows in all but summary_usage")

			m.Run(history("renamed"))
			assert.Len(t, m.finds("renamed", "zebrafish"), 1, "known by its commits")
		})
		t.Run(way+" is recognised, and then followed", func(t *testing.T) {
			m := newMember(t, projecttest.New(t))
			m.Run(history("shop") + history("wiki") + "mkdir blog")
			open(m, m.At("."))
			assert.Len(t, m.finds("shop", "zebrafish"), 1)
			assert.Len(t, m.finds("blog", "heron"), 1)
			assert.Contains(t, m.do("import", "git", "--project", "wiki"), "were forgotten")
			m.Run("mv shop store; repo shop")
			assert.NotEmpty(t, m.finds("store", "coupon"))
			assert.Contains(t, m.do("import", "git", "--project", "store"), "Imported 0 commits")
			assert.Empty(t, m.finds("shop", "zebrafish"))
			m.note("store", "another zebrafish")
			assert.Len(t, m.finds("store", "zebrafish"), 2)
			old := gjson.Get(m.do("note", "list", "--json", "--project", "store"), `#(text!="another zebrafish").id`).Str
			m.do("note", "pin", "--project", "store", old)
			assert.Contains(t, m.do("note", "edit", "--project", "store", old, "a gannet"), "pinned")
			assert.Len(t, m.finds("store", "zebrafish"), 1)
		})
		for name, scripts := range map[string][2]string{"was there": {"repo blog", "mv blog old; repo blog"}, "was gone": {"", "sleep 1.1; repo blog"}} {
			t.Run(way+" with no commits is not served to a later repository, if it "+name, func(t *testing.T) {
				m := newMember(t, projecttest.New(t))
				m.Run(scripts[0])
				open(m, m.At("."))
				m.do("search", "anything")
				m.Run(scripts[1])
				assert.Empty(t, m.finds("blog", "heron"))
				assert.Equal(t, name == "was there", len(m.finds("old", "heron")) == 1)
			})
		}
		t.Run(way+" is not served to another at its path", func(t *testing.T) {
			m := newMember(t, projecttest.New(t))
			m.Run("repo shop")
			m.note("shop", "a note")
			if way == "archive" {
				m.state = t.TempDir()
			}
			open(m, m.At("."))
			assert.Empty(t, m.finds("shop", "zebrafish"))
		})
	}
}

func TestForgetLeavesNoPathOrRemoteAndYetKeepsCommitsOut(t *testing.T) {
	for _, scope := range []string{"--all", "--project=takeover"} {
		m := newMember(t, projecttest.New(t))
		m.Run("hosted zebrafish")
		m.note("zebrafish", "a note")
		m.do("import", "git", "--project", "zebrafish")
		m.Run("mv zebrafish takeover")
		m.do("forget", scope, "--yes")
		assert.Empty(t, m.Run("grep -rlE 'zebrafish|takeover' '"+m.state+"' || true"), scope)

		m.Run("mv takeover renamed; repo takeover")
		assert.Contains(t, m.do("import", "git", "--project", "takeover"), "Imported 1 commit")
		assert.Contains(t, m.do("import", "git", "--project", "renamed"), "were forgotten")
		assert.Contains(t, m.do("import", "git", "--project", "renamed", "--include-forgotten"), "Imported 2 commits")
	}
}

func TestACloneOfATemplateLeavesWithItsOwnNotes(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("hosted template; clone template copy")
	m.note("template", "zebrafish of the template")
	m.note("copy", "zebrafish of the shop")
	m.do("note", "add", "--project", "copy", "--pin", "a pinned zebrafish")
	m.Run("mv copy shop; origin shop example.com:me/shop")
	assert.ElementsMatch(t, []string{"zebrafish of the shop", "a pinned zebrafish"}, m.finds("shop", "zebrafish"))
	assert.Equal(t, []string{"zebrafish of the template"}, m.finds("template", "zebrafish"))
	assert.Equal(t, "[true]", gjson.Get(m.do("note", "list", "--json", "--project", "shop"), "#(pinned==true)#.pinned").Raw)
}
