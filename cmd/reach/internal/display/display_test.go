package display_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
)

const hostile = "a\x1b[2J\r\u009b\x7f\u202e\u2066\u2028b"

func printed(write func(*display.Printer)) string {
	var out strings.Builder
	write(display.New(&out))
	return out.String()
}

func TestControlsAreSpeltOut(t *testing.T) {
	const want = `a\u001b[2J\u000d\u009b\u007f\u202e\u2066\u2028b`
	assert.Equal(t, want+`\nforged`+"\ufffd\n",
		printed(func(p *display.Printer) { p.Linef("%s", hostile+"\nforged\x9b") }))
	assert.Equal(t, "> "+want+"\n> \tnext\n", printed(func(p *display.Printer) { p.Block("> ", hostile+"\r\n\tnext") }))
	assert.Equal(t, "name  "+want+"\n",
		printed(func(p *display.Printer) { p.Fields(display.Row{"name", hostile}, display.Row{"left out", ""}) }))
}

func TestJSONIsSafeAndKeepsItsValue(t *testing.T) {
	out := printed(func(p *display.Printer) { p.JSON([]any{hostile, json.RawMessage("\"\u202e\u009b 订单\"")}) })
	assert.True(t, display.Verbatim(out))
	var got []string
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, []string{hostile, "\u202e\u009b 订单"}, got)
}

func TestTableAlignsByScreenWidthAndDropsEmptyColumns(t *testing.T) {
	out := printed(func(p *display.Printer) {
		p.Table(display.Row{"ID", "NOTE", "STATUS"}, []display.Row{{"订单助手", "", "online"}, {"care", "", "offline"}})
	})
	assert.Equal(t, "ID        STATUS\n订单助手  online\ncare      offline\n", out)
}
