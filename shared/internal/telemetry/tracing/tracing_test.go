package tracing

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	trace  = "5759e988bd862e3fe1be46a994272793"
	root   = "1-5759e988-bd862e3fe1be46a994272793"
	parent = "53995c3f42cd8ad8"
)

func TestHeadersRoundTrip(t *testing.T) {
	sampled := Span{Trace: trace, ID: parent, Sampled: true}
	assert.Equal(t, "Root="+root+";Parent="+parent+";Sampled=1", sampled.XRay())
	assert.Equal(t, "00-"+trace+"-"+parent+"-01", sampled.W3C())
	for _, span := range []Span{sampled, {Trace: trace, ID: parent}} {
		assert.Equal(t, span, ParseXRay(span.XRay()))
		assert.Equal(t, span, ParseW3C(span.W3C()))
	}
	assert.Equal(t, Span{Trace: trace}, ParseXRay("Self=1; Root="+root+";Parent=short;Lineage=a:1"))
	assert.Equal(t, sampled, ParseW3C("01-"+trace+"-"+parent+"-03-more"))
}

func TestAMalformedHeaderIsNoTrace(t *testing.T) {
	for _, header := range []string{"", "Parent=" + parent + ";Sampled=1", "Root=" + root + "0", "Root=" + trace} {
		assert.Zero(t, ParseXRay(header), header)
	}
	for _, header := range []string{
		"", trace, "00-" + strings.Repeat("0", 32) + "-" + parent + "-01", "00-" + trace + "-" + parent + "-011",
	} {
		assert.Zero(t, ParseW3C(header), header)
	}
	assert.Empty(t, Span{}.XRay())
}

func TestAnyTraceIDNamesOneValidTrace(t *testing.T) {
	assert.Equal(t, trace, Within(root).Trace)
	assert.Equal(t, trace, Within(trace).Trace)
	for _, id := range []string{"订单 7", "a\r\nb", strings.ToUpper(trace), "1-" + strings.Repeat("z", 33)} {
		span := Within(id)
		assert.Equal(t, span, ParseW3C(span.W3C()), id)
		assert.Equal(t, span.Trace, Within(id).Trace, id)
	}

	made := NewRoot(time.Unix(0x5759e988, 0))
	assert.Regexp(t, `^1-5759e988-[0-9a-f]{24}$`, made)
	assert.Equal(t, made, Within(made).Root())
}

func TestACallersW3CTraceGoesOnBesideXRays(t *testing.T) {
	const own = "4bf92f3577b34da6a3ce929d0e0e4736"
	recorded := Span{Trace: trace, ID: parent, Sampled: true}

	xray, w3c := Headers(WithOrigin(t.Context(), Origin{W3C: Span{Trace: own}}), recorded, own)
	assert.Equal(t, recorded, ParseXRay(xray))
	assert.Regexp(t, "^00-"+own+"-.*-00$", w3c)

	_, w3c = Headers(t.Context(), recorded, "free text")
	assert.Equal(t, recorded, ParseW3C(w3c))
}
