package adapter

import (
	"mime"
	"net/http"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// decodeCharset makes a body UTF-8 if its Content-Type declares another known charset.
func decodeCharset(resp *http.Response) {
	_, parameters, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	charset, err := htmlindex.Get(parameters["charset"])
	if err == nil && charset != unicode.UTF8 {
		resp.ContentLength, resp.Body = -1, readCloser{charset.NewDecoder().Reader(resp.Body), resp.Body}
	}
}
