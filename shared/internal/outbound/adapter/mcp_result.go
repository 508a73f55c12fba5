package adapter

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const noInputForTools = "the router offers no elicitation, sampling or roots"

// readToolResult turns the result of tools/call into a reply, or into an error envelope if the tool has failed.
func readToolResult(raw json.RawMessage) (delivery.Reply, error) {
	raw = []byte(strings.ToValidUTF8(string(raw), "\uFFFD"))
	result := gjson.ParseBytes(raw)
	switch {
	case len(raw) > protocol.MaxEnvelopeBytes:
		return delivery.Reply{}, replyTooLarge()
	case !result.IsObject():
		return delivery.Reply{}, invalidReply("the tool's result is not an object")
	case result.Get("resultType").Str == "input_required":
		return toolFailure("the tool asks for more input, and "+noInputForTools, raw)
	}
	text, files := readContent(result.Get("content"))
	if result.Get("isError").Bool() {
		return toolFailure(cmp.Or(text, "the tool reported a failure and gave no text"), raw)
	}
	return wrapForeignReply(toolPayload(result.Get("structuredContent"), text, files), raw)
}

// toolFailure is a reply and no delivery.Failure, since a tool that says no is a healthy server's answer.
func toolFailure(message string, original []byte) (delivery.Reply, error) {
	failure := protocol.Errorf(protocol.CodeExecutionFailed, "%s", message)
	reply, err := wrapForeignReply(failure.Envelope().Payload, original)
	if err == nil {
		reply.Envelope.MsgType = protocol.TypeError
	}
	return reply, err
}

// toolPayload has the fields of the structured content, with the text and the files beside them.
func toolPayload(structured gjson.Result, text string, files []a2amodel.File) []byte {
	// Setting a fixed key in an object cannot fail.
	payload := []byte(`{}`)
	clashes := len(files) > 0 && structured.Get("files").Exists()
	if structured.IsObject() && !clashes {
		payload = []byte(structured.Raw)
	} else if structured.Type != gjson.Null {
		payload, _ = sjson.SetRawBytes(payload, "result", []byte(structured.Raw))
	}
	if text != "" && !gjson.GetBytes(payload, "answer").Exists() {
		payload, _ = sjson.SetRawBytes(payload, "answer", jsontext.Raw(text))
	}
	if len(files) > 0 {
		payload, _ = sjson.SetRawBytes(payload, "files", jsontext.Raw(files))
	}
	return payload
}

// readContent passes over kinds of content that it does not know. They stay in raw_payload.
func readContent(content gjson.Result) (text string, files []a2amodel.File) {
	var texts []string
	for _, block := range content.Array() {
		switch kind := block.Get("type").Str; kind {
		case "text":
			texts = append(texts, block.Get("text").Str)
		case "image", "audio":
			name := fmt.Sprintf("%s-%d", kind, len(files)+1)
			data := block.Get("data").Str
			files = append(files, a2amodel.File{Name: name, MediaType: block.Get("mimeType").Str, Data: &data})
		case "resource_link":
			uri := block.Get("uri").Str
			name := cmp.Or(block.Get("name").Str, path.Base(uri))
			files = append(files, a2amodel.File{Name: name, MediaType: block.Get("mimeType").Str, URL: uri})
		case "resource":
			files = append(files, embeddedFile(block.Get("resource")))
		}
	}
	return strings.Join(texts, "\n"), files
}

func embeddedFile(resource gjson.Result) a2amodel.File {
	data, mediaType := resource.Get("blob").Str, resource.Get("mimeType").Str
	if text := resource.Get("text"); text.Exists() {
		data, mediaType = base64.StdEncoding.EncodeToString([]byte(text.Str)), cmp.Or(mediaType, "text/plain")
	}
	return a2amodel.File{Name: path.Base(resource.Get("uri").Str), MediaType: mediaType, Data: &data}
}
