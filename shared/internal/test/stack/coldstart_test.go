//go:build aws

package stack

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

// BenchmarkColdStart times the route bootstrap from its start to its first answer, in turns with a bare
// function that makes one DynamoDB call. It reports medians.
//
//	scripts/test-aws ./shared/internal/test/stack -run '^$' -bench ColdStart -benchtime 30x
func BenchmarkColdStart(b *testing.B) {
	require.NoError(b, stacktest.Build(bootstraps, "./shared/internal/test/stack/testdata/bare"))
	s := deploy(b, nil)
	s.register("orders", s.serveAgent(always(`{"answer":"today"}`)))
	const request = `{"receiver":"orders","payload":{"question":"Where is order 12345?"}}`
	key := s.clientKey()
	_, event := s.request(key, "POST /route", request)
	_, laterCalls := s.coldCalls(key, request, 2)

	for _, store := range []struct{ name, endpoint string }{
		{"moto", s.Endpoint}, {"0ms", replay(b, s.Endpoint, 0)}, {"5ms", replay(b, s.Endpoint, 5*time.Millisecond)},
	} {
		b.Run("store="+store.name, func(b *testing.B) {
			coldStart := func(binary string) (milliseconds, residentMB float64) {
				e := emulate(b, binary, s.environment("route", store.endpoint))
				defer e.stop()
				began := time.Now()
				answer := replyOf(e.invoke(event))
				took := time.Since(began)
				require.Equal(b, http.StatusOK, answer.status, answer.Raw)
				return took.Seconds() * 1e3, e.residentMB()
			}
			coldStart("route") // fills the page cache, and the replay
			coldStart("bare")
			var route, bare, resident []float64
			for b.Loop() {
				took, memory := coldStart("route")
				route, resident = append(route, took), append(resident, memory)
				took, _ = coldStart("bare")
				bare = append(bare, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(route), "route-ms")
			b.ReportMetric(median(bare), "bare-ms")
			b.ReportMetric(median(route)/median(bare), "ratio")
			b.ReportMetric(float64(1+len(laterCalls)), "round-trips")
			b.ReportMetric(slices.Max(resident), "resident-MB")
			b.ReportMetric(strippedMB(b, "route"), "stripped-MB")
		})
	}
}

func TestRouteIsSmall(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register")
	require.Equal(t, http.StatusOK, replyOf(s.sample("route")).status)
	assert.LessOrEqual(t, strippedMB(t, "route"), 28.0)
	assert.LessOrEqual(t, s.function("route").residentMB(), 64.0)
}

var initTrace = regexp.MustCompile(`init (\S+) @.* (\d+) allocs`)

// A package's init runs at every cold start, whether or not the package is used. Its allocations are a measure of its
// work that does not depend on the machine. The dearest are the AWS SDK's, of which DynamoDB's makes 3,200.
func TestNoFunctionDoesMuchBeforeMain(t *testing.T) {
	t.Parallel()
	for _, function := range functions {
		command := exec.Command(filepath.Join(bootstraps, function))
		command.Env = []string{"GODEBUG=inittrace=1"}
		output, _ := command.CombinedOutput() // Outside Lambda, it fails once main has begun.
		total := 0
		for _, line := range initTrace.FindAllStringSubmatch(string(output), -1) {
			allocations, _ := strconv.Atoi(line[2])
			total += allocations
			if !strings.HasPrefix(line[1], "github.com/aws/aws-sdk-go-v2/") {
				assert.LessOrEqual(t, allocations, 1000, "allocations in the init of %s", line[1])
			}
		}
		t.Logf("%s: %d allocations", function, total)
		assert.Positive(t, total, "%s", output)
		assert.LessOrEqual(t, total, 15_000, function)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func strippedMB(t testing.TB, function string) float64 {
	info, err := os.Stat(filepath.Join(bootstraps, function))
	require.NoError(t, err)
	return float64(info.Size()) / 1e6
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// residentMB is the peak of the emulator's one child, as Linux tells it.
func (e *emulator) residentMB() float64 {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file) // a process may have ended since
		isChild := bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", e.process.Pid))
		peak := peakResident.FindSubmatch(status)
		if isChild && peak != nil {
			kilobytes, _ := strconv.ParseFloat(string(peak[1]), 64)
			return kilobytes * 1024 / 1e6
		}
	}
	require.Fail(e.t, "the emulator has no bootstrap running")
	return 0
}

// replay stands for a DynamoDB that takes a fixed time and works in parallel, which moto does neither.
// It repeats moto's first answer to each read, and accepts each write without keeping it.
func replay(t testing.TB, moto string, latency time.Duration) string {
	target, err := url.Parse(moto)
	require.NoError(t, err)
	var answers sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(latency)
		body, _ := io.ReadAll(r.Body)
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutItem") {
			fmt.Fprint(w, "{}")
			return
		}
		answer, known := answers.Load(string(body))
		if !known {
			first := httptest.NewRecorder()
			r.Body = io.NopCloser(bytes.NewReader(body))
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(first, r)
			answer, _ = answers.LoadOrStore(string(body), first.Body.String())
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
