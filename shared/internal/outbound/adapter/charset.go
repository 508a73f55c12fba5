package adapter

import (
	"mime"
	"net/http"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeCharset makes a body UTF-8 if its Content-Type declares another known charset.
func decodeCharset(resp *http.Response) {
	_, parameters, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	charset, err := htmlindex.Get(parameters["charset"])
	if err != nil || charset == unicode.UTF8 || charset == encoding.Replacement {
		return
	}
	decoder := unicode.BOMOverride(charset.NewDecoder()) // Java's UTF-16 is big-endian, and says so only in its mark.
	if charset == charmap.Windows1252 {
		decoder = latin1OrUTF8{}
	}
	resp.ContentLength, resp.Body = -1, readCloser{transform.NewReader(resp.Body, decoder), resp.Body}
}

// latin1OrUTF8 decodes what is labelled ISO-8859-1 or ASCII. Servlet containers and some proxies add that label to any
// body that has none, so bytes that are valid UTF-8 stay as they are. Real Latin-1 text all but never is.
type latin1OrUTF8 struct{ transform.NopResetter }

// Transform implements transform.Transformer.
func (latin1OrUTF8) Transform(dst, src []byte, atEOF bool) (written, read int, _ error) {
	for read < len(src) {
		if !atEOF && !utf8.FullRune(src[read:]) {
			return written, read, transform.ErrShortSrc
		}
		r, size := utf8.DecodeRune(src[read:])
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(src[read])
		}
		if written+utf8.RuneLen(r) > len(dst) {
			return written, read, transform.ErrShortDst
		}
		written += utf8.EncodeRune(dst[written:], r)
		read += size
	}
	return written, read, nil
}
