package stacktest

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
)

// The stand-ins of a stack's account and of its WebSocket API.
const (
	Region    = "us-east-1"
	Account   = "123456789012"
	SocketAPI = "f6g7h8i9j0"
)

// ARN names a resource of the account.
func ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + Account + ":" + resource
}

// Template is template.yaml as SAM translates it, with enough of CloudFormation to work out its values.
type Template struct {
	gjson.Result
	// values holds each parameter, Ref and attribute that is known. Any other stands for itself.
	values map[string]string
	// paths are those of the REST API. They are read once, since every request looks at them.
	paths map[string]gjson.Result
}

// LoadTemplate reads the template, with the given parameters and resources.
func LoadTemplate(t testing.TB, values map[string]string) Template {
	t.Helper()
	response, err := http.Get(os.Getenv("REACH_TEST_AWS") + "/_template")
	require.NoError(t, err, "run tests with the build tag aws through scripts/test-aws")
	defer response.Body.Close()
	var document json.RawMessage
	require.NoError(t, json.NewDecoder(response.Body).Decode(&document))
	tp := Template{Result: gjson.ParseBytes(document), values: map[string]string{
		"AWS::Partition": "aws",
		"AWS::Region":    Region,
		"AWS::AccountId": Account,
		"AWS::URLSuffix": "amazonaws.com",
		"AWS::StackName": "test",
	}}
	for name, parameter := range tp.Get("Parameters").Map() {
		tp.values[name] = parameter.Get("Default").String()
	}
	maps.Copy(tp.values, values)
	tp.paths = tp.Properties("Api").Get("Body.paths").Map()
	return tp
}

// TemplateOf is LoadTemplate for the resources of a stack.
func TemplateOf(t testing.TB, stack *awstest.Stack, parameters map[string]string) Template {
	t.Helper()
	values := map[string]string{
		"Table":          stack.Table,
		"Table.Arn":      ARN("dynamodb", "table/"+stack.Table),
		"Bucket":         stack.Bucket,
		"Bucket.Arn":     "arn:aws:s3:::" + stack.Bucket,
		"AdminKeySecret": stack.AdminSecret,
		"SocketApi":      SocketAPI,
	}
	for name, id := range map[queue.Name]string{
		queue.Requests: "Request",
		queue.Priority: "Priority",
		queue.Events:   "Event",
	} {
		values[id+"Queue"], values[id+"Queue.Arn"] = stack.Queues[name], QueueARN(stack, name)
		values[id+"DeadLetterQueue"], values[id+"DeadLetterQueue.Arn"] = stack.Queues[name.Dead()], QueueARN(
			stack,
			name.Dead(),
		)
	}
	maps.Copy(values, parameters)
	return LoadTemplate(t, values)
}

func (tp Template) lookup(name string) string {
	if value, known := tp.values[name]; known {
		return value
	}
	return name
}

var placeholder = regexp.MustCompile(`\$\{[^}]+\}`)

// each evaluates a value to a flat list: of one item for a scalar, and of none for AWS::NoValue.
func (tp Template) each(value gjson.Result) (items []gjson.Result) {
	texts := func(texts ...string) []gjson.Result {
		for _, text := range texts {
			items = append(items, gjson.Result{Type: gjson.String, Str: text})
		}
		return items
	}
	switch fields := value.Map(); {
	case !value.Exists(), fields["Ref"].Str == "AWS::NoValue":
		return nil
	case value.IsArray():
		for _, item := range value.Array() {
			items = append(items, tp.each(item)...)
		}
		return items
	case fields["Ref"].Exists():
		return texts(tp.lookup(fields["Ref"].Str))
	case fields["Fn::GetAtt"].Exists():
		return texts(tp.lookup(strings.Join(tp.Texts(fields["Fn::GetAtt"]), ".")))
	case fields["Fn::Sub"].Exists():
		return texts(placeholder.ReplaceAllStringFunc(fields["Fn::Sub"].Str, func(name string) string {
			return tp.lookup(name[2 : len(name)-1])
		}))
	case fields["Fn::Split"].Exists():
		arguments := tp.Texts(fields["Fn::Split"])
		return texts(strings.Split(arguments[1], arguments[0])...)
	case fields["Fn::If"].Exists():
		arguments := fields["Fn::If"].Array()
		if tp.Holds(tp.Get("Conditions." + arguments[0].Str)) {
			return tp.each(arguments[1])
		}
		return tp.each(arguments[2])
	}
	return []gjson.Result{value}
}

// Texts evaluates a value to a list of texts.
func (tp Template) Texts(value gjson.Result) (texts []string) {
	for _, item := range tp.each(value) {
		texts = append(texts, item.String())
	}
	return texts
}

// Text evaluates a value to one text.
func (tp Template) Text(value gjson.Result) string { return strings.Join(tp.Texts(value), ",") }

// Holds evaluates a condition, or the assertion of a rule.
func (tp Template) Holds(condition gjson.Result) bool {
	fields := condition.Map()
	if sides := fields["Fn::Equals"].Array(); len(sides) == 2 {
		return tp.Text(sides[0]) == tp.Text(sides[1])
	}
	if not := fields["Fn::Not"].Array(); len(not) == 1 {
		return !tp.Holds(not[0])
	}
	if alternatives := fields["Fn::Or"].Array(); len(alternatives) > 0 {
		return slices.ContainsFunc(alternatives, tp.Holds)
	}
	return !slices.ContainsFunc(fields["Fn::And"].Array(), func(part gjson.Result) bool { return !tp.Holds(part) })
}

// Properties gives a resource's properties.
func (tp Template) Properties(logicalID string) gjson.Result {
	return tp.Get("Resources." + logicalID + ".Properties")
}

// OfType lists the resources of a type.
func (tp Template) OfType(kind string) (logicalIDs []string) {
	for id, resource := range tp.Get("Resources").Map() {
		if resource.Get("Type").Str == kind {
			logicalIDs = append(logicalIDs, id)
		}
	}
	return logicalIDs
}

// LogicalID gives a function's name in the template.
func LogicalID(function string) string {
	return strings.ToUpper(function[:1]) + function[1:] + "Function"
}

// Environment gives the variables that the template declares for a function.
func (tp Template) Environment(function string) map[string]string {
	variables := map[string]string{}
	for name, value := range tp.Properties(LogicalID(function)).Get("Environment.Variables").Map() {
		variables[name] = tp.Text(value)
	}
	return variables
}

// Grant is one action that a role allows on some resources.
type Grant struct {
	Policy, Action string
	Resources      []string
}

// Covers reports whether the grant allows an action on a resource.
func (g Grant) Covers(action, resource string) bool {
	return g.Action == action && slices.ContainsFunc(g.Resources, func(allowed string) bool {
		prefix, wild := strings.CutSuffix(allowed, "*")
		return allowed == resource || wild && strings.HasPrefix(resource, prefix)
	})
}

// Grants lists what a function's role allows.
func (tp Template) Grants(function string) (grants []Grant) {
	role := tp.Properties(strings.TrimSuffix(tp.Text(tp.Properties(LogicalID(function)).Get("Role")), ".Arn"))
	policies := map[string]gjson.Result{}
	for _, id := range tp.Texts(role.Get("ManagedPolicyArns")) {
		policies[id] = tp.Properties(id)
	}
	for _, inline := range tp.each(role.Get("Policies")) {
		policies[inline.Get("PolicyName").Str] = inline
	}
	for name, policy := range policies {
		for _, statement := range tp.each(policy.Get("PolicyDocument.Statement")) {
			for _, action := range tp.Texts(statement.Get("Action")) {
				if statement.Get("Effect").Str == "Allow" {
					grants = append(grants, Grant{name, action, tp.Texts(statement.Get("Resource"))})
				}
			}
		}
	}
	return grants
}

var integrated = regexp.MustCompile(`functions/(\w+)Function\.Arn/`)

// resourcePattern turns a resource such as /tasks/{id}/{proxy+} into a regular expression.
var resourcePattern = strings.NewReplacer("{proxy+}", ".+", "{id}", "[^/]+", ".", `\.`)

// GatewayRoute finds a path's resource as API Gateway does: part by part, it prefers a name to a variable.
func (tp Template) GatewayRoute(path string) (resource, function string) {
	path = "/" + strings.Trim(path, "/")
	// A brace sorts after every letter.
	for _, candidate := range slices.Sorted(maps.Keys(tp.Resources())) {
		if regexp.MustCompile("^" + resourcePattern.Replace(candidate) + "$").MatchString(path) {
			return candidate, tp.FunctionOf(candidate)
		}
	}
	return "", ""
}

// Resources gives the REST API's paths.
func (tp Template) Resources() map[string]gjson.Result { return tp.paths }

// Integration says how the gateway calls the function of a path.
func (tp Template) Integration(resource string) gjson.Result {
	return tp.Resources()[resource].Get("x-amazon-apigateway-any-method.x-amazon-apigateway-integration")
}

// FunctionOf names the function of a path.
func (tp Template) FunctionOf(resource string) string {
	return strings.ToLower(integrated.FindStringSubmatch(tp.Text(tp.Integration(resource).Get("uri")))[1])
}

// Streams reports whether the gateway expects a resource's function to stream.
func (tp Template) Streams(resource string) bool {
	return tp.Text(tp.Integration(resource).Get("responseTransferMode")) == "STREAM"
}
