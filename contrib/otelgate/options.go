package otelgate

import (
	"slices"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// An Option configures [New].
type Option func(*config)

type config struct {
	provider   metric.MeterProvider
	attributes []attribute.KeyValue
	named      *int // keys and routes, by WithMostRefused
}

// WithMeterProvider replaces the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.provider = provider }
}

// WithAttributes adds fixed attributes to every series. They cannot replace the
// name or the outcome, and their text must be UTF-8.
func WithAttributes(attributes ...attribute.KeyValue) Option {
	return func(c *config) { c.attributes = append(c.attributes, attributes...) }
}

// WithMostRefused names the n keys and the n routes that were refused most in the last
// minute, where n is from 1 to 100. That takes at most 2n series at a time, and as many again
// for a dry run. Keys become attributes, so do not use it if they are secret.
func WithMostRefused(n int) Option {
	return func(c *config) { c.named = &n }
}

func (c *config) check() error {
	if c.provider == nil {
		return invalid("WithMeterProvider was given nil")
	}
	if c.named != nil && (*c.named < 1 || *c.named > 100) {
		return invalid("WithMostRefused must be from 1 to 100, got %d", *c.named)
	}
	if i := slices.IndexFunc(c.attributes, isGarbled); i >= 0 {
		return invalid("WithAttributes needs UTF-8, and the attribute %q has other text", c.attributes[i].Key)
	}
	return nil
}

// isGarbled finds text that is not UTF-8, which would fail the export of all of a program's metrics.
func isGarbled(a attribute.KeyValue) bool {
	return isGarbledText(string(a.Key)) || isGarbledValue(a.Value)
}

func isGarbledText(text string) bool { return !utf8.ValidString(text) }

func isGarbledValue(v attribute.Value) bool {
	switch v.Type() {
	case attribute.STRING:
		return isGarbledText(v.AsString())
	case attribute.STRINGSLICE:
		return slices.ContainsFunc(v.AsStringSlice(), isGarbledText)
	case attribute.SLICE:
		return slices.ContainsFunc(v.AsSlice(), isGarbledValue)
	case attribute.MAP:
		return slices.ContainsFunc(v.AsMap(), isGarbled)
	}
	return false
}
