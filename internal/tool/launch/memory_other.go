//go:build !linux

package launch

import (
	"errors"
	"os"
)

func inMemory(string) (*os.File, string, error) {
	return nil, "", errors.New("this system would store the copy, with any keys in it")
}
