package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// plans is the config file.
type plans struct {
	DryRun      bool          `json:"dry_run"`   // count who would be refused, and refuse nobody
	Total       int64         `json:"total"`     // the most requests in progress; the limit tunes itself below this
	MinTotal    *int64        `json:"min_total"` // the least that each route's limit is tuned to; 1 if left out
	Tiers       map[name]tier `json:"tiers"`
	DefaultTier name          `json:"default_tier"`
	Tenants     map[name]name `json:"tenants"` // their tiers
}

type tier struct {
	Capacity int64 `json:"capacity"` // requests in progress for one tenant
	Share    int64 `json:"share"`    // a tenant's claim on the total, when that is short
}

// A name is a tenant's or a tier's.
type name string

// UnmarshalText refuses a name that no header could match, since servers trim their values.
func (n *name) UnmarshalText(text []byte) error {
	if *n = name(text); strings.TrimSpace(string(text)) != string(text) {
		return fmt.Errorf("the name %q begins or ends with white space", text)
	}
	return nil
}

func (p *plans) tierName(tenant string) name { return cmp.Or(p.Tenants[name(tenant)], p.DefaultTier) }

func (p *plans) tier(tenant string) tier { return p.Tiers[p.tierName(tenant)] }

func (p *plans) minTotal() int64 { return *cmp.Or(p.MinTotal, new(int64(1))) }

func readPlans(path string) (*plans, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	p := new(plans)
	if err := p.parse(bytes.TrimPrefix(text, []byte("\uFEFF"))); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// parse uses the library behind encoding/json/v2. Unlike encoding/json, it refuses a name that
// is given twice or in the wrong case, and text that is not UTF-8.
func (p *plans) parse(text []byte) error {
	err := json.Unmarshal(text, p, json.RejectUnknownMembers(true))
	var offset int64
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		offset = meaning.ByteOffset
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:offset], []byte("\n")), err)
	}
	return p.check()
}

// check also refuses 0, which is more likely a missing field than meant.
func (p *plans) check() error {
	var faults []error
	atLeast := func(least int64, what string, n int64) {
		if n < least {
			faults = append(faults, fmt.Errorf("%s must be at least %d, got %d", what, least, n))
		}
	}
	isTier := func(what string, n name) {
		if _, ok := p.Tiers[n]; !ok {
			faults = append(faults, fmt.Errorf("%s is %q, which is not in tiers", what, n))
		}
	}
	atLeast(1, "min_total", p.minTotal())
	atLeast(max(p.minTotal(), 1), "total", p.Total)
	for n, t := range p.Tiers {
		atLeast(1, fmt.Sprintf("the capacity of tier %q", n), t.Capacity)
		atLeast(1, fmt.Sprintf("the share of tier %q", n), t.Share)
	}
	isTier("default_tier", p.DefaultTier)
	for tenant, n := range p.Tenants {
		isTier(fmt.Sprintf("the tier of tenant %q", tenant), n)
	}
	return errors.Join(faults...)
}
