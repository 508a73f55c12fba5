package a2amodel

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/lists"
)

// File is an entry of payload.files. It has a URL, or its bytes in base64.
type File struct {
	Name      string  `json:"name,omitempty"`
	MediaType string  `json:"media_type,omitempty"`
	URL       string  `json:"url,omitempty"`
	Data      *string `json:"data,omitempty"`
}

// File describes a file part for a payload.
func (p Part) File() File {
	return File{Name: p.Filename, MediaType: p.MediaType, URL: p.URL, Data: p.Raw}
}

func (p Part) text() string {
	if p.Text == nil {
		return ""
	}
	return *p.Text
}

// Text joins the text of some parts, without a model's thoughts. A streaming agent sends a part for each token.
func Text(parts []Part) string {
	var text strings.Builder
	for _, part := range parts {
		if !part.IsThought() {
			text.WriteString(part.text())
		}
	}
	return text.String()
}

// RequestPayload joins the parts of a client's message. The text becomes "question" and the files "files". A single
// data object gives the other fields. Any other data, or an object that has those two fields itself, is listed under
// "data". The payload is nil for a message with no content.
func RequestPayload(parts []Part) json.RawMessage {
	var texts []string
	var data []json.RawMessage
	var files []File
	for _, part := range parts {
		switch {
		case part.IsFile():
			files = append(files, part.File())
		case part.Data != nil:
			data = append(data, part.Data)
		default:
			texts = append(texts, part.text())
		}
	}
	var fields []Field
	if question := strings.Join(texts, "\n"); question != "" {
		fields = append(fields, Field{"question", jsontext.Raw(question)})
	}
	if len(files) > 0 {
		fields = append(fields, Field{"files", jsontext.Raw(files)})
	}
	if len(fields)+len(data) == 0 {
		return nil
	}
	return Payload(fields, data)
}

// Field is a member that the router adds to a payload.
type Field struct {
	Name  string
	Value json.RawMessage
}

// Payload is a single piece of data with the fields added. If there are several, or adding a field would overwrite
// one, the data goes under "data".
func Payload(fields []Field, data []json.RawMessage) json.RawMessage {
	if len(data) == 1 {
		if merged, ok := merge(data[0], fields); ok {
			return merged
		}
	}
	if len(data) > 0 {
		fields = append(slices.Clip(fields), Field{"data", jsontext.Raw(data)})
	}
	payload, _ := merge([]byte("{}"), fields) // An empty object takes every field.
	return payload
}

// merge adds fields to a JSON object. It returns false if data is not an object, or has another value for one.
func merge(data []byte, fields []Field) ([]byte, bool) {
	for _, field := range fields {
		held := gjson.GetBytes(data, field.Name)
		conflicts := held.Exists() && held.String() != gjson.ParseBytes(field.Value).String()
		if !gjson.ParseBytes(data).IsObject() || conflicts {
			return nil, false
		}
		data, _ = sjson.SetRawBytes(data, field.Name, field.Value) // Setting a plain key in an object cannot fail.
	}
	return data, true
}

// SplitFiles gives payload.files as parts, and what is left of the payload to be sent as data. Links stay in that, for
// a reader that looks there, but bytes are not sent twice. A "files" of another shape is the sender's own, and stays.
func SplitFiles(payload json.RawMessage) (parts []Part, rest json.RawMessage) {
	var files []File
	decoder := json.NewDecoder(strings.NewReader(gjson.GetBytes(payload, "files").Raw))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&files) != nil || slices.ContainsFunc(files, File.malformed) {
		return nil, payload
	}
	rest = payload
	if slices.ContainsFunc(files, func(f File) bool { return f.Data != nil }) {
		rest, _ = sjson.DeleteBytes(bytes.Clone(payload), "files") // The key is there, so this cannot fail.
	}
	return lists.Map(files, File.part), rest
}

// FilesOf gives the entries of payload.files that are files, whatever other fields they have.
func FilesOf(payload json.RawMessage) []Part {
	var files []File
	if json.Unmarshal([]byte(gjson.GetBytes(payload, "files").Raw), &files) != nil {
		return nil
	}
	return lists.Map(slices.DeleteFunc(files, File.malformed), File.part)
}

func (f File) malformed() bool {
	if f.Data == nil {
		return f.URL == ""
	}
	_, isBase64 := DecodeBytes(*f.Data)
	return f.URL != "" || !isBase64
}

func (f File) part() Part {
	return Part{Filename: f.Name, MediaType: f.MediaType, URL: f.URL, Raw: f.Data}
}
