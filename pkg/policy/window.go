package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/robfig/cron/v3"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// Open reports whether the profile may act at now: it has no windows, or one
// of them is open. A window that is not valid never opens.
func (p Profile) Open(now time.Time) bool {
	return len(p.Windows) == 0 || slices.ContainsFunc(p.Windows, func(w Window) bool { return w.open(now) })
}

func (w Window) open(now time.Time) bool {
	zone, zoneErr := w.zone()
	starts, startsErr := w.starts()
	if zoneErr != nil || startsErr != nil {
		return false
	}
	start := starts.Next(now.Add(-w.Duration.Duration).In(zone))
	return !start.IsZero() && !start.After(now)
}

func (w Window) zone() (*time.Location, error) {
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil || w.TimeZone == "Local" {
		return nil, fmt.Errorf("unknown time zone %s; use an IANA name such as Europe/Paris", document.Quote(w.TimeZone))
	}
	return zone, nil
}

// starts returns a schedule that follows the zone of the time it is given.
func (w Window) starts() (cron.Schedule, error) {
	const form = `five cron fields (minute, hour, day, month, weekday) such as "0 22 * * 1-5"`
	switch {
	case strings.Contains(w.Schedule, "TZ="):
		return nil, errors.New("give the zone in timeZone, not in the schedule")
	case strings.HasPrefix(w.Schedule, "@every"):
		return nil, errors.New("@every has no fixed start; use " + form)
	}
	schedule, err := cron.ParseStandard(w.Schedule)
	if err != nil {
		return nil, fmt.Errorf("must be %s: %w", form, err)
	}
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%s names a day that never comes", document.Quote(w.Schedule))
	}
	return schedule, nil
}
