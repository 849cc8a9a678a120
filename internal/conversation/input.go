package conversation

import (
	"strings"

	"github.com/tidwall/gjson"
)

// EachValue visits every string, number and boolean in a JSON document, decoded, with the key that holds it.
func EachValue(document string, visit func(key, value string)) {
	eachValue("", gjson.Parse(document), visit)
}

func eachValue(key string, value gjson.Result, visit func(key, value string)) {
	switch {
	case value.IsObject():
		value.ForEach(func(name, item gjson.Result) bool { eachValue(name.Str, item, visit); return true })
	case value.IsArray():
		value.ForEach(func(_, item gjson.Result) bool { eachValue(key, item, visit); return true })
	case value.Type != gjson.Null:
		visit(key, value.String())
	}
}

// Flatten gives a call's input as its values, one after another, so that code in it reads and matches unescaped.
// The archive indexes this text, so a change here needs a migration.
func Flatten(input string) string {
	var values []string
	EachValue(input, func(_, value string) { values = append(values, value) })
	return strings.Join(values, "\n")
}
