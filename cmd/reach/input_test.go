package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadGivesPlainUTF8(t *testing.T) {
	for _, saved := range []string{"hi", "\xef\xbb\xbfhi", "\xff\xfeh\x00i\x00"} {
		text, err := readInput(stdinPath, strings.NewReader(saved), 1<<20)
		require.NoError(t, err)
		assert.Equal(t, "hi", string(text))
	}
}

func TestReadNamesWhatItRefuses(t *testing.T) {
	for want, saved := range map[string]string{
		"is empty":                " \n",
		"save it as UTF-8":        "caf\xe9",
		"over the limit of 1 MiB": strings.Repeat("x", 1<<20+1),
	} {
		_, err := readInput(stdinPath, strings.NewReader(saved), 1<<20)
		require.ErrorContains(t, err, want)
	}
}
