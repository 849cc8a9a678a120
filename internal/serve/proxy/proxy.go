// Package proxy stands between a client and its provider, and prunes the requests that pass. It holds no credential: whatever
// the client sends goes to the upstream, and nowhere else.
package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/textutil"
)

// Host is the archive's name for a client that is none of the known agents.
const Host = "proxy"

// Config says where requests go, and what is known of their sender.
type Config struct {
	Upstream  func(*http.Request) *url.URL // the request's path is added to it
	Roots     *x509.CertPool               // nil for the system's
	Token     string                       // that a call of our tools must bear
	Version   string
	Window    int  // in tokens; 0 goes by the model
	OwnRecall bool // the client gets recall from this proxy, so a tool that only has the name is another's
	Ephemeral bool // the client stores nothing, so neither do we
}

// Under gives an Upstream for a base URL. Clients differ on whether /v1 belongs to that or to the path, so it is not doubled.
func Under(base *url.URL) func(*http.Request) *url.URL {
	bare := *base
	bare.Path, bare.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/v1"), strings.TrimSuffix(strings.TrimSuffix(base.RawPath, "/"), "/v1")
	return func(r *http.Request) *url.URL {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			return &bare
		}
		return base
	}
}

// Proxy is an http.Handler.
type Proxy struct {
	Config
	keeper    *keeper.Keeper
	forward   *httputil.ReverseProxy
	transport *http.Transport
	tools     http.Handler
	histories histories
	calls     calls
	told      sync.Map
	used      atomic.Bool

	patience atomic.Int64 // with the keeper, in nanoseconds
	prepare  func(keeper.Exchange, keeper.Request, []message) (keeper.Exchange, keeper.Reply)
}

var noLog = log.New(io.Discard, "", 0) // the terminal is the agent's

// New gives a proxy that prunes with k.
func New(cfg Config, k *keeper.Keeper) *Proxy {
	p := &Proxy{Config: cfg, keeper: k, prepare: k.Prepare}
	p.transport = http.DefaultTransport.(*http.Transport).Clone()
	p.transport.DisableCompression, p.transport.MaxIdleConnsPerHost, p.transport.WriteBufferSize = true, 64, 64<<10
	p.transport.TLSClientConfig = &tls.Config{RootCAs: cfg.Roots}
	p.forward = &httputil.ReverseProxy{Rewrite: p.rewrite, Transport: roundTripper(p.roundTrip), FlushInterval: -1, ErrorLog: noLog,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			refuse(w, http.StatusBadGateway, fmt.Sprintf("no answer from %s: %v", p.Upstream(r).Host, err))
		},
	}
	p.tools = p.newTools()
	p.patience.Store(int64(5 * time.Second))
	return p
}

// Used reports whether any request for a model has come.
func (p *Proxy) Used() bool { return p.used.Load() }

// Listen opens a port on loopback, or any free one for 0.
func Listen(port uint16) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

// Serve answers until ctx ends, and then gives the responses under way a moment to finish.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	var handlers sync.RWMutex
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, ErrorLog: noLog, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers.RLock()
		defer handlers.RUnlock()
		p.ServeHTTP(w, r)
	})}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	handlers.Lock() // the keeper must outlive them
	defer handlers.Unlock()
	return nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host := (&url.URL{Host: r.Host}).Hostname()
	switch {
	case host != "localhost" && !net.ParseIP(host).IsLoopback(): // a page that has pointed its own name here
		refuse(w, http.StatusForbidden, "this proxy is served as 127.0.0.1 only")
	case r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil: // Node's fetch sends Sec-Fetch-Mode alone
		refuse(w, http.StatusForbidden, "this proxy takes no requests from browsers")
	case r.URL.Path == ToolsPath:
		p.tools.ServeHTTP(w, r)
	case r.Header.Get("Upgrade") != "" && r.Header.Get("Upgrade") != "h2c": // over which only new messages would come
		refuse(w, http.StatusUpgradeRequired, "this proxy takes no WebSocket; use HTTP")
	default:
		if api, hook := protocolOf(r); api != nil {
			p.used.Store(true)
			p.serveModel(w, r, api, hook)
		} else {
			p.forward.ServeHTTP(w, r)
		}
	}
}

// serveModel forwards a request that has a conversation in it.
func (p *Proxy) serveModel(w http.ResponseWriter, r *http.Request, api *protocol, hook string) {
	body, err := readBody(r)
	if errors.Is(err, errTooLarge) {
		refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "cannot read the request: "+err.Error())
		return
	}
	var t *turn
	switch {
	case !p.keeper.Options.Enabled:
	case body.plain == nil:
		p.tell(unreadable)
	default:
		t = p.safely(func() *turn { return p.plan(senderOf(r.Header, api, hook), body.plain.Bytes()) })
	}
	if t == nil {
		r = r.Clone(r.Context())
		setBody(r, []string{body.sent()})
	} else {
		body.release()
		r = r.WithContext(context.WithValue(r.Context(), turnKey{}, t))
	}
	p.forward.ServeHTTP(w, r)
}

type turnKey struct{}

// rewrite undoes what ReverseProxy does for a public server: the upstream gets the client's own query and headers.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	r.SetURL(p.Upstream(r.In))
	hopByHop := strings.Split(strings.ToLower(strings.ReplaceAll(strings.Join(r.In.Header["Connection"], ","), " ", "")), ",")
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; values != nil && !slices.Contains(hopByHop, strings.ToLower(name)) {
			r.Out.Header[name] = values
		}
	}
	r.Out.Header.Del("Upgrade")
	r.Out.Header.Del("Connection")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// maxMends allows for the keeper's attempt at a refused request, and then one without it.
const maxMends = 2

// roundTrip sends a pruned request, and again if the provider's refusal shows how to mend it. It follows no redirect.
func (p *Proxy) roundTrip(r *http.Request) (*http.Response, error) {
	t, _ := r.Context().Value(turnKey{}).(*turn)
	if t == nil {
		return p.transport.RoundTrip(r)
	}
	for mends := 0; ; mends++ {
		r = r.Clone(r.Context())
		r.Header.Del("Content-Encoding")
		r.Header.Set("Accept-Encoding", "identity") // or the usage could not be read
		setBody(r, t.outgoing.Pieces())
		response, err := p.transport.RoundTrip(r)
		if err == nil && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusBadRequest) {
			err = unpack(response)
		}
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusOK:
			response.Body = p.watch(t, response.Body)
		case response.StatusCode == http.StatusBadRequest && mends < maxMends:
			if t = p.safely(func() *turn { return p.mend(t, refusalIn(response)) }); t != nil {
				response.Body.Close()
				continue
			}
		}
		return response, nil
	}
}

// refuse answers in a shape that the clients of all three protocols show.
func refuse(w http.ResponseWriter, status int, cause string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(textutil.JSON(map[string]any{"type": "error", "error": map[string]string{"type": "proxy_error", "message": "fast-opencode-compaction: " + cause}}))
}

// tell gives the user a notice, once.
func (p *Proxy) tell(message string) {
	if _, told := p.told.LoadOrStore(message, true); !told {
		p.keeper.Notify(keeper.Notice{Message: message})
	}
}

// recovered must be deferred.
func (p *Proxy) recovered() {
	if cause := recover(); cause != nil {
		p.keeper.Panicked(cause)
	}
}

// safely gives nil after a panic.
func (p *Proxy) safely(plan func() *turn) *turn {
	defer p.recovered()
	return plan()
}

// patiently runs work that needs the keeper. It reports whether that ended well and in time, and gives a channel that closes
// when it has ended at all.
func (p *Proxy) patiently(work func()) (ok bool, ended <-chan struct{}) {
	done, finished := make(chan struct{}), false
	go func() {
		defer close(done)
		defer p.recovered()
		work()
		finished = true
	}()
	select {
	case <-done:
		return finished, done
	case <-time.After(time.Duration(p.patience.Load())):
		return false, done
	}
}
