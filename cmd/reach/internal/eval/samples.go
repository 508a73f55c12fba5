// Package eval measures a router's intent classifier against labelled phrases, and its routing against labelled
// conversations.
package eval

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Sample is one labelled phrase. An empty Intent means that it is out of scope.
type Sample struct {
	Line   int    `json:"line"`
	Text   string `json:"text"`
	Intent string `json:"intent"`
}

var (
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	jsonArray = regexp.MustCompile(`^\s*\[\s*\{`)
	// jsonRecord matches a line that starts a JSON object. Valid CSV has no such line, as its quote is unescaped.
	jsonRecord = regexp.MustCompile(`(?m)^\s*\{\s*"[^"]+"\s*:`)
)

var errJSONArray = errors.New("this is a JSON array: write one object on each line, as `jq -c '.[]'` does")

// refuseFence names a Markdown fence, which comes along when a file is copied from a chat.
func refuseFence(document string) error {
	if strings.HasPrefix(strings.TrimSpace(document), "```") {
		return errors.New("the file starts with a Markdown fence: remove both lines of ```")
	}
	return nil
}

// Parse reads JSON Lines, or CSV with a header, of "text" and "intent".
func Parse(document string) ([]Sample, error) {
	if err := refuseFence(document); err != nil {
		return nil, err
	}
	document = lineEnds.Replace(document)
	parse := parseCSV
	switch {
	case jsonArray.MatchString(document):
		return nil, errJSONArray
	case jsonRecord.MatchString(document):
		parse = parseJSONLines
	}
	samples, err := parse(document)
	if err == nil && len(samples) == 0 {
		return nil, errors.New("there are no phrases below the header")
	}
	return samples, err
}

func newSample(line int, text, intent string) (Sample, error) {
	sample := Sample{Line: line, Text: strings.TrimSpace(text), Intent: intentName(intent)}
	if sample.Text == "" {
		return sample, fmt.Errorf(`line %d has no "text"`, line)
	}
	return sample, nil
}

func intentName(label string) string {
	label = strings.TrimSpace(label)
	if strings.EqualFold(label, "null") {
		return ""
	}
	return label
}

func parseJSONLines(document string) ([]Sample, error) {
	var samples []Sample
	for i, line := range strings.Split(document, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var record struct {
			Text   string          `json:"text"`
			Intent json.RawMessage `json:"intent"`
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return nil, fmt.Errorf(`line %d must be one object like {"text": "…", "intent": "…"}: %w`, i+1, err)
		}
		// A missing intent is refused, because a misspelt key would otherwise put every phrase out of scope.
		var intent string
		if json.Unmarshal(record.Intent, &intent) != nil {
			return nil, fmt.Errorf(`line %d needs an "intent": a string, or null for a phrase that is out of scope`,
				i+1)
		}
		sample, err := newSample(i+1, record.Text, intent)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

// header is the line of a CSV file that names the columns.
type header struct {
	line         int // the header's line number
	end          int // the offset of the next line
	separator    rune
	columns      int
	text, intent int // the indexes of these two columns
}

// findHeader skips any title rows before the header, and finds the separator by trying each on the header.
func findHeader(document string) (header, error) {
	var h header
	for line := range strings.Lines(document) {
		h.line++
		h.end += len(line)
		line = strings.ToLower(line)
		if !strings.Contains(line, "intent") {
			continue
		}
		for _, h.separator = range ",;\t|" {
			names, _ := newReader(line, h.separator).Read() // a line that does not parse has no names
			for i := range names {
				names[i] = strings.TrimSpace(names[i])
			}
			h.columns = len(names)
			h.text, h.intent = slices.Index(names, "text"), slices.Index(names, "intent")
			if h.text < 0 || h.intent < 0 {
				continue
			}
			if slices.Contains(names[h.text+1:], "text") || slices.Contains(names[h.intent+1:], "intent") {
				return h, fmt.Errorf(`line %d names the column "text" or "intent" twice`, h.line)
			}
			return h, nil
		}
	}
	return h, errors.New(`no header names the columns "text" and "intent": start the file with the line text,intent`)
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t' // trimming would swallow an empty cell
	return reader
}

func parseCSV(document string) ([]Sample, error) {
	h, err := findHeader(document)
	if err != nil {
		return nil, err
	}
	var samples []Sample
	reader := newReader(document[h.end:], h.separator)
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return samples, nil
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w: put the cell in quotes, and double the quotes inside it",
				h.line+fault.StartLine, fault.Err)
		}
		line, _ := reader.FieldPos(0)
		line += h.line
		switch {
		case blank(cells):
			continue
		case len(cells) <= max(h.text, h.intent):
			return nil, fmt.Errorf("line %d has too few cells: "+
				"for a phrase that is out of scope, keep the %q and leave the intent empty", line, h.separator)
		case len(cells) > h.columns && !blank(cells[h.columns:]):
			return nil, fmt.Errorf("line %d has more cells than the header: put a text that holds %q in quotes",
				line, h.separator)
		}
		sample, err := newSample(line, cells[h.text], cells[h.intent])
		if err != nil {
			return nil, err
		}
		repeatsHeader := strings.EqualFold(sample.Text, "text") && strings.EqualFold(sample.Intent, "intent")
		if !repeatsHeader {
			samples = append(samples, sample)
		}
	}
}

func blank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }
