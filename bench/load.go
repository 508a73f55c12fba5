package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	connections = 32
	bodyBytes   = 1024
	keyword     = "parcel"
)

var letters = rand.New(rand.NewPCG(1, 1))

func word(length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = 'a' + byte(letters.IntN(26))
	}
	return string(text)
}

var vocabulary = func() []string {
	words := make([]string, 2000)
	for i := range words {
		words[i] = word(2 + letters.IntN(6))
	}
	return words
}()

// bodyOf makes a body of an exact size, with random words and then the keyword between its two ends.
func bodyOf(size int, start, end string) string {
	text := start
	for len(text) < size {
		text += vocabulary[letters.IntN(len(vocabulary))] + " "
	}
	end = " " + keyword + end
	return text[:size-len(end)] + end
}

// bodiesOf makes bodies that differ from each other, so that the store cannot compress them away.
func bodiesOf(start, end string) []string {
	list := make([]string, 1000)
	for i := range list {
		list[i] = bodyOf(bodyBytes, start, end)
	}
	return list
}

const questionStart, questionEnd = `{"payload":{"question":"`, `"}}`

var bodies = bodiesOf(questionStart, questionEnd)

//go:embed load.lua
var script string

// traffic is what wrk sends.
type traffic struct {
	path   string
	bodies []string
	// tokens take turns as the credential. Without any, the server's key is sent.
	tokens []string
	// lua is added to the end of load.lua.
	lua string
	// length is that of a round, unless it is set.
	length time.Duration
}

// figures are what load.lua prints.
type figures struct {
	Requests, Errors  int64
	Seconds, MedianUS float64
}

func (f figures) rate() float64 { return float64(f.Requests) / f.Seconds }

// load sends the usual bodies to a server for one round.
func (b *bench) load(s server, path string, connections int) figures {
	return b.runWrk(s, traffic{path: path, bodies: bodies}, connections)
}

func (b *bench) runWrk(s server, t traffic, connections int) figures {
	scriptFile := write(b.dir, "load.lua", script+t.lua)
	bodiesFile := write(b.dir, "bodies", strings.Join(t.bodies, "\n"))
	keysFile := write(b.dir, "keys", cmp.Or(strings.Join(t.tokens, "\n"), s.key)+"\n")
	wrk := exec.CommandContext(b.ctx, "wrk", "-t1", fmt.Sprint("-c", connections),
		fmt.Sprintf("-d%.0f", cmp.Or(t.length, b.round).Seconds()), "--timeout", "30", "-s", scriptFile,
		s.url+t.path, "--", bodiesFile, keysFile)
	output, err := wrk.CombinedOutput()
	if err != nil {
		check(fmt.Errorf("wrk at %s: %w: %.1000s", s.url, err, output))
	}
	_, last, _ := strings.Cut(string(output), "FIGURES ")
	var f figures
	check(json.Unmarshal([]byte(last), &f))
	if f.Errors > 0 || f.Requests == 0 {
		check(fmt.Errorf("%d of %d requests to %s failed", f.Errors, f.Requests, s.url))
	}
	return f
}

func (b *bench) route(s server, connections int) figures {
	return b.send(s, traffic{path: "/route", bodies: bodies}, connections)
}

// send loads a server for one round, and checks that every answer came from the agent.
func (b *bench) send(s server, t traffic, connections int) figures {
	before := s.agent.answered()
	f := b.runWrk(s, t, connections)
	arrived := s.agent.answered() - before
	if arrived < f.Requests {
		check(fmt.Errorf("%s gave %d answers, but only %d requests reached the agent", s.url, f.Requests, arrived))
	}
	return f
}

func (b *bench) rateOf(s server) func() float64 {
	return func() float64 { return b.route(s, connections).rate() }
}

// post sends one request. Any answer but 200 is an error.
func post(ctx context.Context, web *http.Client, s server, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.key)
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}

// inTurns repeats each measurement for every round. They take turns, so that a slow spell affects them all alike.
func inTurns[T any](rounds int, measurements ...func() T) [][]T {
	samples := make([][]T, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			samples[i] = append(samples[i], measure())
			time.Sleep(time.Second) // lets this server's compactions end before the next is measured
		}
	}
	return samples
}

// medians returns each measurement's median over the rounds.
func (b *bench) medians(measurements ...func() float64) (medians []float64) {
	for _, sample := range inTurns(b.rounds, measurements...) {
		medians = append(medians, percentile(sample, 50))
	}
	return medians
}

// percentile sorts the values, and returns the one that so many percent of them come before.
func percentile(values []float64, percent int) float64 {
	slices.Sort(values)
	return values[len(values)*percent/100]
}
