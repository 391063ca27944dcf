package observe

import (
	"runtime/pprof"
	"sync"
	"sync/atomic"
)

const profileName = "permitgate"

// profile is registered by the first limiter that tracks. NewProfile panics on a
// name in use, as by another major version of this library.
var profile = sync.OnceValue(func() *pprof.Profile {
	if p := pprof.Lookup(profileName); p != nil {
		return p
	}
	return pprof.NewProfile(profileName)
})

// mostProfiled bounds the permits in the profile. A profile is a map that cannot be
// replaced, and a map keeps the size of its peak for the life of the process. Leaked
// permits keep their entries, so they are the ones that a full profile shows.
const mostProfiled = 4096

var profiled atomic.Int64

func reserveProfileEntry() (ok bool) {
	if ok = profiled.Add(1) <= mostProfiled; !ok {
		profiled.Add(-1)
	}
	return ok
}

func (r *record) leaveProfile() {
	if r.profiled {
		profile().Remove(r)
		profiled.Add(-1)
	}
}
