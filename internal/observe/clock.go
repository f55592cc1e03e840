package observe

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// serverClock tells the time by the API server, which dates every object, so that this machine's clock may be wrong.
type serverClock struct {
	mu sync.Mutex
	// offset is how far the server is ahead. It stays 0 for as long as no answer shows otherwise.
	offset time.Duration
}

func (c *serverClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.offset)
}

// correct takes the least step that agrees with a date, in whole seconds, that was written between two instants.
func (c *serverClock) correct(date, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset = min(max(c.offset, date.Sub(received)), date.Add(time.Second).Sub(sent))
}

// dateReader sets a clock by the Date header of each answer.
type dateReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (r dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := r.next.RoundTrip(request)
	// An error may come from a proxy, with a clock of its own.
	if err == nil && response.StatusCode == http.StatusOK {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			r.clock.correct(date, sent, time.Now())
		}
	}
	return response, err
}

func (r dateReader) WrappedRoundTripper() http.RoundTripper { return r.next }

// Now returns the time by the API server's clock, as a snapshot's is.
func (o *Observer) Now() time.Time { return o.api.clock.now() }

// Now asks the API server for its time.
func Now(ctx context.Context, config *rest.Config) (time.Time, error) {
	a, err := newAPI(config)
	if err != nil {
		return time.Time{}, err
	}
	err = a.typed.RESTClient().Get().AbsPath("/api", "v1", "nodes").Param("limit", "1").Timeout(requestTimeout).Do(ctx).Error()
	return a.clock.now(), err
}
