package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/embedding/embeddingtest"
	"fast-opencode-compaction/internal/memory"
)

// The scripts start in the project shop, beside the project blog.
func TestArchiveScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: filepath.Join("testdata", "search"), Setup: func(env *testscript.Env) error {
		t := env.T().(testing.TB)
		state, shop := filepath.Join(env.WorkDir, "state"), filepath.Join(env.WorkDir, "shop")
		env.Cd = shop
		env.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", state)
		env.Setenv("TZ", "UTC")
		env.Setenv("MODEL", embeddingtest.Dir(t))

		decision := conversation.Record{Kind: conversation.UserRecord, Text: "Move the invoices to Postgres.", Time: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).UnixMilli()}
		call := archivetest.Call("shell", `{"command":"migrate --force"}`, "invoices \x1b[2J\u009b31m\x00 数据库\r\nno newline")
		call.Time = time.Now().UnixMilli()
		a := archivetest.Open(t, state)
		archivetest.Add(t, a, archive.Conversation{Session: "ses_shop", Project: shop, Title: "Billing \x1b]0;x\a"}, decision, call)
		archivetest.Add(t, a, archive.Conversation{Session: "ses_kept", Project: shop, Parent: "ses_shop", Kept: true}, archivetest.Said("hello")...)
		archivetest.Add(t, a, archive.Conversation{Session: "ses_blog", Project: filepath.Join(env.WorkDir, "blog")}, archivetest.Said("A post on invoices")...)

		require.NoError(t, memory.Grow(t.Context(), a, "ses_shop"))
		tree, err := a.Tree("ses_shop")
		require.NoError(t, err)
		roots, err := tree.Roots(10)
		require.NoError(t, err)
		env.Setenv("SUMMARY", roots[0].Ref.String())
		env.Setenv("DECISION", decision.Hash().String())
		env.Setenv("CALL", call.Hash().String())
		require.NoError(t, os.WriteFile(filepath.Join(env.WorkDir, "result"), []byte(call.Text), 0o600))
		return os.MkdirAll(filepath.Join(shop, ".git"), 0o700)
	}})
}
