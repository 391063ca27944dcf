package promgate_test

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/promgate"
)

// Prometheus's own engine evaluates the rules and the queries, over what real
// collectors show in 20 scrapes of this fleet.

const minutes = 20

// calls are so many alike, each minute. Those admitted are released.
type calls struct {
	count      int
	err        error
	priority   permitgate.Priority
	key, route string
	dryRun     bool
	wait       time.Duration
	during     int // the only minute that has them, unless 0
}

var fleet = []struct {
	name, instance string
	levels         permitgate.Levels
	calls          []calls
}{
	{"healthy", "a", permitgate.Levels{Capacity: 10, Active: 10, Pending: 3}, []calls{{count: 100, wait: 700 * time.Millisecond}}},
	{"overloaded", "a", permitgate.Levels{Capacity: 10, Active: 5}, []calls{
		{count: 70}, {count: 18, priority: permitgate.PriorityHigh},
		{count: 2, err: permitgate.ErrUnavailable}, {count: 2, err: permitgate.ErrQueueFull}, {count: 2, err: permitgate.ErrWaitTimeout},
		{count: 2, err: permitgate.ErrLimitExceeded}, {count: 4, err: permitgate.ErrShed, priority: permitgate.PriorityLow},
	}},
	{"urgent", "a", permitgate.Levels{}, []calls{
		{count: 100}, {count: 49, priority: permitgate.PriorityHigh}, {count: 1, priority: permitgate.PriorityHigh, err: permitgate.ErrQueueFull},
	}},
	{"blip", "a", permitgate.Levels{}, []calls{{count: 10}, {count: 100, err: permitgate.ErrQueueFull, during: 9}}},
	{"tenants", "a", permitgate.Levels{Capacity: 4000, Active: 4, Partitions: 1}, []calls{
		{count: 10, key: "free/a"}, {count: 120, key: "free/a", route: "search", priority: permitgate.PriorityHigh, err: permitgate.ErrKeyLimit},
	}},
	{"leaked", "a", permitgate.Levels{Capacity: 4, Active: 4}, []calls{{count: 5, during: 2}}},
	{"starved", "a", permitgate.Levels{Capacity: 4, Active: 1, Pending: 1}, nil},
	{"withheld", "a", permitgate.Levels{Capacity: 4, Active: 4, Withheld: 4}, nil},
	{"lender", "a", permitgate.Levels{Capacity: 15, Active: 12, Lent: 5}, nil},
	{"tuned", "a", permitgate.Levels{Capacity: 40, Active: 10, Reason: "probe"}, nil},
	{"shared", "a", permitgate.Levels{Capacity: 20, Active: 18, SharedLimit: 30}, nil},
	{"shared", "b", permitgate.Levels{Capacity: 10, Active: 6, SharedLimit: 30}, nil},
	{"cut off", "a", permitgate.Levels{Reason: "cut_off"}, nil},
	{"stalled", "a", permitgate.Levels{Reason: "stalled"}, nil},
	{"unreadable", "a", permitgate.Levels{Reason: "unreadable"}, nil},
	{"planned", "a", permitgate.Levels{Reason: "plan"}, nil},
	{"left", "a", permitgate.Levels{Reason: "left"}, nil},
	{"full cap", "a", permitgate.Levels{Capacity: 4, Active: 4}, nil},
	{"idle cap", "a", permitgate.Levels{}, nil},
	{"tried", "a", permitgate.Levels{Pending: 1, Reason: "cut_off", DryRun: true}, nil},
	{"no limit", "a", permitgate.Levels{Capacity: math.MaxInt64, Active: 7}, nil}, // as adaptive's is in a dry run
	{"tried in a chain", "a", permitgate.Levels{Pending: 1}, []calls{
		{count: 60, key: "pro/b", route: "report", priority: permitgate.PriorityHigh, err: permitgate.ErrQueueFull, dryRun: true},
	}},
}

func TestTheAlertsFireForLastingTroubleAndForNothingElse(t *testing.T) {
	type firing map[string]string // from a limiter's name to the summary
	const stuck = " is full or has waiters, and nothing is released. Look for leaked permits."
	const noShare = " cannot get its share of a shared limit. Look at etcd, and at the member's Snapshot().Err."
	var tests []object
	for _, rule := range []struct {
		alert, severity string
		stillQuiet      string // a time at which the trouble has not lasted long enough
		firing          firing
	}{
		{"PermitgateOverloaded", "warning", "4m", firing{"overloaded": " refuses 12% of its calls for load."}},
		{"PermitgateRefusingUrgentWork", "critical", "4m", firing{"urgent": " refuses 2% of its calls above normal priority."}},
		{"PermitgateStuck", "critical", "4m", firing{"leaked": stuck, "starved": stuck, "full cap": stuck}},
		{"PermitgateNoShare", "critical", "30s", firing{"cut off": noShare, "stalled": noShare, "unreadable": noShare}},
	} {
		var alerts []object
		for name, summary := range rule.firing {
			alerts = append(alerts, object{
				"exp_labels":      object{"permitgate_name": name, "instance": "a", "severity": rule.severity},
				"exp_annotations": object{"summary": "Limiter " + name + summary},
			})
		}
		tests = append(tests,
			object{"alertname": rule.alert, "eval_time": rule.stillQuiet},
			object{"alertname": rule.alert, "eval_time": "12m", "exp_alerts": alerts}, // the blip is in the window
			object{"alertname": rule.alert, "eval_time": "19m", "exp_alerts": alerts})
	}
	promtool(t, "alert_rule_test", tests)
}

func TestTheGuidesQueriesGiveWhatTheySay(t *testing.T) {
	type samples map[string]float64 // from a limiter's name and any other labels
	answers := map[string]samples{
		"How full": {
			`"healthy",instance="a"`: 1, `"overloaded",instance="a"`: 0.5, `"leaked",instance="a"`: 1, `"starved",instance="a"`: 0.25,
			`"withheld",instance="a"`: 1, `"lender",instance="a"`: 1.2, `"tuned",instance="a"`: 0.25,
			`"shared",instance="a"`: 0.9, `"shared",instance="b"`: 0.6, `"full cap",instance="a"`: 1, `"no limit",instance="a"`: 0,
		},
		"Refusals for load": {
			`"overloaded",permitgate_priority="0"`: 0.133, `"overloaded",permitgate_priority="-64"`: 0.067, `"urgent",permitgate_priority="64"`: 0.017,
		},
		"Refusals at a key's": {`"tenants",permitgate_key="free"`: 2},
		"The 99th percentile": {`"healthy"`: 0.995, `"overloaded"`: 0, `"urgent"`: 0, `"blip"`: 0, `"tenants"`: 0},
		"A self-tuning limit": {
			`"tuned",instance="a",permitgate_reason="probe"`: 40, `"planned",instance="a",permitgate_reason="plan"`: 0, `"left",instance="a",permitgate_reason="left"`: 0,
			`"cut off",instance="a",permitgate_reason="cut_off"`: 0, `"stalled",instance="a",permitgate_reason="stalled"`: 0,
			`"unreadable",instance="a",permitgate_reason="unreadable"`: 0, `"tried",instance="a",permitgate_reason="cut_off"`: 0,
		},
		"How much of a":                  {`"shared"`: 0.8},
		"The keys that are refused most": {`"tenants",permitgate_key="free/a"`: 120},
		"What a dry run would refuse":    {`"tried in a chain",permitgate_outcome="queue_full"`: 1},
	}
	var tests []object
	for _, query := range guidesQueries() {
		for title, answer := range answers {
			if strings.HasPrefix(query, "# "+title) {
				var want []object
				for labels, value := range answer {
					want = append(want, object{"labels": "{permitgate_name=" + labels + "}", "value": value})
				}
				tests = append(tests, object{"expr": "round(" + query + "\n, 0.001)", "eval_time": "19m", "exp_samples": want})
			}
		}
	}
	if len(tests) != len(answers) || len(tests) != len(guidesQueries()) {
		t.Fatalf("the guide has %d queries, and %d of the %d answers here are to one", len(guidesQueries()), len(tests), len(answers))
	}
	promtool(t, "promql_expr_test", tests)
}

// guide reads the guide through a link, since go test keeps a cached pass when a
// file outside the module changes.
func guide() string { return string(must(os.ReadFile("testdata/guide.md"))) }

func guidesQueries() (queries []string) {
	for _, block := range regexp.MustCompile("(?s)```promql\n(.*?)\n```").FindAllStringSubmatch(guide(), -1) {
		queries = append(queries, strings.Split(block[1], "\n\n")...)
	}
	return queries
}

// Run alone with -v, this shows why the other tests are skipped.
func TestPromtoolIsInstalled(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), requirePromtool(t), "--version").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func requirePromtool(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("PERMITGATE_REQUIRE_PROMTOOL") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("skipping the tests of the alert rules and the guide's queries: promtool is not on PATH (on Debian: apt-get install prometheus)")
	}
	return path
}

// An object is part of promtool's input, which is YAML and so may be JSON.
type object = map[string]any

func promtool(t *testing.T, kind string, tests []object) {
	t.Helper()
	program, dir := requirePromtool(t), t.TempDir()
	rules, file := filepath.Join(dir, "alerts.yml"), filepath.Join(dir, "tests.yml")
	check(os.WriteFile(rules, must(os.ReadFile("alerts.yml")), 0o600)) // go test's cache knows only what this process reads
	check(os.WriteFile(file, must(json.Marshal(object{
		"rule_files": []string{rules},
		"tests":      []object{{"interval": "1m", "input_series": record(t), kind: tests}},
	})), 0o600))
	if out, err := exec.CommandContext(t.Context(), program, "test", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

// record plays the fleet's calls, and returns each series' values.
func record(t *testing.T) (input []object) {
	synctest.Test(t, func(t *testing.T) { input = recordInBubble(t) })
	return input
}

func recordInBubble(t *testing.T) (input []object) {
	registry := prometheus.NewRegistry()
	var observers []permitgate.Observer
	for _, limiter := range fleet {
		collector := must(promgate.New(limiter.name, promgate.WithKeyLabel(tierOf), promgate.WithMostRefused(3)))
		check(collector.Watch(&own{limiter.levels}))
		prometheus.WrapRegistererWith(prometheus.Labels{"instance": limiter.instance}, registry).MustRegister(collector)
		observers = append(observers, collector.Observer())
	}
	history := map[string]string{}
	for minute := range minutes {
		for i, limiter := range fleet {
			for _, c := range limiter.calls {
				c.play(observers[i], minute)
			}
		}
		for name, value := range scrape(t, registry) {
			if history[name] == "" {
				history[name] = strings.Repeat("_ ", minute)
			}
			history[name] += value + " "
		}
		time.Sleep(time.Minute)
	}
	for name, values := range history {
		// Prometheus drops an empty label as it scrapes.
		input = append(input, object{"series": strings.ReplaceAll(name, `permitgate_key="",`, ""), "values": strings.TrimSpace(values)})
	}
	return input
}

func (c calls) play(o permitgate.Observer, minute int) {
	if c.during != 0 && c.during != minute {
		return
	}
	for range c.count {
		if c.err != nil {
			o.OnRefuse(permitgate.RefuseEvent{Key: c.key, Route: c.route, Priority: c.priority, Err: c.err, DryRun: c.dryRun})
			continue
		}
		o.OnAdmit(permitgate.AdmitEvent{Key: c.key, Priority: c.priority, Wait: c.wait})
		o.OnRelease(permitgate.ReleaseEvent{Key: c.key, Priority: c.priority, Hold: 2 * time.Second})
	}
}
