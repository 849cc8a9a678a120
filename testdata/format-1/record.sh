#!/bin/sh
# Wrote the files beside it, given the binary of commit 6c0deec: record.sh BINARY. They stand for what users have stored, so
# they are never written again. history.txt is the repository shop, for git fast-import.
set -eu
here=$(cd "$(dirname "$0")" && pwd) old=$1 work=/tmp/format-1
mkdir "$work"
trap 'rm -rf "$work"' EXIT
export HOME="$work/home" FAST_OPENCODE_COMPACTION_STATE_DIR="$work/state"
cd "$work"
"$old" demo --json >demo.json
opening() { node -e 'const r = require("/tmp/format-1/demo.json"); console.log(JSON.stringify({ messages: r.messages.slice(0, r.messages.flatMap((m, i) => m.role == "user" ? [i + 1] : [])[process.argv[1]]) }))' "$1"; }
note() {
	{
		echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"record","version":"1"}}}'
		echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
		echo '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"save_note","arguments":{"text":"'"$1"'"}}}'
		sleep 1
	} | "$old" mcp >/dev/null
}

git init -q -b main shop && cd shop && git fast-import --quiet <"$here/history.txt"
"$old" import git
note 'Refunds go through the zebrafish ledger.'
opening 2 | "$old" prune --session ses_pruned --window 16000 --set thresholdTokens=2000 >/dev/null
opening 1 | "$old" prune --session ses_viewed --set memory=always >/dev/null
opening 0 | "$old" prune --session ses_forgotten >/dev/null
"$old" forget ses_forgotten

mkdir ../blog && cd ../blog
note 'Posts are proofread by the heron script.'

git init -q -b main ../wiki && cd ../wiki && git fast-import --quiet <"$here/history.txt"
"$old" import git
"$old" forget --project . --yes

"$old" import --source "$here/../import/pi.jsonl" --full-transcript
"$old" archive inspect
"$old" archive export - | gzip -9n >"$here/export.jsonl.gz"
test ! -s "$work/state/archive.db-wal"
gzip -9n <"$work/state/archive.db" >"$here/archive.db.gz"
