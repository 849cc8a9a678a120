package team

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
	"github.com/zalando/go-keyring"

	"fast-opencode-compaction/internal/textutil"
)

// The variables that stand in for a login.
const (
	ServerVariable = "FAST_OPENCODE_COMPACTION_SERVER"
	KeyVariable    = "FAST_OPENCODE_COMPACTION_API_KEY"
	SpaceVariable  = "FAST_OPENCODE_COMPACTION_SPACE"
)

const (
	loginFile       = "team.json"
	keychainService = "fast-opencode-compaction"
)

// ErrNoLogin means that this user is in no team.
var ErrNoLogin = errors.New("not logged in to a team; run `fast-opencode-compaction team login`")

// Login is the user's team. It is in the state folder and is no option, so that no project's file has a say in it.
type Login struct {
	Server   string `json:"server"`
	Space    string `json:"space,omitempty"`
	Key      string `json:"key,omitempty"`
	Keychain bool   `json:"keychain,omitempty"` // which has the key

	dir string
}

// ReadLogin gives an empty login if the state folder has none.
func ReadLogin(dir string) (Login, error) {
	l := Login{dir: dir}
	data, err := os.ReadFile(l.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err == nil && json.Unmarshal(data, &l) != nil {
		err = fmt.Errorf("%s is damaged; delete it and log in again", l.Path())
	}
	return l, err
}

// Path names the login's file.
func (l Login) Path() string { return filepath.Join(l.dir, loginFile) }

// HasKey reports whether the user is logged in.
func (l Login) HasKey() bool { return l.Key != "" || l.Keychain }

func (l Login) account() string { return l.Server + " for " + l.Path() }

func (l Login) save() error {
	err := os.MkdirAll(l.dir, 0o700)
	if chmodErr := os.Chmod(l.Path(), 0o600); !errors.Is(chmodErr, fs.ErrNotExist) { // a replacement takes the old file's mode
		err = cmp.Or(err, chmodErr)
	}
	if err != nil {
		return err
	}
	return atomic.WriteFile(l.Path(), bytes.NewReader(textutil.JSON(l)))
}

// Use chooses the server and the space; "" keeps either. It refuses to point a stored key at another server.
func (l *Login) Use(server, space string) error {
	server, err := cleanAddress(cmp.Or(server, l.Server))
	switch {
	case err != nil:
		return err
	case server != l.Server && l.HasKey():
		return fmt.Errorf("you are logged in to %s; run `fast-opencode-compaction team logout` first", l.Server)
	case server != l.Server:
		l.Space = ""
	}
	l.Server, l.Space = server, cmp.Or(space, l.Space)
	return l.save()
}

// Store makes a client's server, space and key the login. The key goes into the file if the keychain is not to be used or fails.
func (l *Login) Store(c *Client, keychain bool) error {
	if l.Keychain {
		_ = keyring.Delete(keychainService, l.account()) // a keychain that is out of reach must not bar a new login
	}
	l.Server, l.Space, l.Key = c.Server, c.Space, c.key
	if l.Keychain = keychain && keyring.Set(keychainService, l.account(), c.key) == nil; l.Keychain {
		l.Key = ""
	}
	return l.save()
}

// Remove forgets the key.
func (l Login) Remove() (err error) {
	if l.Keychain {
		if err = keyring.Delete(keychainService, l.account()); errors.Is(err, keyring.ErrNotFound) {
			err = nil
		} else if err != nil {
			err = fmt.Errorf("the key may still be in the keychain: %w", err)
		}
	}
	l.Key, l.Keychain = "", false
	return errors.Join(l.save(), err)
}

// Connect gives the client that the variables describe, or else the login in the state folder. It sends nothing.
// A key goes only to the server that it came with.
func Connect(dir string) (*Client, error) {
	server, space, key := os.Getenv(ServerVariable), os.Getenv(SpaceVariable), os.Getenv(KeyVariable)
	switch {
	case dir == "":
		return nil, ErrNoLogin
	case key != "" && server == "":
		return nil, fmt.Errorf("%s is set without %s", KeyVariable, ServerVariable)
	case key != "":
		return NewClient(server, space, key)
	}
	l, err := ReadLogin(dir)
	if err != nil || !l.HasKey() {
		return nil, cmp.Or(err, ErrNoLogin)
	}
	if named, _ := cleanAddress(server); server != "" && named != l.Server {
		return nil, fmt.Errorf("the login is for %s, and %s names another server without %s", l.Server, ServerVariable, KeyVariable)
	}
	if l.Keychain {
		if l.Key, err = keyring.Get(keychainService, l.account()); err != nil {
			return nil, fmt.Errorf("cannot read the team's key from the keychain: %w", err)
		}
	}
	return NewClient(l.Server, cmp.Or(space, l.Space), l.Key)
}
