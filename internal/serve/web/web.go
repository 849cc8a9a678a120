// Package web serves pages to this machine alone, and has the read-only one that shows what was pruned.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"fast-opencode-compaction/internal/archive"
)

//go:embed static
var static embed.FS

// Trusted Types with no policy make it an error for a script to treat any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve serves a page on 127.0.0.1 until ctx ends. Port 0 takes a free one. It calls ready with the page's address.
func Serve(ctx context.Context, page http.Handler, port uint16, ready func(address string)) error {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	token := strings.ToLower(rand.Text())
	server := &http.Server{Handler: guard(token, page), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	ready("http://" + listener.Addr().String() + "/" + token + "/")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// guard keeps out other sites by the Host header, and other users of the machine by the token. The token is the first
// part of every path, and not a cookie, which the browser would send to every other port too.
func guard(token string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.StripPrefix("/"+token, next))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")

		host, _, _ := strings.Cut(r.Host, ":") // a tunnel may change the port
		given, _, inside := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case host != "127.0.0.1" && host != "localhost":
			http.Error(w, "This page is served as 127.0.0.1 only.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "Open the whole address that the command printed. It changes with every start.", http.StatusForbidden)
		case !inside:
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Files serves the page's style and scripts, which other pages build on.
func Files() http.Handler {
	files, _ := fs.Sub(static, "static") // the name is valid
	return http.FileServerFS(files)
}

// Page shows an archive.
func Page(open archive.Opener) http.Handler {
	mux, past := http.NewServeMux(), &histories{}
	mux.Handle("GET /", Files())
	mux.Handle("GET /api/conversations", api(open, conversations))
	mux.Handle("GET /api/conversation", api(open, past.timeline))
	mux.Handle("GET /api/record", api(open, past.original))
	mux.Handle("GET /api/search", api(open, find))
	return mux
}
