package conversation

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"fast-opencode-compaction/internal/textutil"
)

// Ref names content by its hash. It is the id that the model passes to recall, so it is short: 50 bits.
// Refs are stored, so what goes into one is part of the archive's format.
type Ref int64

const (
	refBits   = 50
	refDigits = refBits / 5
)

// NewRef hashes the fields, with their lengths so that no two lists give the same input.
func NewRef(fields ...string) Ref {
	hash := sha256.New()
	var scratch [sha256.Size]byte
	for _, field := range fields {
		hash.Write(binary.LittleEndian.AppendUint64(scratch[:0], uint64(len(field))))
		hash.Write(unsafe.Slice(unsafe.StringData(field), len(field))) // a conversion would copy megabytes
	}
	return Ref(binary.LittleEndian.Uint64(hash.Sum(scratch[:0])) >> (64 - refBits))
}

// String gives ten base-32 digits.
func (r Ref) String() string {
	digits := strconv.FormatInt(int64(r), 32)
	return strings.Repeat("0", max(0, refDigits-len(digits))) + digits
}

// ParseRef reads what String wrote, in either case.
func ParseRef(text string) (Ref, error) {
	value, err := strconv.ParseUint(text, 32, refBits)
	if err != nil || len(text) != refDigits {
		return 0, fmt.Errorf("%q is not an id: an id has %d letters and digits", textutil.Clip(text, 40), refDigits)
	}
	return Ref(value), nil
}

// MarshalText implements encoding.TextMarshaler.
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Ref) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRef(string(text))
	return err
}
