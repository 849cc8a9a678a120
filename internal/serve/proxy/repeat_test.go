package proxy

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/keeper"
)

// failPlanning has every request fail in the keeper, until the result is called or the proxy restarts.
func (r *rig) failPlanning() (repair func()) {
	var broken atomic.Bool
	broken.Store(true)
	prepare := r.prepare
	r.prepare = func(x keeper.Exchange, request keeper.Request, messages []message) (keeper.Exchange, keeper.Reply) {
		if broken.Load() {
			panic("a bug")
		}
		return prepare(x, request, messages)
	}
	return func() { broken.Store(false) }
}

func (r *rig) pin(text string) {
	_, err := r.keeper.Memory("", "pin "+find(r, `id=(\w+)`, r.call("note", `{"text":`+quote(text)+`}`, nil)))
	require.NoError(r, err)
}

func TestAfterARestartAFailureGetsTheStoredPrunes(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, header := range [][]string{nil, {SessionHeader, "s"}} {
			r, c := newRig(t), newClient(d, "a", header...)
			r.pin("Tabs, not spaces.")
			sent := r.pruned(c)
			r.restart()
			repair := r.failPlanning()
			for range 2 {
				next := r.send(c.read(1))
				r.requireExtends(c, sent, next)
				sent = next
			}
			repair()
			assert.Less(t, len(r.send(c.read(1))), len(c.body())/2)
			_, stored := r.stored()
			assert.Equal(t, 1, len(slices.DeleteFunc(stored, func(o archive.Overview) bool { return o.Host != Host })))
		}
	})
}

func TestStaleThinkingIsMendedWithoutTheKeeper(t *testing.T) {
	r, c := newRig(t), newClient(dialects[0], "a", SessionHeader, "s")
	r.pruned(c)
	r.failPlanning()
	r.script(func(w http.ResponseWriter, _ *http.Request) {
		if _, sent := r.last(); strings.Contains(sent, `"thinking"`) {
			w.WriteHeader(http.StatusBadRequest)
			io.WriteString(w, staleRefusal)
		}
	})
	assert.Contains(t, r.send(c.read(2)), "lists them")
}

func TestACountAgreesWithWhatIsSent(t *testing.T) {
	for name, test := range map[string]struct {
		d    dialect
		path string
	}{"anthropic": {dialects[0], "/count_tokens"}, "responses": {dialects[2], "/input_tokens"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.pin("Tabs, not spaces.")
			for _, c := range []*client{newClient(test.d, "walrus"), newClient(test.d, "heron", SessionHeader, "s")} {
				agree := func() {
					count := *c
					count.path += test.path
					assert.True(t, r.send(&count) == r.send(c))
				}
				agree()
				r.pruned(c)
				r.restart()
				c.read(1)
				agree()
			}
		})
	}
}

func TestAnotherTalkUnderTheSameNameGoesAsItCame(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, header := range [][]string{nil, {SessionHeader, "s"}} {
			r, c := newRig(t), newClient(d, "a", header...)
			sent := r.pruned(c)
			for range 2 {
				classifier := newClient(d, "b", header...).turn() // with an example of an answer
				classifier.tool = "classify"
				assert.Equal(t, classifier.body(), r.send(classifier))
				r.requireExtends(c, sent, r.send(c.read(1)))
				r.restart()
			}
		}
	})
}

func TestATitleWithTheSameNameAndToolsCausesNoPrune(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		r, c, title := newRig(t), newClient(d, "a", SessionHeader, "s"), newClient(d, "b", SessionHeader, "s")
		title.head, title.messages[0] = strings.Replace(d.head, `"model":"`, `"model":"small-`, 1), prompt("Give it a title.")
		sent := r.pruned(c)
		for range 3 {
			r.send(title)
			r.requireExtends(c, sent, r.send(c.read(2)))
		}
		sent = r.send(title) // which turns out to be a new start
		r.requireExtends(title, sent, r.send(title.read(1)))
	})
}

func TestAForkWithoutRecallIsNotPruned(t *testing.T) {
	r, c := newRig(t), newClient(dialects[0], "a")
	r.pruned(c)
	c.tool, c.messages[len(c.messages)-1] = "other", prompt("Stop.")
	assert.True(t, r.send(c) == c.body())
	assert.Equal(t, noRecall, r.told())
}

func TestThinkingFromAStepWithoutOurToolsIsLeftOut(t *testing.T) {
	r, c := newRig(t), newClient(dialects[0], "a", SessionHeader, "s")
	r.pruned(c)
	for range 2 {
		c.tool = "other"
		r.send(c.read(1))
		c.tool = "recall"
		assert.NotContains(t, r.send(c.read(1)), `"thinking"`)
		r.restart()
	}
}

func TestConversationsWithOneFirstRequestBothKeepThePinnedNotes(t *testing.T) {
	r, clients := newRig(t), []*client{newClient(dialects[0], "walrus"), newClient(dialects[0], "heron")}
	r.pin("Tabs, not spaces.")
	first := r.send(clients[0])
	require.Contains(t, first, "Tabs")
	for _, c := range clients {
		c.messages = append(c.messages, c.step(c.who, "read", `{"path":"`+c.who+`"}`, c.who)...)
		r.requireExtends(c, first, r.send(c))
	}
}

func TestTwoThatPartAtOnceGetASessionEach(t *testing.T) {
	r, sessions := newRig(t), make(chan string, 8)
	r.send(newClient(dialects[0], ""))
	prepare, arrived, proceed := r.prepare, make(chan struct{}, 8), make(chan struct{})
	r.prepare = func(x keeper.Exchange, request keeper.Request, messages []message) (keeper.Exchange, keeper.Reply) {
		sessions <- request.Session
		arrived <- struct{}{}
		<-proceed
		return prepare(x, request, messages)
	}
	var both sync.WaitGroup
	for _, who := range []string{"walrus", "heron"} {
		both.Go(func() { r.post("/v1/messages", nil, newClient(dialects[0], who).read(2).body()) })
	}
	<-arrived
	select { // only a second request that does not wait its turn would come, so a slow machine cannot fail this
	case <-arrived:
	case <-time.After(100 * time.Millisecond):
	}
	close(proceed)
	both.Wait()
	assert.NotEqual(t, <-sessions, <-sessions)
}

func TestAReminderOnTheLastMessageStartsNoConversation(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		r, c := newRig(t), newClient(d, "a").read(40).turn()
		for minute := range 4 {
			reminded := *c.read(1)
			reminded.messages = append(slices.Clone(c.messages), prompt(fmt.Sprintf("It is 12:0%d.", minute)))
			assert.Less(t, len(r.send(&reminded)), len(c.body())/2)
		}
		_, stored := r.stored()
		assert.Len(t, stored, 1)
	})
}

func TestAPromptInPlaceOfAList(t *testing.T) {
	r, c := newRig(t), newClient(dialects[2], "a")
	first := strings.Replace(c.body(), "["+c.messages[0]+"]", `"Read the parts."`, 1)
	r.post(c.path, nil, first)
	_, sent := r.last()
	r.requireExtends(c, sent, r.send(c.read(1)))

	held := `{"previous_response_id":"r",` + first[1:]
	r.post(c.path, nil, held)
	_, sent = r.last()
	assert.Equal(t, []string{held, providerHolds}, []string{sent, r.told()})
}
