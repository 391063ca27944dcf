package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// plans is the config file.
type plans struct {
	Total       int64             `json:"total"` // requests in progress, over all tenants
	Tiers       map[string]tier   `json:"tiers"`
	DefaultTier string            `json:"default_tier"`
	Tenants     map[string]string `json:"tenants"` // their tiers
}

type tier struct {
	Capacity int64 `json:"capacity"` // requests in progress for one tenant
	Share    int64 `json:"share"`    // a tenant's claim on the total, when that is short
}

func (p *plans) tierName(tenant string) string { return cmp.Or(p.Tenants[tenant], p.DefaultTier) }

func (p *plans) tier(tenant string) tier { return p.Tiers[p.tierName(tenant)] }

func readPlans(path string) (*plans, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	p := new(plans)
	if err := p.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func (p *plans) parse(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(p)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")), err)
	} else if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	} else if err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is text after the closing brace")
	}
	return p.check()
}

// check also refuses 0, which is more likely a missing field than meant.
func (p *plans) check() error {
	var faults []error
	atLeastOne := func(what string, n int64) {
		if n < 1 {
			faults = append(faults, fmt.Errorf("%s must be at least 1, got %d", what, n))
		}
	}
	isTier := func(what, name string) {
		if _, ok := p.Tiers[name]; !ok {
			faults = append(faults, fmt.Errorf("%s is %q, which is not in tiers", what, name))
		}
	}
	atLeastOne("total", p.Total)
	for name, t := range p.Tiers {
		atLeastOne(fmt.Sprintf("the capacity of tier %q", name), t.Capacity)
		atLeastOne(fmt.Sprintf("the share of tier %q", name), t.Share)
	}
	isTier("default_tier", p.DefaultTier)
	for tenant, name := range p.Tenants {
		isTier(fmt.Sprintf("the tier of tenant %q", tenant), name)
	}
	return errors.Join(faults...)
}
