package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// upstream is an agent as the servers in front of it see it.
type upstream struct {
	address string
	// answered counts the requests that it has answered so far.
	answered func() int64
}

func (u upstream) url() string { return "http://" + u.address }

// direct is for a load with no server between.
func (u upstream) direct() server { return server{url: u.url(), agent: u} }

func (a *agent) upstream() upstream { return upstream{address: a.address, answered: a.answered.Load} }

// startCheapAgent has nginx give the Go agent's reply. It takes so little of the processor that it hides nothing of
// what the server in front of it costs.
func (b *bench) startCheapAgent() upstream {
	return b.startFixedReplies(fixedReply("/", "application/json", string(reply)))
}

// fixedReply is a location for nginx. The body must hold no single quote, backslash or dollar sign.
func fixedReply(path, contentType, body string) string {
	return fmt.Sprintf("location %s { default_type %s; return 200 '%s'; }\n", path, contentType, body)
}

func (b *bench) startFixedReplies(locations string) upstream {
	s := b.startNginx("", locations+"location = /status { stub_status; }")
	var readings int64
	answered := func() int64 {
		readings++ // nginx counts these requests too.
		return requestsSeenBy(s) - readings
	}
	return upstream{address: strings.TrimPrefix(s.url, "http://"), answered: answered}
}

// requestsSeenBy reads nginx's stub_status page.
func requestsSeenBy(nginx server) int64 {
	response, err := http.Get(nginx.url + "/status")
	check(err)
	defer response.Body.Close()
	_, counters, _ := strings.Cut(string(must(io.ReadAll(response.Body))), "requests\n")
	var accepted, handled, requests int64
	must(fmt.Sscan(counters, &accepted, &handled, &requests))
	return requests
}
