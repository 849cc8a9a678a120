package importer

import "fmt"

// stamp is what an import last saw of a conversation.
type stamp struct {
	used   int64
	detail Detail
	source string // the item's own stamp, or "" if the item has to be read again
	tried  string // for a conversation that is adrift, the repositories with which its clues were compared
}

func (s stamp) String() string {
	if s.source == "" || s.tried == "" {
		return fmt.Sprint(s.used, " ", s.detail, " ", s.source)
	}
	return fmt.Sprint(s.used, " ", s.detail, " ", s.source, " ", s.tried)
}

func parseStamp(text string) (s stamp) {
	_, _ = fmt.Sscan(text, &s.used, &s.detail, &s.source, &s.tried) // what is missing stays zero
	return s
}
