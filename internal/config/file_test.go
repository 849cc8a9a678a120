package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const usersFile = `{"provider": "openrouter", "apiKey": "mine", "headers": {"X-Team": "a"}, "archive": false, "preserveRecent": 9}`

func fileOf(t *testing.T, content, distrust string) File {
	path := filepath.Join(t.TempDir(), "options.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return File{Path: path, Distrust: distrust}
}

func load(files ...File) (Options, []string) {
	return worded(Load(files, func(string) string { return "" }))
}

func worded(options Options, problems []Problem) (_ Options, messages []string) {
	for _, problem := range problems {
		messages = append(messages, problem.String())
	}
	return options, messages
}

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	want, messages := load(fileOf(t, `{"provider":"local","protectTools":["http://x"]}`, ""))
	require.Empty(t, messages)
	require.Contains(t, want.ProtectTools, "http://x")

	saved := fileOf(t, "\uFEFF{\r\n// why\r\n\"provider\": \"local\" ,\r\n\"protectTools\": [\"http://x\",], /* b */\r\n} // end", "trusted")
	got, messages := load(saved, fileOf(t, "", ""), fileOf(t, "// nothing", ""), File{Path: saved.Path + ".missing"})
	assert.Empty(t, messages)
	assert.Equal(t, want, got)
}

func TestLoadAsksNoEndpointWhileAFileIsBroken(t *testing.T) {
	for cause, file := range map[string]File{
		"line 3":                    fileOf(t, "{\r\n\"a\": 1,\r\n\"apiKey\": hush\r\n}", ""),
		"line 1: not a JSON object": fileOf(t, `["hush"]`, ""),
		"line 1: JSON nested":       fileOf(t, strings.Repeat("[", maxFileBytes), ""),
		"not a file of":             fileOf(t, strings.Repeat(" ", maxFileBytes+1), ""),
		"not a file":                {Path: t.TempDir()},
	} {
		options, messages := load(fileOf(t, usersFile, ""), file)
		require.Len(t, messages, 1)
		assert.Contains(t, messages[0], file.Path+": "+cause)
		assert.NotContains(t, messages[0], "hush")
		assert.Equal(t, Local, options.Provider)
		assert.Equal(t, 9, options.PreserveRecent)
	}
}

func TestLoadTakesOnlyTuningFromAnUntrustedFile(t *testing.T) {
	user := fileOf(t, usersFile, "")
	want, _ := load(user)
	want.ThresholdTokens = 5
	got, messages := load(user, fileOf(t, `{"thresholdTokens": 5, "provider": "custom", "baseUrl": "http://127.0.0.1:1/", "model": "m", "headers": null,
		"apiKeyCommand": ["false"], "apiKeyEnv": "HOME", "archive": true, "archiveMaxMb": 1, "summaryModel": "a/b", "dailyRequestCap": 9999}`, "it is trusted"))
	assert.Equal(t, want, got)
	require.Len(t, messages, 1)
	assert.Regexp(t, `ignoring "apiKeyCommand", .*"baseUrl".* until it is trusted$`, messages[0])

	got, messages = load(user, fileOf(t, `{"provider": "local"}`, "it is trusted"))
	assert.Empty(t, messages)
	assert.Equal(t, Local, got.Provider)

	got, _ = load(fileOf(t, `{"enabled": false, "dryRun": true}`, ""), fileOf(t, `{"enabled": true, "dryRun": false}`, "it is trusted"))
	assert.True(t, !got.Enabled && got.DryRun)
}

func TestLoadKeepsAKeyWithItsEndpoint(t *testing.T) {
	user := fileOf(t, usersFile, "")
	same, _ := load(user, fileOf(t, `{"provider": "openrouter", "preserveRecent": 2}`, ""))
	assert.Equal(t, "mine", same.APIKey)
	assert.Equal(t, 2, same.PreserveRecent)

	moved, messages := load(user, fileOf(t, `{"provider": "custom", "baseUrl": "http://127.0.0.1:1/", "model": "m"}`, ""))
	assert.Empty(t, messages)
	assert.Equal(t, "http://127.0.0.1:1/", moved.BaseURL)
	assert.Empty(t, moved.APIKey)
	assert.Empty(t, moved.Headers)
	assert.False(t, moved.Archive)
}
