package importer

import "fmt"

// stamp is what an import last saw of a conversation.
type stamp struct {
	used   int64
	detail Detail
	source string // the item's own stamp, or "" if the item has to be read again
}

func (s stamp) String() string { return fmt.Sprint(s.used, " ", s.detail, " ", s.source) }

func parseStamp(text string) (s stamp) {
	_, _ = fmt.Sscan(text, &s.used, &s.detail, &s.source) // what is missing stays zero
	return s
}
