package sample

import (
	"fmt"
	"strings"
)

var (
	nouns      = strings.Fields("order invoice refund coupon shipment basket payment customer voucher parcel supplier review wishlist receipt payout quote")
	layers     = strings.Fields("service store handler events export rules cache audit search report worker limits")
	verbs      = strings.Fields("Load Save Approve Cancel Merge Split Archive Publish Reconcile Schedule Validate Notify Price Reserve Release Sync")
	qualifiers = strings.Fields("Lines Totals Address Taxes History Status Notes Owner Region Currency Labels Batch Window Fees Rates Items")

	changes = []struct{ request, guard, done string }{
		{"An expired %s must be rejected. Add the check and run the tests.", "\tif %s.ExpiresAt.Before(s.clock.Now()) { return ErrExpired }", "rejects what has expired"},
		{"A locked %s can still be changed. Please fix that.", "\tif %s.LockedBy != \"\" { return ErrLocked }", "refuses to change what is locked"},
		{"We got a %s with a negative total in production. Make that impossible.", "\tif %s.TotalCents < 0 { return ErrNegativeTotal }", "refuses a negative total"},
		{"A retried request handles the same %s twice. Make it idempotent.", "\tif s.seen.Has(%s.RequestKey) { return nil }", "ignores a request that it has seen"},
	}
)

// file is a source file of the shop.
type file struct {
	path      string
	lines     []string
	functions []function
}

type function struct {
	name string
	line int
}

// file gives one of a package's files, which it writes at first use.
func (a *author) file(noun string) *file {
	path := fmt.Sprintf("internal/%s/%s_%s.go", noun, a.pick(layers), strings.ToLower(a.pick(qualifiers)))
	if a.files[path] != nil {
		return a.files[path]
	}
	f, kind := &file{path: path}, strings.ToUpper(noun[:1])+noun[1:]
	a.files[path] = f
	f.write("package %s\n\nimport (\n\t\"context\"\n\t\"fmt\"\n)", noun)
	for range 5 + a.random.IntN(12) {
		verb, part := a.pick(verbs), a.pick(qualifiers)
		name, value := verb+kind+part, strings.ToLower(part)
		f.write("\n// %s is called when the %s of the %s must be brought up to date.", name, value, noun)
		f.functions = append(f.functions, function{name, len(f.lines)})
		f.write("func (s *Service) %s(ctx context.Context, %s *%s) error {", name, noun, kind)
		f.write("\t%s, err := s.store.%s%s(ctx, %s.ID)", value, a.pick(verbs), part, noun)
		f.write("\tif err != nil {\n\t\treturn fmt.Errorf(\"%s %s: %%w\", err)\n\t}", strings.ToLower(verb), value)
		for range 1 + a.random.IntN(3) {
			f.write("\tif len(%s) > max%sPer%s {", value, a.pick(qualifiers), kind)
			f.write("\t\ts.metrics.Count(\"%s.%s.over_limit\", %d)\n\t}", noun, strings.ToLower(a.pick(qualifiers)), 1+a.random.IntN(9))
		}
		f.write("\treturn s.events.Emit(ctx, %s%sChanged{ID: %s.ID})\n}", kind, part, noun)
	}
	return f
}

func (f *file) write(format string, args ...any) {
	f.lines = append(f.lines, strings.Split(fmt.Sprintf(format, args...), "\n")...)
}

func (f *file) numbered() string {
	var text strings.Builder
	for i, line := range strings.Split(strings.Join(f.lines, "\n"), "\n") { // an edited line may be several
		fmt.Fprintf(&text, "%d: %s\n", i+1, line)
	}
	return text.String()
}

func grep(files []*file) string {
	var text strings.Builder
	for _, f := range files {
		for _, function := range f.functions {
			fmt.Fprintf(&text, "%s:%d: %s\n", f.path, function.line+1, f.lines[function.line])
		}
	}
	return text.String()
}

func (a *author) log(noun string) string {
	var text strings.Builder
	for range 40 {
		fmt.Fprintf(&text, "%07x %s the %s of each %s\n", a.random.IntN(1<<28), a.pick(verbs), strings.ToLower(a.pick(qualifiers)), noun)
	}
	return text.String()
}

// tests gives a test run in which the named function, if any, fails.
func (a *author) tests(files []*file, failing string) string {
	var text strings.Builder
	for _, f := range files {
		for _, function := range f.functions {
			verdict := "--- PASS"
			if function.name == failing {
				verdict = "    a draft was refused, and should have been accepted\n--- FAIL"
			}
			fmt.Fprintf(&text, "=== RUN   Test%s\n%s: Test%[1]s (0.0%[3]ds)\n", function.name, verdict, a.random.IntN(10))
		}
	}
	if failing != "" {
		return text.String() + "FAIL\nexit code: 1"
	}
	return text.String() + "PASS"
}
