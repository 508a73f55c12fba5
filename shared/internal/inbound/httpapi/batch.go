package httpapi

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type bulkAction func(context.Context, auth.Principal, protocol.BulkRequest) (protocol.BulkResult, error)

// inBulk answers with what an action on many tasks has done.
func inBulk(action bulkAction) Handler {
	return func(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
		request, err := readBulkRequest(r)
		if err != nil {
			return err
		}
		result, err := action(r.Context(), by, request)
		return answer(w, result, err)
	}
}

// bulkBody is a protocol.BulkRequest whose values are still to be read, as those of a query are.
type bulkBody struct {
	Filter map[string]any `json:"filter"`
	DryRun any            `json:"dry_run"`
	Cursor any            `json:"cursor"`
}

// readBulkRequest reads the filter by the rules of GET /tasks. It refuses every name that it does not know, since a
// filter that is passed over would select more tasks.
func readBulkRequest(r *http.Request) (request protocol.BulkRequest, _ error) {
	body, err := readJSON[bulkBody](r, refuseUnknown)
	if err != nil {
		return request, err
	}
	values := r.URL.Query()
	for name := range values {
		if name != "cursor" && name != "dry_run" {
			return request, Invalid("the query takes only cursor and dry_run; put %.60q into the body's filter", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(body.Filter)) {
		if name != "cursor" && !slices.Contains(taskFilterNames, name) {
			return request, Invalid("filter has no field %.60q; it takes %s", name, strings.Join(taskFilterNames, ", "))
		}
		if err := addValue(values, name, body.Filter[name]); err != nil {
			return request, err
		}
	}
	if err := addValue(values, "cursor", body.Cursor); err != nil {
		return request, err
	}
	if err := addValue(values, "dry_run", body.DryRun); err != nil {
		return request, err
	}
	p := params{request: &http.Request{URL: &url.URL{RawQuery: values.Encode()}}}
	request = protocol.BulkRequest{Filter: p.taskFilter(), DryRun: p.flag("dry_run"), Cursor: p.text("cursor")}
	return request, p.err
}

// addValue adds a JSON value to a query. Null adds nothing, and neither does the empty cursor of a first page. Any
// other empty text is refused: it is what a variable that is not set gives, and would drop its part of the filter.
func addValue(values url.Values, name string, value any) error {
	var text string
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		text = strings.TrimSpace(value)
	case bool:
		if !slices.Contains([]string{"open", "root", "dry_run"}, name) {
			return Invalid("%s must be a string", name)
		}
		text = strconv.FormatBool(value)
	default:
		return Invalid("%s must be one string, or true or false", name)
	}
	switch {
	case text == "" && name == "cursor":
	case text == "":
		return Invalid("%s is empty; give it a value, or leave it out", name)
	case values.Has(name) && values.Get(name) != text:
		return Invalid("%s is given twice, with different values", name)
	default:
		values.Set(name, text)
	}
	return nil
}
