package call

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/permitgate/permitgate/model"
)

// A Config is a gate's settings. Its text is like "new 2 queue=1 wait=5 shed".
type Config model.Config

// Defaults returns the configuration of a gate that was given no option, but for
// gathering: a subject has to ask for that.
func Defaults(capacity int64) Config {
	c := model.Defaults(capacity)
	c.Gathering = false
	return Config(c)
}

// Model returns the model of a new gate.
func (c Config) Model() (model.Gate, model.Result) { return model.New(model.Config(c)) }

func (c Config) String() string {
	text := fmt.Sprint("new ", c.Capacity)
	if c.InitialTokens != c.Capacity {
		text += fmt.Sprint(" tokens=", c.InitialTokens)
	}
	if c.QueueCapacity != model.Unbounded {
		text += fmt.Sprint(" queue=", c.QueueCapacity)
	}
	if c.MaxBypass != model.Unbounded {
		text += fmt.Sprint(" bypass=", c.MaxBypass)
	}
	if c.MaxWait != 0 {
		text += fmt.Sprint(" wait=", c.MaxWait.Milliseconds())
	}
	if c.MaxWeight != 0 {
		text += fmt.Sprint(" weight=", c.MaxWeight)
	}
	if c.Shedding {
		text += " shed"
	}
	if c.Gathering {
		text += " gather"
	}
	if c.RunsAlone {
		text += " alone"
	}
	if c.FairShare {
		text += " fair"
	}
	if l := c.Loan; l.Interval != 0 {
		text += fmt.Sprint(" every=", l.Interval.Milliseconds(), " refill=", l.Amount, " lend=", l.Most)
	}
	return text
}

// ParseConfig reads what [Config.String] wrote.
func ParseConfig(text string) (Config, error) {
	settings, ok := strings.CutPrefix(strings.TrimSpace(text), "new ")
	if !ok {
		return Config{}, fmt.Errorf(`%q does not start with "new" and a capacity`, text)
	}
	var c Config
	for i, setting := range strings.Fields("capacity=" + strings.TrimSpace(settings)) {
		name, digits, _ := strings.Cut(setting, "=")
		n, err := strconv.ParseInt(digits, 10, 64)
		switch {
		case setting == "shed":
			c.Shedding = true
		case setting == "gather":
			c.Gathering = true
		case setting == "alone":
			c.RunsAlone = true
		case setting == "fair":
			c.FairShare = true
		case err != nil:
			return Config{}, fmt.Errorf("%s in %q: %w", name, text, err)
		case i == 0:
			c = Defaults(n)
		case name == "tokens":
			c.InitialTokens = n
		case name == "queue":
			c.QueueCapacity = int(n)
		case name == "bypass":
			c.MaxBypass = int(n)
		case name == "wait":
			c.MaxWait = time.Duration(n) * time.Millisecond
		case name == "weight":
			c.MaxWeight = n
		case name == "every":
			c.Loan.Interval = time.Duration(n) * time.Millisecond
		case name == "refill":
			c.Loan.Amount = n
		case name == "lend":
			c.Loan.Most = n
		default:
			return Config{}, fmt.Errorf("%q has the unknown option %q", text, name)
		}
	}
	return c, nil
}
