//go:build aws

package stack

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// warm gives the calls of a request that found every cache filled. On a busy machine one may run out
// between two requests, so it takes the fewest of several.
func (i *instance) warm(request func()) []awsCall {
	var tries [][]awsCall
	for range 6 {
		tries = append(tries, i.aws.during(request))
	}
	return slices.MinFunc(tries, func(a, b []awsCall) int { return len(a) - len(b) })
}

// itemBytes is an item's size as DynamoDB bills it, of all its attributes or of the named ones.
func itemBytes(item gjson.Result, only ...string) (size int) {
	for name, value := range item.Map() {
		if only == nil || slices.Contains(only, name) {
			binary, _ := base64.StdEncoding.DecodeString(value.Get("B").Str)
			size += len(name) + len(value.Get("S").Str) + len(binary)
			if digits := len(value.Get("N").Str); digits > 0 {
				size += (digits+1)/2 + 1
			}
		}
	}
	return size
}

func kilobytes(size int) int { return (size + 1023) / 1024 }

// writeUnits prices the puts that create and then replace one item, by the template's indexes.
func (s *stack) writeUnits(puts []awsCall) (units int) {
	var old gjson.Result
	for _, put := range puts {
		item := put.body.Get("Item")
		units += kilobytes(max(itemBytes(old), itemBytes(item)))
		for _, index := range s.template.Properties("Table").Get("GlobalSecondaryIndexes").Array() {
			keys := s.template.Texts(index.Get("KeySchema.#.AttributeName"))
			projected := s.template.Texts(index.Get("Projection.NonKeyAttributes"))
			differs := func(name string) bool { return old.Get(name).Raw != item.Get(name).Raw }
			entry := func(of gjson.Result) int {
				if !of.Get(keys[0]).Exists() {
					return 0
				}
				return kilobytes(itemBytes(of, slices.Concat(keys, projected, []string{"p", "s"})...))
			}
			if slices.ContainsFunc(keys, differs) {
				units += entry(old) + entry(item)
			} else if slices.ContainsFunc(projected, differs) {
				units += entry(item)
			}
		}
		old = item
	}
	return units
}

func padded(format string) string {
	return fmt.Sprintf(format, strings.Repeat("x", 200-len(format)+len("%s")))
}

func TestAWarmRouteMakesTwoWritesOfTenUnitsAtMost(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.register("orders", s.serveAgent(always(padded(`{"answer":"%s"}`))))
	s.must(adminKey, "PUT /rules/parcels", `{"match":{"payload.keywords":["parcel"]},"target":"orders"}`)
	key := s.clientKey()
	for stage, request := range map[string]string{
		"direct": padded(`{"receiver":"orders","payload":{"question":"%s"}}`),
		"rule":   padded(`{"payload":{"question":"parcel %s"}}`),
	} {
		calls := s.function("route").warm(func() { s.must(key, "POST /route", request) })
		require.Equal(t, []string{"dynamodb:PutItem", "dynamodb:PutItem"}, actions(calls), stage)
		units := s.writeUnits(calls)
		t.Logf("%s: %d write units; the finished task is %d bytes", stage, units, itemBytes(calls[1].body.Get("Item")))
		assert.LessOrEqual(t, units, 10, stage)
	}
	assert.NotContains(t, actions(s.function("route").aws.made()), "secretsmanager:GetSecretValue",
		"only the admin key needs the secret")
}

func TestAQueuedTaskMakesThreeWritesAndOneMessage(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.register("orders", s.serveAgent(always(padded(`{"answer":"%s"}`))))
	key := s.clientKey()
	s.must(key, "POST /tasks", padded(`{"receiver":"orders","payload":{"question":"%s"}}`))
	s.workUntil(func() bool { return s.must(key, "GET /tasks", "").Get("tasks.0.status").Str == "succeeded" })
	calls := append(s.function("route").aws.made(), s.function("dispatch").aws.made()...)
	writes := slices.DeleteFunc(calls, func(c awsCall) bool {
		return c.action == "dynamodb:GetItem" || c.action == batchGet || c.action == query
	})
	want := []string{"dynamodb:PutItem", "dynamodb:PutItem", "dynamodb:PutItem", "sqs:SendMessage"}
	require.Equal(t, want, actions(writes))
	puts := slices.DeleteFunc(writes, func(c awsCall) bool { return c.action == "sqs:SendMessage" })
	t.Logf("%d write units", s.writeUnits(puts))
}

func TestAHeartbeatIsOneWrite(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	token := s.register("orders", s.serveAgent(always("1")))
	calls := s.function("register").warm(func() { s.must(token, "POST /heartbeat", `{"id":"orders"}`) })
	t.Logf("calls: %v; the item is %d bytes", actions(calls), itemBytes(calls[len(calls)-1].body.Get("Item")))
	writes := slices.DeleteFunc(calls, func(c awsCall) bool { return c.action == "dynamodb:GetItem" })
	require.Equal(t, []string{"dynamodb:PutItem"}, actions(writes))
	assert.Equal(t, 1, s.writeUnits(writes))
}

func TestFinishedTasksCostTheSweepNothing(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.register("orders", s.serveAgent(always("1")))
	sweep := func() []string {
		calls := s.function("sweep").warm(func() { s.sample("sweep") })
		counts := map[string]int{}
		for _, call := range calls {
			counts[call.action]++
		}
		t.Logf("calls: %v", counts)
		// The probes and the training each list the agents. If they ask at the same moment, they share one query.
		others := slices.DeleteFunc(slices.Clone(calls), listsAgents)
		assert.Contains(t, []int{1, 2}, len(calls)-len(others), "queries that list the agents")
		return actions(others)
	}
	idle := sweep()
	for range 30 {
		s.must(adminKey, "POST /route", `{"receiver":"orders","payload":1}`)
	}
	assert.Equal(t, idle, sweep())
}

// listsAgents reports whether a call queries the partition in which the heartbeat records are stored.
func listsAgents(call awsCall) bool {
	return call.action == "dynamodb:Query" && strings.Contains(call.body.Raw, `"rpulses"`)
}
