package httpapi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The tests' clock stands at the start of the year 2000, in UTC.

func TestTheListTakesTimesAndCodesAsPeopleTypeThem(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.send("POST /tasks/"+f.send("POST /tasks", request).text("task_id")+"/cancel", "")
		for query, count := range map[string]string{
			"since=2000-01-01T00:00:00%2B0000": "1", "since=2000-01-01T00:00:01+0000": "0",
			"until=2000-01-01T02:00:00+02:00": "0", "until=2000-01-01%2000:00:01z": "1",
			"since=1999-12-31&until=9999-01-01": "1", "until=1960-01-01": "0",
			"until=2000-01-01+02:00:00+0200": "0", "until=2000-01-01%2B02:00:01%2B02:00": "1",
			"error_code=task_cancelled": "1", "open=TRUE": "0", "open=false&root": "1",
		} {
			assert.Equal(t, count, f.send("GET /tasks?"+query, "").text("tasks.#"), query)
		}
		for query, message := range map[string]string{
			"since=2000-01-02&until=2000-01-01": "since must be before until",
			"since=yesterday":                   "since must be a time such as",
			"since=2000-01-01T09:00:00":         "since must be a time such as",
			"until=9999-12-31T23:00:00-02:00":   "until must be a time such as",
			"open=maybe":                        "open must be true or false",
		} {
			assert.Contains(t, f.send("GET /tasks?"+query, "").text("payload.error_message"), message, query)
		}
	})
}

func TestABulkRequestThatCouldMeanMoreThanItSaysChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.send("POST /tasks", request)
		for _, c := range []struct{ query, body, message string }{
			{"", ``, "filter is empty"},
			{"", `{"filter":{"open":false,"since":null},"cursor":""}`, "filter is empty"},
			{"", `{"filter":{"open":true,"agent":""}}`, "agent is empty"},
			{"", `{"filter":{"open":true,"since":" "}}`, "since is empty"},
			{"", `{"filter":{"open":true},"dry_run":""}`, "dry_run is empty"},
			{"", `{"filter":{"open":true,"until":"0001-01-01T00:00:00Z"}}`, "until must be a time"},
			{"", `{"filter":{"open":true,"agnet":"other"}}`, `no field "agnet"`},
			{"", `{"filter":{"open":true,"dry_run":true}}`, `no field "dry_run"`},
			{"", `{"filter":{"open":true},"dryrun":true}`, `"dryrun"`},
			{"", `{"filter":{"open":true},"dry_run":"perhaps"}`, "dry_run must be true or false"},
			{"", `{"filter":{"open":true,"agent":["a","b"]}}`, "agent must be one string"},
			{"", `{"filter":{"open":true,"sender":false}}`, "sender must be a string"},
			{"", `{"filter":{"status":"waiting"}}`, "status must be one of"},
			{"", `{"filter":{"open":true},"cursor":"next"}`, "cursor must be"},
			{"?agent=other", `{"filter":{"open":true}}`, `put "agent" into`},
			{"?dry_run=true", `{"filter":{"open":true},"dry_run":false}`, "dry_run is given twice"},
		} {
			refusal := f.send("POST /tasks/cancel"+c.query, c.body)
			assert.Equal(t, "400 INVALID_PARAMS", refusal.refusal(), c.body)
			assert.Contains(t, refusal.text("payload.error_message"), c.message, c.body)
		}
		assert.Equal(t, "1", f.send("POST /tasks/cancel?dry_run", `{"filter":{"open":"true"}}`).text("matched"))
		assert.Equal(t, "1", f.send("GET /tasks?open=true", "").text("tasks.#"))
	})
}

func TestABulkRequestTakesItsCursorInAnyOfThreePlaces(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		for range 3 {
			f.send("POST /tasks", request)
		}
		cursor := f.send("GET /tasks?limit=1", "").text("next")
		for _, c := range [][2]string{
			{"?cursor=" + cursor, `{"dry_run":true}`},
			{"", `{"dry_run":true,"cursor":"` + cursor + `"}`},
			{"", "\uFEFF" + `{"dry_run":"true","filter":{"cursor":"` + cursor + `"}}`},
		} {
			assert.JSONEq(t, `{"matched":2,"started":0}`, f.send("POST /tasks/cancel"+c[0], c[1]).Body.String(), c)
		}
	})
}
