package adapter

import (
	"encoding/json"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// a2aContent is the parts of a result, by kind. A model's thoughts are no part of it.
type a2aContent struct {
	texts []string
	data  []json.RawMessage
	files []a2amodel.Part
}

// add takes the parts of a message or an artifact.
func (c *a2aContent) add(parts []a2amodel.Part) {
	for _, part := range parts {
		switch {
		case part.IsThought():
		case part.IsFile():
			c.files = append(c.files, part)
		case part.Data != nil:
			c.data = append(c.data, part.Data)
		}
	}
	if text := a2amodel.Text(parts); text != "" {
		c.texts = append(c.texts, text)
	}
}

func (c a2aContent) empty() bool { return len(c.texts)+len(c.data)+len(c.files) == 0 }

func (c a2aContent) text() string { return strings.Join(c.texts, "\n\n") }

// payload builds the reply's payload, with the text as textField.
func (c a2aContent) payload(textField, status string) []byte {
	var fields []a2amodel.Field
	if status != "" {
		fields = append(fields, a2amodel.Field{Name: "status", Value: jsontext.Raw(status)})
	}
	if len(c.texts) > 0 {
		fields = append(fields, a2amodel.Field{Name: textField, Value: jsontext.Raw(c.text())})
	}
	if len(c.files) == 0 {
		return a2amodel.Payload(fields, c.data)
	}
	withFiles := func(withData bool) []byte {
		return a2amodel.Payload(append(fields, a2amodel.Field{Name: "files", Value: c.fileList(withData)}), c.data)
	}
	if payload := withFiles(true); len(payload) <= protocol.MaxEnvelopeBytes-routerFieldsBytes {
		return payload
	}
	return withFiles(false)
}

// fileList gives each file the fields of payload.files. It keeps those that the server wrote too, which programs read.
// The bytes are then there twice, unless withData is false.
func (c a2aContent) fileList(withData bool) json.RawMessage {
	list := make([]map[string]json.RawMessage, len(c.files))
	for i, part := range c.files {
		file := part.File()
		if !withData {
			file.Data = nil
		}
		// Both are JSON objects, and the second adds to the first.
		_ = json.Unmarshal([]byte(part.Written), &list[i])
		_ = json.Unmarshal(jsontext.Raw(file), &list[i])
	}
	return jsontext.Raw(list)
}
