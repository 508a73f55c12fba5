package match

import "bytes"

// nextText finds the first string value in a JSON document, and returns it as written, with its quotes. It returns nil
// if there is none. Unlike jsontext.Strings it copies nothing, which counts since every request's payload is searched.
func nextText(document []byte) (quoted, rest []byte) {
	for {
		start := bytes.IndexByte(document, '"')
		if start < 0 {
			return nil, nil
		}
		end := closingQuote(document, start)
		if end < 0 {
			return nil, nil
		}
		quoted, document = document[start:end+1], bytes.TrimLeft(document[end+1:], " \t\r\n")
		if isKey := bytes.HasPrefix(document, []byte(":")); !isKey {
			return quoted, document
		}
	}
}

// closingQuote returns the index of the quote that ends the string which begins at start, or -1.
func closingQuote(document []byte, start int) int {
	for at := start + 1; ; at++ {
		distance := bytes.IndexByte(document[at:], '"')
		if distance < 0 {
			return -1
		}
		at += distance
		backslashes := at - len(bytes.TrimRight(document[:at], `\`))
		if backslashes%2 == 0 {
			return at
		}
	}
}
