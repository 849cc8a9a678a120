//go:build long

package search

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzLocate(f *testing.F) {
	f.Add("parseHTTPRequest(user_id) eeds ions", "userId agreed")
	f.Add("ｻｰﾊﾞｰの設定 e\u0301 ½ ﷺ", "サーバー é")
	f.Fuzz(func(t *testing.T, text, query string) {
		for _, p := range locate(text+" "+query, wordTerms(query)) {
			require.True(t, 0 <= p.start && p.start < p.end && p.end <= len(text+" "+query), p)
		}
	})
}
