package promgate_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
)

type dashboard struct {
	Panels []struct {
		Title   string
		Targets []struct{ RefID, Expr, LegendFormat string }
	}
}

func TestEachOfTheDashboardsQueriesGivesWhatItsPanelSays(t *testing.T) {
	type samples map[string]float64 // from a limiter's name and any other labels
	answers := map[string]samples{
		"Limit and use A": {`"overloaded"`: 10, `"shared"`: 30, `"tenants"`: 4000, `"tried"`: 0, `"tried in a chain"`: 0},
		"Limit and use B": {`"overloaded"`: 5, `"shared"`: 24, `"tenants"`: 4, `"tried"`: 0, `"tried in a chain"`: 0, `"no limit"`: 7},
		"Waiters A":       {`"overloaded"`: 0, `"shared"`: 0, `"tenants"`: 0, `"tried"`: 1, `"tried in a chain"`: 1, `"no limit"`: 0},
		"Calls by outcome A": {
			`"overloaded",permitgate_outcome="admitted"`: 1.467, `"overloaded",permitgate_outcome="shed"`: 0.067,
			`"overloaded",permitgate_outcome="unavailable"`: 0.033, `"overloaded",permitgate_outcome="queue_full"`: 0.033,
			`"overloaded",permitgate_outcome="wait_timeout"`: 0.033, `"overloaded",permitgate_outcome="limit_exceeded"`: 0.033,
			`"tenants",permitgate_outcome="admitted"`: 0.167, `"tenants",permitgate_outcome="key_limit"`: 2,
		},
		"Share refused for load A": {`"overloaded"`: 0.12, `"tenants"`: 0},
		"Most refused keys A": {
			`"tenants",permitgate_key="free/a",permitgate_dry_run="false"`: 120, `"tried in a chain",permitgate_key="pro/b",permitgate_dry_run="true"`: 60,
		},
		"Most refused routes A": {
			`"tenants",permitgate_route="search",permitgate_dry_run="false"`: 120, `"tried in a chain",permitgate_route="report",permitgate_dry_run="true"`: 60,
		},
		"Wait, 99th percentile A":       {`"overloaded"`: 0, `"tenants"`: 0},
		"Hold, 99th percentile A":       {`"overloaded"`: 2.485, `"tenants"`: 2.485},
		"What a dry run would refuse A": {`"tried in a chain",permitgate_outcome="queue_full"`: 1},
		"Replicas by state A":           {`"tried",permitgate_reason="cut_off"`: 1},
		"Replicas by state B":           {`"tried"`: 1},
	}
	// Grafana fills these in.
	variables := strings.NewReplacer("$limiter", "(overloaded|shared|tenants|tried|tried in a chain|no limit)", "$__rate_interval", "5m")
	inLegend := regexp.MustCompile(`{{(\w+)}}`)

	var d dashboard
	check(json.Unmarshal(must(os.ReadFile("dashboard.json")), &d))
	var tests []object
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			var want []object
			for labels, value := range answers[panel.Title+" "+target.RefID] {
				labels = "{permitgate_name=" + labels + "}"
				want = append(want, object{"labels": labels, "value": value})
				for _, label := range inLegend.FindAllStringSubmatch(target.LegendFormat, -1) {
					if !strings.Contains(labels, label[1]+"=") {
						t.Errorf("%s: the legend names %s, which %s lacks", panel.Title, label[1], labels)
					}
				}
			}
			if want == nil {
				t.Errorf("%s: query %s has no answer here", panel.Title, target.RefID)
			}
			tests = append(tests, object{"expr": "round(" + variables.Replace(target.Expr) + ", 0.001)", "eval_time": "19m", "exp_samples": want})
		}
	}
	if len(tests) != len(answers) {
		t.Fatalf("the dashboard has %d queries, and there are %d answers", len(tests), len(answers))
	}
	promtool(t, "promql_expr_test", tests)
}
