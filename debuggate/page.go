package debuggate

import (
	_ "embed" // for the template
	"html/template"
	"math"
	"strconv"
	"sync"
	"time"
)

// The page has room for only so many routes and decisions. The JSON has them all.
const (
	routesShown    = 20
	decisionsShown = 4 // of each route
)

//go:embed page.html
var pageSource string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"number": number, "ago": ago}).Parse(pageSource))
})

// A view is what the template gets.
type view struct {
	report
	Paused bool
}

func (r limiterReport) FirstRoutes() []route { return r.Routes[:min(len(r.Routes), routesShown)] }

func (r route) LastDecisions() []decision { return r.Decisions[:min(len(r.Decisions), decisionsShown)] }

// LastMinute adds up the calls of the last 60 samples.
func (r limiterReport) LastMinute() (sum calls) {
	for _, s := range r.History[max(0, len(r.History)-int(time.Minute/sampleEvery)):] {
		sum = calls{sum.Admitted + s.Admitted, sum.Refused + s.Refused, sum.WouldRefuse + s.WouldRefuse}
	}
	return sum
}

// Percent formats part as a percentage of all the calls.
func (c calls) Percent(part int64) string {
	all := max(c.Admitted+c.Refused+c.WouldRefuse, 1)
	return strconv.FormatFloat(100*float64(part)/float64(all), 'f', 1, 64) + "%"
}

// A figure from noLimit up means that there is no limit. Such figures start at math.MaxInt64,
// but some have the units in use taken off.
const noLimit = math.MaxInt64 / 2

// number groups the digits of a count or a limit.
func number(n int64) string {
	if n >= noLimit {
		return "none"
	}
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && n > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func ago(t time.Time) string { return time.Since(t).Round(time.Second).String() + " ago" }

// seconds is a number in the JSON, and a duration of three digits on the page.
type seconds float64

func (s seconds) String() string {
	if s <= 0 {
		return "–"
	}
	d := time.Duration(float64(s) * float64(time.Second))
	return d.Round(time.Duration(math.Pow10(int(math.Log10(float64(d))) - 2))).String()
}
