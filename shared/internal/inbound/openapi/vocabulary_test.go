package openapi

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEnumsHaveEveryConstantOfTheProtocol(t *testing.T) {
	declared := map[string][]string{"MsgType": {"query"}}
	files, err := filepath.Glob("../../../protocol/*.go")
	require.NoError(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		declaration := regexp.MustCompile(`(?m)^\t[A-Z]\w+ +([A-Z]\w+) = "(\w+)"`)
		for _, constant := range declaration.FindAllStringSubmatch(string(source), -1) {
			declared[constant[1]] = append(declared[constant[1]], constant[2])
		}
	}
	delete(declared, "Code")
	assert.Len(t, enums, len(declared))
	for kind, values := range enums {
		assert.ElementsMatch(t, declared[kind.Name()], values, kind.Name())
	}
}

func TestEveryDescriptionHasItsField(t *testing.T) {
	schemas := describe("").Components.Schemas
	for name, about := range descriptions {
		kind, field, _ := strings.Cut(name, ".")
		require.Contains(t, schemas[kind].Properties, field)
		assert.Equal(t, about, schemas[kind].Properties[field].Description)
	}
}
