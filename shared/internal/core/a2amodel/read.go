package a2amodel

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// wrapMark is in the metadata of a part whose data was put under "value", because 0.3 takes only objects.
const wrapMark = "data_part_compat"

// ReadEvent reads a task, a message or an update, bare or in its wrapper. Servers mix the dialects' spellings, so it
// goes by the members that it finds.
func (d Dialect) ReadEvent(value gjson.Result) (Event, error) {
	if err := CheckNesting(value.Raw); err != nil {
		return Event{}, err
	}
	value = Unwrap(value)
	taskID, contextID := member(value, "taskId", "task_id"), member(value, "contextId", "context_id").Str
	metadata := readMetadata(value)
	switch {
	case value.Get("artifact").IsObject():
		return Event{Artifact: &ArtifactUpdate{
			TaskID: taskID.Str, ContextID: contextID, Artifact: d.readArtifact(value.Get("artifact")),
			Append: value.Get("append").Bool(), LastChunk: member(value, "lastChunk", "last_chunk").Bool(),
			Metadata: metadata,
		}}, nil
	case !value.Get("status").IsObject() && member(value, "parts", "content").IsArray():
		return Event{Message: d.readAnswer(value)}, nil
	case !value.Get("status").IsObject():
		return Event{}, ErrUnknownEvent
	}
	status, err := d.readStatus(value.Get("status"))
	if taskID.Exists() && !value.Get("id").Exists() {
		update := &StatusUpdate{TaskID: taskID.Str, ContextID: contextID, Status: status, Metadata: metadata}
		return Event{Status: update}, err
	}
	return Event{Task: &Task{
		ID: value.Get("id").Str, ContextID: contextID, Status: status, Metadata: metadata,
		Artifacts: readList(value.Get("artifacts"), d.readArtifact),
		History:   readList(value.Get("history"), d.ReadMessage),
	}}, err
}

// ErrUnknownEvent is the error for a value that A2A does not define.
var ErrUnknownEvent = errors.New("it is neither an A2A task nor a message")

// Unwrap gives the object inside a wrapper such as {"task": …}, or else the value itself.
func Unwrap(value gjson.Result) gjson.Result {
	wrapped := member(value, "task", "message", "msg",
		"statusUpdate", "status_update", "artifactUpdate", "artifact_update")
	if wrapped.IsObject() {
		return wrapped
	}
	return value
}

var stateSpellings = strings.NewReplacer("-", "_", "CANCELLED", "CANCELED")

func (d Dialect) readStatus(value gjson.Result) (Status, error) {
	name := value.Get("state").Str
	bare := strings.TrimPrefix(strings.ToUpper(name), "TASK_STATE_")
	status := Status{State: State("TASK_STATE_" + stateSpellings.Replace(bare))}
	if status.State.TaskStatus() == "" {
		return Status{}, fmt.Errorf("its task has the unknown state %.40q", name)
	}
	if message := member(value, "message", "update"); message.IsObject() {
		status.Message = d.readAnswer(message)
	}
	status.Timestamp = ReadTime(value.Get("timestamp").Str)
	return status, nil
}

// ReadTime takes a time without an offset, as Python writes it, for UTC. It gives zero for what is no time.
func ReadTime(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, _ = time.Parse(time.RFC3339, text+"Z")
	}
	if at = at.UTC(); at.Year() < 1 || at.Year() > 9999 {
		return time.Time{} // JSON could not encode it.
	}
	return at
}

func (d Dialect) readArtifact(value gjson.Result) Artifact {
	return Artifact{
		ID: member(value, "artifactId", "artifact_id").Str, Name: value.Get("name").Str,
		Description: value.Get("description").Str, Parts: readList(member(value, "parts", "content"), d.readPart),
		Metadata: readMetadata(value), Extensions: readList(value.Get("extensions"), gjson.Result.String),
	}
}

// ReadMessage reads a bare message.
func (d Dialect) ReadMessage(value gjson.Result) Message {
	message := Message{
		ID: member(value, "messageId", "message_id").Str, TaskID: member(value, "taskId", "task_id").Str,
		ContextID: member(value, "contextId", "context_id").Str, Role: RoleAgent,
		Parts: readList(member(value, "parts", "content"), d.readPart), Metadata: readMetadata(value),
		Extensions: readList(value.Get("extensions"), gjson.Result.String),
		References: readList(member(value, "referenceTaskIds", "reference_task_ids"), gjson.Result.String),
	}
	if !strings.HasSuffix(strings.ToLower(value.Get("role").Str), "agent") {
		message.Role = RoleUser
	}
	return message
}

// readAnswer reads a message that is the agent's even if it names no role.
func (d Dialect) readAnswer(value gjson.Result) *Message {
	message := d.ReadMessage(value)
	if !value.Get("role").Exists() {
		message.Role = RoleAgent
	}
	return &message
}

// readPart gives a part with no content for what is none of A2A's kinds.
func (d Dialect) readPart(value gjson.Result) Part {
	part := Part{Metadata: readMetadata(value)}
	file := value
	if value.Get("file").IsObject() {
		file = value.Get("file")
	}
	part.Filename = member(file, "filename", "name").Str
	part.MediaType = member(file, "mediaType", "media_type", "mimeType", "mime_type").Str
	url := member(file, "url", "uri", "fileWithUri", "file_with_uri").Str
	raw, twice := member(file, "raw", "bytes"), member(file, "fileWithBytes", "file_with_bytes")
	switch {
	case member(value, "data").Exists():
		part.Data = d.readData(value.Get("data"), part.Metadata)
	case url != "":
		part.URL, part.Written = url, value.Raw
	case raw.Exists():
		part.Raw, part.Written = &raw.Str, value.Raw
	case twice.Exists():
		part.Raw, part.Written = new(onceEncoded(twice.Str)), value.Raw
	case member(value, "text").Exists():
		part.Text = new(value.Get("text").Str)
	case value.Get("data").Exists():
		part.Data = json.RawMessage("null")
	}
	return part
}

// readData takes data out of the wrappers of 0.3, and their mark out of the part's metadata.
func (d Dialect) readData(data gjson.Result, metadata Metadata) json.RawMessage {
	if inner := data.Get("data"); d.Legacy && d.REST && inner.Exists() {
		data = inner
	}
	if inner := data.Get("value"); d.Legacy && string(metadata[wrapMark]) == "true" && inner.Exists() {
		data = inner
		delete(metadata, wrapMark)
	}
	return json.RawMessage(data.Raw)
}

// onceEncoded undoes the second base64 that the official SDKs put around a file in 0.3 REST.
func onceEncoded(text string) string {
	inner, err := base64.StdEncoding.DecodeString(text)
	if _, isBase64 := DecodeBytes(string(inner)); err != nil || !isBase64 {
		return text
	}
	return string(inner)
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// DecodeBytes reads base64 in either alphabet, padded or not, as the JSON of Protocol Buffers allows.
func DecodeBytes(text string) (decoded []byte, ok bool) {
	standard := toStandardAlphabet.Replace(strings.TrimRight(text, "=\r\n"))
	decoded, err := base64.RawStdEncoding.DecodeString(standard)
	return decoded, err == nil
}

func readMetadata(holder gjson.Result) (metadata Metadata) {
	_ = json.Unmarshal([]byte(cmp.Or(holder.Get("metadata").Raw, "null")), &metadata) // Only an object is metadata.
	return metadata
}

func readList[T any](list gjson.Result, read func(gjson.Result) T) (items []T) {
	for _, item := range list.Array() {
		items = append(items, read(item))
	}
	return items
}

// member reads a member that the dialects name differently.
var member = jsontext.FirstMember
