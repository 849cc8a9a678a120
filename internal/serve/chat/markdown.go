package chat

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	mdhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Past these a reply is shown as plain text, since some Markdown takes quadratic time or space: a table's short rows are
// filled up, and each use of a link's definition repeats it.
const (
	maxMarkdownBytes = 64 << 10
	maxCells         = 100_000
	maxHTMLBytes     = 1 << 20
)

// Without the parsers for HTML, that is text like any other.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...))),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough, extension.Linkify),
	goldmark.WithRendererOptions(mdhtml.WithHardWraps()))

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

// element is one that the page builds. It gets a tree, since it never treats a string as markup.
type element struct {
	Tag        string            `json:"tag"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Children   []any             `json:"children,omitempty"` // strings and elements
}

// render gives Markdown as strings and elements that load nothing and run nothing.
func render(text string) []any {
	var page boundedBuffer
	columns := 0
	for line := range strings.Lines(text) {
		columns = max(columns, strings.Count(line, "|"))
	}
	if len(text) <= maxMarkdownBytes && columns*strings.Count(text, "\n") <= maxCells && markdown.Convert([]byte(text), &page) == nil {
		// It refuses what is nested too deeply.
		if nodes, err := html.ParseFragment(&page.held, &html.Node{Type: html.ElementNode, Data: "div", DataAtom: atom.Div}); err == nil && len(nodes) > 0 {
			return convert(nodes)
		}
	}
	return []any{element{Tag: "p", Attributes: map[string]string{"class": "plain"}, Children: []any{text}}}
}

type boundedBuffer struct{ held bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.held.Len()+len(data) > maxHTMLBytes {
		return 0, bytes.ErrTooLarge
	}
	return b.held.Write(data)
}

func convert(nodes []*html.Node) (converted []any) {
	for _, node := range nodes {
		if node.Type == html.TextNode {
			converted = append(converted, node.Data)
			continue
		}
		given := map[string]string{}
		for _, attribute := range node.Attr {
			given[attribute.Key] = attribute.Val
		}
		e := element{Tag: node.Data, Children: convert(slices.Collect(node.ChildNodes()))}
		switch node.DataAtom {
		case atom.A:
			e = link(given["href"], e.Children)
		case atom.Img: // to load one would tell its server whatever the model put into the address
			e = link(given["src"], []any{"Image: " + cmp.Or(given["alt"], given["src"])})
		case atom.Ol:
			e.Attributes = map[string]string{"start": cmp.Or(given["start"], "1")}
		case atom.Th, atom.Td:
			e.Attributes = map[string]string{"class": given["align"]}
		}
		converted = append(converted, e)
	}
	return converted
}

func link(address string, label []any) element {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "mailto" && (parsed.Host == "" || !slices.Contains([]string{"http", "https"}, strings.ToLower(parsed.Scheme))) {
		return element{Tag: "span", Children: label}
	}
	return element{"a", map[string]string{"href": address, "title": address, "target": "_blank", "rel": "noreferrer"}, label}
}
