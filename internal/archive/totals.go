package archive

// Totals are the sums of one conversation.
type Totals struct {
	Length                    int // records in its history
	Requests                  int
	TokensBefore, TokensAfter int // of those
}

// Totals gives them by session, for one session or, with "", for all.
func (a *Archive) Totals(session string) (map[string]Totals, error) {
	found := map[string]Totals{}
	var of string
	var t Totals
	return found, scan(a.reader, `SELECT session, (SELECT count(seq) FROM records WHERE records.conversation = conversations.id),
			count(tokens_before), coalesce(sum(tokens_before), 0), coalesce(sum(tokens_after), 0)
		FROM conversations LEFT JOIN requests ON id = requests.conversation WHERE ? IN ('', session) GROUP BY id`,
		[]any{session}, []any{&of, &t.Length, &t.Requests, &t.TokensBefore, &t.TokensAfter}, func() bool { found[of] = t; return true })
}
