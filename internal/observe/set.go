package observe

// A Set is any number of observers as one, and a nil *Set is none. It has the
// fields of permitgate.Observer, whose event types it cannot import.
type Set[Admit, Refuse, Release any] struct {
	OnAdmit   func(Admit)
	OnRefuse  func(Refuse)
	OnRelease func(Release)
}

// With returns a set that tells s of each event, and then next.
func (s *Set[Admit, Refuse, Release]) With(next Set[Admit, Refuse, Release]) *Set[Admit, Refuse, Release] {
	if s != nil {
		next.OnAdmit = both(s.OnAdmit, next.OnAdmit)
		next.OnRefuse = both(s.OnRefuse, next.OnRefuse)
		next.OnRelease = both(s.OnRelease, next.OnRelease)
	}
	return &next
}

// both calls second even if first panics, or second would see a release for an
// admission that it had missed.
func both[Event any](first, second func(Event)) func(Event) {
	return func(event Event) {
		defer tell(second, event)
		tell(first, event)
	}
}

func tell[Event any](observer func(Event), event Event) {
	if observer != nil {
		observer(event)
	}
}

// Admitted reports an admission. If an observer panics, the caller will never
// have its permit, so undo is called to release it.
func (s *Set[Admit, Refuse, Release]) Admitted(event Admit, undo func()) {
	reported := false
	defer func() {
		if !reported {
			undo()
		}
	}()
	tell(s.OnAdmit, event)
	reported = true
}

// Refused reports a refusal.
func (s *Set[Admit, Refuse, Release]) Refused(event Refuse) { tell(s.OnRefuse, event) }

// Released reports a release.
func (s *Set[Admit, Refuse, Release]) Released(event Release) { tell(s.OnRelease, event) }
