package project

import (
	"errors"
	"testing"

	"github.com/djherbis/times"
)

// HideBirthTimes lasts until the test ends.
func HideBirthTimes(t *testing.T) {
	statTimes = func(string) (times.Timespec, error) { return nil, errors.ErrUnsupported }
	t.Cleanup(func() { statTimes = times.Stat })
}
