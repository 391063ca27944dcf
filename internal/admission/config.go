package admission

import "github.com/permitgate/permitgate/internal/setting"

// Require panics unless ok, with an error that matches ErrInvalidConfig. A
// middleware's constructor has no error to return, and a mistake should stop the
// program as it starts rather than fail every request.
func Require(ok bool, format string, args ...any) {
	if !ok {
		panic(setting.Invalid(format, args...))
	}
}

// Apply runs the options on c.
func Apply[C any, O ~func(*C)](c *C, opts []O) {
	for i, opt := range opts {
		Require(opt != nil, "option %d of %d is nil", i+1, len(opts))
		opt(c)
	}
}
