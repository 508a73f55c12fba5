package restapi

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/test/lambdatest"
)

// invocation is a streamed response as the runtime has it. Its tests run on synctest's clock.
type invocation struct {
	lambdatest.Prelude
	body *bufio.Reader
	io.Closer
	exits chan string
}

func invoke(t *testing.T, line string, handler http.HandlerFunc) invocation {
	t.Helper()
	api := httpapi.New(httpapi.Options{AdminKey: func(context.Context) (string, error) { return "key", nil }})
	api.HandlePublic("GET /page/", handler)
	exits := make(chan string, 1)
	s := streamer{api: api, exit: func(reason string) { exits <- reason }, sendSpans: func() {}}

	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	t.Cleanup(cancel)
	method, path, _ := strings.Cut(line, " ")
	called := events.APIGatewayProxyRequestContext{Path: "/prod" + path}
	response := s.handle(ctx, event{HTTPMethod: method, Path: path, RequestContext: called})
	body := bufio.NewReader(response)
	prelude, err := lambdatest.ReadPrelude(body)
	require.NoError(t, err)
	return invocation{Prelude: prelude, body: body, Closer: response, exits: exits}
}

func (i invocation) readAndClose(t *testing.T) string {
	t.Helper()
	rest, err := io.ReadAll(i.body)
	require.NoError(t, err)
	require.NoError(t, i.Close())
	return string(rest)
}

func writeAndFlush(w http.ResponseWriter, text string) error {
	if _, err := io.WriteString(w, text); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// writeUntilGone is a stream without an end.
func writeUntilGone(w http.ResponseWriter, r *http.Request) {
	for writeAndFlush(w, "more\n") == nil {
		continue
	}
	<-r.Context().Done()
}

func TestAnInvocationLastsUntilItsSpansAreSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := false
		s := streamer{api: httpapi.New(httpapi.Options{}), sendSpans: func() {
			time.Sleep(time.Second)
			sent = true
		}}
		response := s.handle(t.Context(), event{HTTPMethod: http.MethodGet, Path: "/"})
		_, err := io.ReadAll(response)
		require.NoError(t, err)
		assert.True(t, sent)
		require.NoError(t, response.Close())
	})
}

func TestAFlushGoesOutWhileTheHandlerRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mayFinish := make(chan struct{})
		got := invoke(t, "GET /page/", func(w http.ResponseWriter, r *http.Request) {
			deadline, _ := r.Context().Deadline()
			assert.Equal(t, 15*time.Minute-wrapUpTime, time.Until(deadline))
			w.Header().Set("Content-Type", "text/event-stream")
			assert.NoError(t, writeAndFlush(w, "first\n"))
			<-mayFinish
			_, _ = io.WriteString(w, "last\n")
		})
		assert.Equal(t, http.StatusOK, got.StatusCode)
		assert.Equal(t, "text/event-stream", got.MultiValueHeaders.Get("Content-Type"))
		assert.NotContains(t, got.MultiValueHeaders, "Content-Length")
		first, err := got.body.ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "first\n", first)

		time.Sleep(10 * readerPatience) // A silent agent is not a reader who has stopped.
		close(mayFinish)
		assert.Equal(t, "last\n", got.readAndClose(t))
		time.Sleep(10 * readerPatience)
		assert.Empty(t, got.exits)
	})
}

func TestAResponseThatIsNeverFlushedGoesOutWholeWithItsLength(t *testing.T) {
	large := strings.Repeat("\xff", 3*partBytes+1)
	writeLarge := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, large) }
	noContent := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
	for _, c := range []struct {
		line         string
		handler      http.HandlerFunc
		status       int
		length, body string
	}{
		{"GET /page/", writeLarge, http.StatusOK, "98305", large},
		{"HEAD /page/", writeLarge, http.StatusOK, "98305", ""},
		{"GET /page/", noContent, http.StatusNoContent, "0", ""},
		{"GET /page/", func(http.ResponseWriter, *http.Request) {}, http.StatusOK, "0", ""},
		{"HEAD /page/", writeUntilGone, http.StatusOK, "", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			got := invoke(t, c.line, c.handler)
			assert.Equal(t, c.status, got.StatusCode)
			assert.Equal(t, c.length, got.MultiValueHeaders.Get("Content-Length"))
			assert.Equal(t, c.body, got.readAndClose(t))
		})
	}
}

func TestAStreamingFunctionRefusesAndRedirectsAsABufferedOneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		panics := func(http.ResponseWriter, *http.Request) { panic("a bug") }
		for _, line := range []string{"GET /100%", "GET /nowhere", "PUT /page/", "GET /page/", "GET /page"} {
			method, path, _ := strings.Cut(line, " ")
			called := events.APIGatewayProxyRequestContext{Path: "/prod" + path}
			want := serve(t, "GET /page/", panics, event{HTTPMethod: method, Path: path, RequestContext: called})
			got := invoke(t, line, panics)
			got.MultiValueHeaders.Del("Content-Length")
			assert.Equal(t, want.StatusCode, got.StatusCode, line)
			assert.EqualValues(t, want.MultiValueHeaders, got.MultiValueHeaders, line)
			assert.Equal(t, gjson.Get(want.Body, "payload").Raw, gjson.Get(got.readAndClose(t), "payload").Raw, line)
		}
	})
}

func TestAPanicInTheMiddleEndsTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := invoke(t, "GET /page/", func(w http.ResponseWriter, _ *http.Request) {
			assert.NoError(t, writeAndFlush(w, "first\n"))
			panic("a bug")
		})
		assert.Equal(t, http.StatusOK, got.StatusCode)
		assert.Regexp(t, "^first\n", got.readAndClose(t))
	})
}

// Lambda freezes an instance once its invocation is over, and with it any call to an agent.
func TestAnInvocationOutlastsItsHandlerWhenTheReaderIsGone(t *testing.T) {
	const callTime = 10 * time.Minute
	streamAndCall := func(w http.ResponseWriter, r *http.Request) {
		callEnded := time.After(callTime)
		writeUntilGone(w, r)
		<-callEnded
	}
	t.Run("the runtime API breaks the upload off", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			require.NoError(t, invoke(t, "GET /page/", streamAndCall).Close())
			assert.Equal(t, callTime, time.Since(began))
		})
	})
	t.Run("the reader pauses for too long", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			got := invoke(t, "GET /page/", streamAndCall)
			time.Sleep(readerPatience + time.Second)
			rest, err := io.ReadAll(got.body)
			require.NoError(t, err)
			assert.Empty(t, rest, "it has been cut off")
			assert.Equal(t, callTime, time.Since(began))
			require.NoError(t, got.Close())
		})
	})
	t.Run("the reader never reads", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			assert.Contains(t, <-invoke(t, "GET /page/", streamAndCall).exits, "stopped reading")
			assert.Equal(t, callTime+uploadPatience, time.Since(began))
		})
	})
}

func TestASlowReaderGetsALargeResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const parts = 10
		got := invoke(t, "GET /page/", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, parts*partBytes))
		})
		for range parts {
			time.Sleep(readerPatience - time.Second)
			_, err := got.body.Discard(partBytes)
			require.NoError(t, err)
		}
		assert.Empty(t, got.readAndClose(t))
	})
}
