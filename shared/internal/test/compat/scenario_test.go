package compat

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// scenario leaves a task open under the release, and drives it to its outcome under today's code.
// A fixture names its scenarios, so a new one does not concern older fixtures, and an old one must stay.
type scenario struct {
	// name is also the name of the scenario's main task.
	name string
	// stored holds values, by path, that the release's record of that task must have.
	stored fields
	start  func(u user, name string)
	finish func(u user, name string)
}

type fields map[string]string

func (u user) startScenarios(scenarios []scenario) {
	for _, s := range scenarios {
		s.start(u, s.name)
		u.Scenarios = append(u.Scenarios, s.name)
	}
}

// requireStored keeps a fixture from being recorded with a task in another state than its scenario says.
func (u user) requireStored(scenarios []scenario, records storedRecords) {
	for _, s := range scenarios {
		record := records["task/"+u.Tasks[s.name]]
		for path, want := range s.stored {
			require.Equal(u, want, gjson.Get(record, "task."+path).String(), "%s of %s: %.3000s", path, s.name, record)
		}
	}
}

// finishScenarios finishes those of the scenarios that the fixture holds, and strikes them off its list.
func (u user) finishScenarios(scenarios []scenario) {
	for _, s := range scenarios {
		i := slices.Index(u.Scenarios, s.name)
		if i >= 0 {
			u.Scenarios = slices.Delete(u.Scenarios, i, i+1)
			u.run(s.name, func(u user) { s.finish(u, s.name) })
		}
	}
}

// finished is the payload with which a working agent reports its success.
const finished = `{"status":"succeeded","answer":"Done."}`

// payloadOf is the payload of the named request.
func payloadOf(name string) string { return fmt.Sprintf(`{"name":%q}`, name) }

// submitAndAwait is the start of a scenario that sends a request and waits for a value in its task.
func submitAndAwait(requestFields, path, want string) func(user, string) {
	return func(u user, name string) {
		u.submit(name, requestFields)
		u.await(name, path, want)
	}
}

// submitAndHang is the start of a scenario that sends a request and waits until a slow agent is called.
func submitAndHang(requestFields, agent string) func(user, string) {
	return func(u user, name string) {
		u.submit(name, requestFields)
		u.awaitCalls(agent, 1)
	}
}

// answeredBy is the finish of a scenario whose task needs nothing but the router's own work.
func answeredBy(agent string) func(user, string) {
	return func(u user, name string) { u.awaitResult(name, echo(agent, payloadOf(name))) }
}

// A task that is set aside gets a second entry in its history.
const historyLength = "history.#"
