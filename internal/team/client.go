package team

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/textutil"
)

// Client speaks to one server with one key. An empty Space is the one in which the key was made.
type Client struct {
	Server, Space string
	key           string
}

// NewClient refuses an address at which the key could be overheard.
func NewClient(server, space, key string) (*Client, error) {
	server, err := cleanAddress(server)
	if key = strings.TrimSpace(key); err == nil && key == "" {
		err = errors.New("the key is empty")
	}
	if err != nil {
		return nil, err
	}
	return &Client{server, space, key}, nil
}

func cleanAddress(server string) (string, error) {
	address, err := url.Parse(strings.TrimRight(strings.TrimSpace(server), "/"))
	switch {
	case err != nil || address.Host == "" || address.User != nil || address.RawQuery != "" || address.Fragment != "":
		return "", errors.New("the team's server must be an address such as https://memory.example.com")
	case address.Scheme != "https" && (address.Scheme != "http" || !config.IsLoopback(address)):
		return "", fmt.Errorf("%s: a key goes only over HTTPS or to this machine", address)
	}
	address.Host = strings.ToLower(address.Host)
	return address.String(), nil
}

// In gives the same client for another space.
func (c Client) In(space string) *Client {
	c.Space = space
	return &c
}

// Refusal is an answer other than success.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// refusesContent reports whether the server objects to what a request holds, so that sending the same again is of no use.
func refusesContent(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, r.Status)
}

// A redirect is not followed, since the key and the records would go with it.
var httpClient = &http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// call waits and asks again while it is over the rate limit. Every other fault is the caller's to deal with.
func call[Reply any](ctx context.Context, c *Client, method, path string, body any) (reply Reply, err error) {
	const tries = 10
	for range tries {
		var refusal *Refusal
		if err = c.do(ctx, method, path, body, &reply); !errors.As(err, &refusal) || refusal.Status != http.StatusTooManyRequests {
			break
		}
		select {
		case <-ctx.Done():
			return reply, err
		case <-time.After(time.Second):
		}
	}
	return reply, err
}

func (c *Client) do(ctx context.Context, method, path string, body, reply any) error {
	var content []byte
	if body != nil {
		content = textutil.JSON(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.Server+"/v1/"+path+"?space="+url.QueryEscape(c.Space), bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", c.Server, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status says enough without it
		return &Refusal{response.StatusCode, fmt.Sprintf("%s answers %d: %s", c.Server, response.StatusCode, textutil.Printable(textutil.Line(strings.TrimSpace(string(text)), 300)))}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 8*MaxBodyBytes)).Decode(reply); err != nil {
		return fmt.Errorf("%s gave no whole answer: %w", c.Server, err)
	}
	return nil
}

// Me gives the key's place in the space.
func (c *Client) Me(ctx context.Context) (Member, error) {
	return call[Member](ctx, c, http.MethodGet, "me", nil)
}

// Spaces gives the key's place in each space that it may use.
func (c *Client) Spaces(ctx context.Context) ([]Member, error) {
	return call[[]Member](ctx, c, http.MethodGet, "spaces", nil)
}

// CreateSpace makes a space in which this key is the admin.
func (c *Client) CreateSpace(ctx context.Context, name string) (Member, error) {
	return call[Member](ctx, c, http.MethodPost, "spaces", Member{Space: name})
}

// Keys lists the space's members.
func (c *Client) Keys(ctx context.Context) ([]Member, error) {
	return call[[]Member](ctx, c, http.MethodGet, "keys", nil)
}

// CreateKey gives the member with its key, which the server does not keep.
func (c *Client) CreateKey(ctx context.Context, m Member) (Member, error) {
	return call[Member](ctx, c, http.MethodPost, "keys", m)
}

// RevokeKey shuts a member out at once. Their records stay.
func (c *Client) RevokeKey(ctx context.Context, name string) (Member, error) {
	return call[Member](ctx, c, http.MethodPost, "keys/revoke", Member{Name: name})
}

// Put stores a batch whole or not at all.
func (c *Client) Put(ctx context.Context, batch Batch) (Count, error) {
	return call[Count](ctx, c, http.MethodPost, "records", batch)
}

// Remove counts the records that were there to remove.
func (c *Client) Remove(ctx context.Context, removal Removal) (Count, error) {
	return call[Count](ctx, c, http.MethodPost, "records/remove", removal)
}

// Get gives nothing if no record has the id.
func (c *Client) Get(ctx context.Context, lookup Lookup) ([]Found, error) {
	return call[[]Found](ctx, c, http.MethodPost, "records/get", lookup)
}

// Search gives the best first or, for a literal query, the last stored.
func (c *Client) Search(ctx context.Context, q Query) ([]Found, error) {
	return call[[]Found](ctx, c, http.MethodPost, "search", q)
}
