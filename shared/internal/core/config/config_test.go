package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const sample = `registry: {heartbeat_interval: 0.5, storage_backend: redis}
router:
  strategy: Least_Loaded
  max_retries: 0
  rules:
    - name: rule1
      match: {labels: {tier: 1, zip: 007, v: 1.10}, payload.id: 9007199254740993}
      target: orders
      fallback: "role:care"
rules:
  - &vip
    name: vip
    match: {payload.keywords: [complaint, 投诉]}
    action: {type: FANOUT, targets: [a, {labels: {n: 2}}], wait: first}
  - {<<: *vip, name: vip_copy, enabled: no}
intents:
  order: {examples: [12345, true, "", "two\n lines ", "null", "<<"]}
agents:
  - id: orders
    endpoint: http://127.0.0.1:9101
    capabilities: [order, care]
    headers: {Authorization: Bearer hunter2}
    schemas: {order: {type: object, required: [id]}}
`

func parse(t *testing.T, src string) protocol.Config {
	t.Helper()
	cfg, _, err := Parse([]byte(src))
	require.NoError(t, err)
	return cfg
}

func TestParseNormalizes(t *testing.T) {
	cfg, source, err := Parse([]byte(sample))
	require.NoError(t, err)
	require.Len(t, source.Warnings, 2)
	want := `{"name":"rule1","match":{"labels":{"tier":1,"zip":"007","v":1.10},"payload.id":9007199254740993},` +
		`"action":{"type":"forward","target":"orders","fallback":["role:care"]}}`
	require.Equal(t, want, string(jsontext.Raw(cfg.Rules[2])))
	require.Equal(t, cfg.Rules[0].Action, cfg.Rules[1].Action)
	require.False(t, *cfg.Rules[1].Enabled)
	require.Equal(t, []string{"12345", "true", "two\n lines ", "null", "<<"}, cfg.Intents["order"].Examples)

	snapshot, err := Compile(cfg)
	require.NoError(t, err)
	require.Equal(t, "order", snapshot.Agents["orders"].MainCapability)
	require.Equal(t, Settings{
		HeartbeatInterval: 500 * time.Millisecond, HeartbeatTimeout: 1500 * time.Millisecond,
		DefaultTimeout: 30 * time.Second, ConnectTimeout: 5 * time.Second, ChainTimeout: 90 * time.Second,
		TaskTimeout: time.Hour, TaskRetention: 7 * 24 * time.Hour, RetryDelay: time.Second,
		MaxDepth: 10, AsyncMaxAttempts: 5, ContextQuota: 4000, Strategy: protocol.StrategyLeastLoaded,
		Sticky: true, Memory: true,
		MaxTreeTasks: 1000,
	}, snapshot.Settings)
}

func TestEverySpellingGivesTheSameConfig(t *testing.T) {
	want := parse(t, sample)
	written, err := YAML(want)
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	for _, src := range []string{
		string(written), "\uFEFF" + string(jsontext.Raw(want)), "\uFEFF" + sample, wide,
		strings.ReplaceAll(sample, "\n", "\r\n"), "---\n" + sample + "---\n",
	} {
		require.Equal(t, want, parse(t, src))
	}
	require.Zero(t, parse(t, "{}"))
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	bomb := []byte("a0: &a0 [x,x,x,x,x,x,x,x,x]\n")
	for i := range 12 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, c := range [][2]string{
		{"", "empty"}, {"# nothing\n", "empty"}, {"null", "empty"}, {"[]", "found a list"}, {"a: \xe9", "UTF-8"},
		{"router:\n  stratgy: random", `line 2: router: unknown key "stratgy"; did you mean "strategy"?`},
		{"{\n\"router\": {\n\"max_dept\": 1}}", `line 3: router: unknown key "max_dept"; did you mean "max_depth"?`},
		{"router:\n  strategy: fastst", `line 2: router.strategy: unknown value "fastst"; did you mean "fastest"?`},
		{"router:\n  default_timeout: 30x", "line 2: router.default_timeout: expected a number of seconds"},
		{"router: {max_tree_tasks: -1}", "between 0 and 1000000"},
		{"router: {max_depth: -1}", "between 0 and 100"}, {"router: {chain_timeout: .nan}", "expected a number"},
		{"router: {task_retention: 31536001}", "31536000"},
		{"registry: {heartbeat_timeout: 10}", "longer than heartbeat_interval"},
		{"rules: []\nrules: []", "line 2: the key \"rules\" already stands on line 1"},
		{"rules: []\n---\nagents: []", "second document"}, {"rules:\n\t- a", "line 2 is indented with a tab"},
		{"router:\n  max_depth:\u00a05\n  max_retries: 1", "line 2 has a no-break"},
		{"```yaml\n{}\n```", "Markdown fence"}, {"// note\n{\n\"rules\": []}", "// comment"},
		{"router：{}", "ASCII colon"},
		{"rules:\n- {name: a, target: x}\n- {name: a, target: x}", `line 3: rule "a": rules[1].name: is a duplicate`},
		{"rules:\n- name: a", "target: is required"}, {"rules:\n- target: a", "name: is required"},
		{"rules:\n- name: a\n  target: a b", `line 3: rule "a": rules[0].action.target: "a b" may hold only`},
		{"router:\n rules:\n - name: a\n   match:\n    lables: {}",
			`line 5: rule "a": rules[0].match.lables: unknown key; did you mean "labels"?`},
		{"rules:\n- name: a\n  match:\n    labels:\n      x: {regex: (}",
			"line 5: rule \"a\": rules[0].match.labels.x: error parsing regexp"},
		{"rules: [{name: a, target: x, action: {type: reject}}]", "does not belong to an action of type reject"},
		{"rules: [{name: a, action: {type: fanout, targets: [x], wait: 2}}]", "between 0 and 1"},
		{"agents:\n- id: a\n  endpoint: localhost:80", `line 3: agent "a": agents[0].endpoint: must be an http`},
		{string(bomb), "aliases"}, {"a: &a [*a]", "nested"},
		{strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested"}, {strings.Repeat("[", 1<<20), "depth"},
	} {
		_, _, err := Parse([]byte(c[0]))
		require.ErrorContains(t, err, c[1], "%.80s", c[0])
		require.Equal(t, protocol.CodeInvalidConfig, protocol.CodeOf(err))
	}
}

func TestLimits(t *testing.T) {
	for want, src := range map[string]string{
		"5 MiB":          strings.Repeat(" ", protocol.MaxConfigBytes+1),
		"10000 rules":    `{"rules":[{}` + strings.Repeat(",{}", protocol.MaxRules) + "]}",
		"5000 agents":    `{"agents":[{}` + strings.Repeat(",{}", protocol.MaxAgents) + "]}",
		"50000 examples": `{"intents":{"a":{"examples":[1` + strings.Repeat(",1", protocol.MaxExamples) + "]}}}",
	} {
		_, _, err := Parse([]byte(src))
		require.ErrorContains(t, err, want)
		require.Equal(t, protocol.CodeTooLarge, protocol.CodeOf(err))
	}
}

func TestParseRule(t *testing.T) {
	rule, _, err := ParseRule("vip", []byte("target: care"))
	require.NoError(t, err)
	forward := protocol.Action{Type: protocol.ActionForward, Target: protocol.Target{Agent: "care"}}
	require.Equal(t, protocol.Rule{Name: "vip", Action: forward}, rule)
	_, source, err := ParseRule("vip", []byte("{match: {payload.keywords: [投诉，退款]}, target: care}"))
	require.NoError(t, err)
	require.Contains(t, source.Warnings[0], "full-width comma")
	_, _, err = ParseRule("vip", []byte("{name: other, target: care}"))
	require.ErrorContains(t, err, `saved as "vip"`)
}

func TestRedactLeavesTheOriginal(t *testing.T) {
	cfg := parse(t, sample)
	cfg.Router.Embeddings = &protocol.Embeddings{Headers: map[string]string{"Key": "hunter2"}}
	require.NotContains(t, string(jsontext.Raw(Redact(cfg))), "hunter2")
	require.Equal(t, 2, strings.Count(string(jsontext.Raw(cfg)), "hunter2"))
}

func TestParseRegistration(t *testing.T) {
	const agent = `{"id":"订单@eu","endpoint":"https://agent.example/x",`
	for src, want := range map[string]string{
		"\uFEFF" + agent + `"capabilities":"a"}`:                                  "",
		agent + `"format":"A2A","examples":{"a":["b"]}}`:                          "",
		`{"id":"a","format":"websocket"}`:                                         "",
		`{"id":"a","format":"lambda","endpoint":"arn:aws:lambda:r:1:function:f"}`: "",
		`{"id":"a","format":"sqs","endpoint":"https://sqs.example/1/q"}`:          "",
		`{"id":"a","format":"lambda","endpoint":"https://agent.example"}`:         "endpoint: must be a function's ARN",
		`{"id":"a","endpoint":"http://u:p@agent.example"}`:                        "endpoint: must not hold",
		`{"id":"a"}`:               "endpoint: is required",
		`id: a`:                    "not valid JSON",
		agent + `"capability":[]}`: `did you mean "capabilities"?`,
		agent + `"capabilities":["a"],"main_capability":"b"}`:              "main_capability:",
		agent + `"capabilities":["a"],"examples":{"b":["x"]}}`:             "examples.b:",
		agent + `"capabilities":["a"],"schemas":{"a":{"type":"nothing"}}}`: "schemas.a:",
		agent + `"headers":{"a b":"c"}}`:                                   "legal header name",
		agent + `"headers":{"a":"b\r\nc: d"}}`:                             "line break",
		agent + `"headers":{"a":"[redacted]"}}`:                            "placeholder",
		agent + `"timeout":841}`:                                           "timeout:",
		agent + `"max_queue":10001}`:                                       "max_queue:",
	} {
		_, err := ParseRegistration([]byte(src))
		if want == "" {
			require.NoError(t, err, src)
			continue
		}
		require.ErrorContains(t, err, want)
		require.Equal(t, protocol.CodeInvalidParams, protocol.CodeOf(err))
	}
	tooLong := strings.Repeat("诉", 43)
	for _, id := range []string{"", "Router", "admin", "anonymous", "..", "a/b", "role:x", "a\x1b", tooLong} {
		require.ErrorContains(t, CheckID("name", id), "INVALID_PARAMS: name: ")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(`{"rules":[{"name":"a","match":{"payload.a":{"not":[null,1e9,"x"]}},"target":{"labels":{"a":"b"}}}]}`)
	f.Fuzz(func(t *testing.T, src string) {
		cfg, _, err := Parse([]byte(src))
		if err != nil {
			require.NotEmpty(t, protocol.CodeOf(err))
			return
		}
		_, err = Compile(cfg)
		require.NoError(t, err)
		written, err := YAML(cfg)
		require.NoError(t, err)
		require.Equal(t, string(jsontext.Raw(cfg)), string(jsontext.Raw(parse(t, string(written)))))
	})
}

// BenchmarkParse reaches both limits at once: 10,000 rules in nearly 5 MiB.
func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1000, protocol.MaxRules} {
		var cfg protocol.Config
		for i := range n {
			cfg.Rules = append(cfg.Rules, protocol.Rule{
				Name:        fmt.Sprint("shop_", i),
				Description: strings.Repeat("text", 85),
				Target:      protocol.Target{Agent: "orders"},
				Match: protocol.Match{
					"labels":           []byte(`{"tier":"gold"}`),
					"payload.keywords": fmt.Appendf(nil, `["shop%dx","投诉"]`, i),
				},
			})
		}
		written, err := YAML(cfg)
		require.NoError(b, err)
		for syntax, src := range map[string][]byte{"json": jsontext.Raw(cfg), "yaml": written} {
			b.Run(fmt.Sprint(syntax, "/", n), func(b *testing.B) {
				b.SetBytes(int64(len(src)))
				b.ReportAllocs()
				for b.Loop() {
					_, _, err := Parse(src)
					require.NoError(b, err)
				}
			})
		}
	}
}
