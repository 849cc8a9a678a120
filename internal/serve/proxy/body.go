package proxy

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"
)

// MaxBodyBytes limits a request for a model, compressed or not. It is far above any provider's limit, since a history that is
// pruned goes on growing.
const MaxBodyBytes = 256 << 20

var errTooLarge = fmt.Errorf("the request is larger than %d MB", MaxBodyBytes>>20)

// buffers spares each request the clearing and collecting of megabytes.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

type body struct {
	raw, plain *bytes.Buffer // the latter is nil if it cannot be unpacked
}

func readBody(r *http.Request) (b body, err error) {
	if r.ContentLength > MaxBodyBytes {
		return b, errTooLarge
	}
	if b.raw, err = readAll(r.Body, r.ContentLength); err != nil {
		return b, err
	}
	var packed io.Reader
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
		b.plain = b.raw
	case "gzip":
		if reader, err := gzip.NewReader(bytes.NewReader(b.raw.Bytes())); err == nil {
			packed = reader
		}
	case "zstd":
		reader, _ := zstd.NewReader(bytes.NewReader(b.raw.Bytes()), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBodyBytes)) // the options are valid
		defer reader.Close()
		packed = reader
	}
	if packed != nil {
		if b.plain, err = readAll(packed, 0); err == errTooLarge {
			return b, err
		}
	}
	return b, nil
}

func readAll(from io.Reader, size int64) (*bytes.Buffer, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	if buffer.Cap() < int(size)+bytes.MinRead {
		buffer.Grow(int(size+size/8) + bytes.MinRead) // the next is a little longer
	}
	switch n, err := buffer.ReadFrom(io.LimitReader(from, MaxBodyBytes+1)); {
	case err != nil:
		return nil, err
	case n > MaxBodyBytes:
		return nil, errTooLarge
	}
	return buffer, nil
}

// sent gives the body as it came. It must not be released afterwards.
func (b body) sent() string { return unsafe.String(unsafe.SliceData(b.raw.Bytes()), b.raw.Len()) }

func (b body) release() {
	if buffers.Put(b.raw); b.plain != b.raw {
		buffers.Put(b.plain)
	}
}

// setBody has r send the pieces, without joining them.
func setBody(r *http.Request, pieces []string) {
	r.ContentLength, r.TransferEncoding = 0, nil
	for _, piece := range pieces {
		r.ContentLength += int64(len(piece))
	}
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(&pieceReader{rest: pieces}), nil }
	r.Body, _ = r.GetBody()
}

// pieceReader fills each read, where io.MultiReader would cost a write to the socket for each piece.
type pieceReader struct {
	current string
	rest    []string
}

func (r *pieceReader) Read(to []byte) (n int, _ error) {
	for n < len(to) {
		if r.current == "" {
			if len(r.rest) == 0 {
				return n, io.EOF
			}
			r.current, r.rest = r.rest[0], r.rest[1:]
		}
		copied := copy(to[n:], r.current)
		n, r.current = n+copied, r.current[copied:]
	}
	return n, nil
}
