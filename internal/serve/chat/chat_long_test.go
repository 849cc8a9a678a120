//go:build long

package chat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheBudgetHoldsFor100000Messages(t *testing.T) { checkBudget(t, 100_000) }

func FuzzRender(f *testing.F) {
	for _, seed := range []string{"<a href=x>", "![a](http://h)", "[a]: javascript:x\n\n[a]", "|a|\n|-|\n|<i>|", "```<b>\n</code>", "www.h.org\"onclick=x"} {
		f.Add(seed)
	}
	tags := strings.Fields("p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code hr br em strong del a span table thead tbody tr th td")
	var check func(t *testing.T, nodes []any)
	check = func(t *testing.T, nodes []any) {
		for _, node := range nodes {
			if e, ok := node.(element); ok {
				require.Contains(t, tags, e.Tag)
				if e.Tag == "a" {
					require.Regexp(t, `^(?i:https?://|mailto:)`, e.Attributes["href"])
				}
				check(t, e.Children)
			}
		}
	}
	f.Fuzz(func(t *testing.T, source string) { check(t, render(source)) })
}
