package adapter

import (
	"mime"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// decodeCharset makes a body UTF-8 if its Content-Type declares another known charset.
func decodeCharset(resp *http.Response) {
	contentType := resp.Header.Get("Content-Type")
	if !strings.Contains(contentType, ";") {
		return
	}
	kind, parameters, _ := mime.ParseMediaType(contentType)
	charset, err := htmlindex.Get(parameters["charset"])
	// Servlet containers add ISO-8859-1 to any type that names no charset. On JSON, which is UTF-8, it means nothing.
	isStrayLabel := charset == charmap.Windows1252 && strings.HasSuffix(kind, "json")
	if err != nil || charset == unicode.UTF8 || isStrayLabel {
		return
	}
	resp.ContentLength, resp.Body = -1, readCloser{charset.NewDecoder().Reader(resp.Body), resp.Body}
}
