package observe

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// A watch that failed is tried again soon. One that was refused is tried ever more seldom,
	// so that an idle descheduler asks the API server for nothing.
	firstRetry          = 500 * time.Millisecond
	longestFailedRetry  = 8 * time.Second
	longestRefusedRetry = 2 * time.Minute
	dormantRetry        = 10 * time.Minute

	// A reader waits for a mirror that is catching up for as long as it hears from the server,
	// and for a mirror that has failed just long enough to ride out a blip.
	silencePatience = 30 * time.Second
	failurePatience = 2 * time.Second
	pollInterval    = 5 * time.Millisecond
)

var errNoAnswer = errors.New("the API server does not answer")

// mirror keeps a store equal to a source, and knows whether it is.
type mirror struct {
	source
	store store
	api   *api
	// wake, if set, closes at the first sign that a refused source matters. Until then it is hardly asked for.
	wake <-chan struct{}

	cancel  context.CancelFunc
	stopped chan struct{}

	mu sync.Mutex
	// listed is set while the store holds a whole list, and every event since up to the watch's end.
	listed bool
	// streaming is set while this attempt's list comes as a watch.
	streaming bool
	// startOver ends this attempt, so that all is listed again.
	startOver context.CancelFunc
	// hangUp ends the open watch, and is nil while there is none.
	hangUp context.CancelFunc
	// heard is when the server last sent anything, and closedAt when the last watch ended.
	heard    time.Time
	closedAt time.Time
	// err is why the last attempt failed. It is cleared when the mirror is in touch again.
	err      error
	failedAt time.Time
}

func (a *api) mirror(s source) *mirror {
	return &mirror{source: s, api: a, store: store{onStore: func(runtime.Object) {}, onChange: func(bool) {}}}
}

func (m *mirror) start(ctx context.Context) {
	ctx, m.cancel = context.WithCancel(ctx)
	m.stopped, m.heard = make(chan struct{}), time.Now()
	onChange := m.store.onChange
	m.store.onChange = func(listed bool) {
		if listed {
			m.update(func() {
				m.listed = true
				if m.streaming {
					m.api.streams.Store(true)
				}
			})
		}
		onChange(listed)
	}
	go func() {
		defer close(m.stopped)
		m.run(ctx)
	}()
}

func (m *mirror) stop() {
	m.cancel()
	<-m.stopped
}

func (m *mirror) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if m.listed && m.hangUp != nil {
		m.err = nil
	}
}

func (m *mirror) hear() { m.update(func() { m.heard = time.Now() }) }

func (m *mirror) fail(err error) {
	m.update(func() {
		if m.err == nil || m.heard.After(m.failedAt) {
			m.failedAt = time.Now()
		}
		m.err = err
	})
}

func (m *mirror) run(ctx context.Context) {
	// The reflector's own messages would repeat at each retry what a snapshot says once.
	loud := klog.FromContext(ctx)
	logger := loud.V(3)
	sayDenied := sync.OnceFunc(func() {
		loud.Info("A resource may not be read, so planning goes without it", "resource", m.name, "neededTo", m.optionalFor)
	})
	ctx = klog.NewContext(ctx, logger)
	for pause := firstRetry; ctx.Err() == nil; pause *= 2 {
		began := time.Now()
		attempt, startOver := context.WithCancel(ctx)
		m.update(func() { m.streaming, m.startOver = false, startOver })
		lw := &cache.ListWatch{
			// The reflector would ask for one huge page, from a cache that may be stale.
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				m.update(func() { m.streaming = false })
				return m.list(ctx, m.store.keep, m.hear)
			},
			WatchFuncWithContext: m.watch,
		}
		reflector := cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(lw, m), m.example, &m.store, cache.ReflectorOptions{Name: string(m.name), Logger: &logger})
		err := reflector.ListAndWatchWithContext(attempt)
		startOver()
		m.update(func() { m.listed = false })
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			err = m.api.unserved(ctx, m.source, status)
		}
		if err != nil {
			logger.Info("Cannot watch", "resource", m.name, "err", err)
			m.fail(err)
		}
		if m.optionalFor != "" && apierrors.IsForbidden(err) {
			sayDenied()
		}
		if time.Since(began) > longestFailedRetry {
			pause = firstRetry
		}
		if pause = min(pause, longestRefusedRetry); !refused(err) || m.essential {
			pause = min(pause, longestFailedRetry)
		}
		if m.rest(ctx, pause, refused(err)) {
			pause = firstRetry
		}
	}
}

// numerous are the resources of which there is one for each workload.
var numerous = []cluster.Resource{cluster.Pods, cluster.VMIs, cluster.Claims, cluster.Volumes}

// IsWatchListSemanticsUnSupported tells the reflector to list in pages, which costs
// both ends half as much as a stream. The other resources show whether the server can stream.
func (m *mirror) IsWatchListSemanticsUnSupported() bool { return slices.Contains(numerous, m.name) }

// rest waits for the next attempt, and reports whether the mirror was dormant.
func (m *mirror) rest(ctx context.Context, pause time.Duration, refused bool) bool {
	var wake <-chan struct{}
	if refused && m.wake != nil {
		select {
		case <-m.wake:
		default:
			wake, pause = m.wake, dormantRetry
		}
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(pause):
	}
	return wake != nil
}

// watch opens a watch for the reflector, and notes when it opens, speaks and ends.
func (m *mirror) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		var again bool
		m.update(func() { again, m.streaming, m.listed = m.streaming, true, false })
		if again {
			// The reflector would repeat a broken stream for ever, with no pause and no error. This makes it list.
			return nil, errNoAnswer
		}
	}
	// The server ends a watch after TimeoutSeconds. One that outlives that has lost its server.
	ctx, hangUp := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+silencePatience)
	unanswered := time.AfterFunc(silencePatience, hangUp)
	incoming, err := m.lw.WatchWithContext(ctx, options)
	unanswered.Stop()
	if reflect.TypeOf(incoming) == reflect.TypeOf(watch.NewEmptyWatch()) {
		// That is how client-go reports a connection that broke or timed out.
		err = errNoAnswer
	}
	if err != nil {
		hangUp()
		if options.SendInitialEvents != nil {
			// With its cause hidden, the reflector falls back on a list, and does not retry out of sight.
			return nil, errors.New(err.Error())
		}
		if !refused(err) {
			m.fail(err)
		}
		return nil, err
	}
	r := &relay{events: make(chan watch.Event), hangUp: hangUp, ended: make(chan struct{})}
	m.update(func() { m.hangUp, m.heard = hangUp, time.Now() })
	// Whoever was told of the list before the watch opened found the mirror out of touch.
	m.store.onChange(false)
	go func() {
		r.pass(ctx, incoming, m.hear)
		incoming.Stop()
		m.update(func() { m.hangUp, m.closedAt = nil, time.Now() })
		close(r.events)
		close(r.ended)
	}()
	return r, nil
}

// relay is a watch that can be hung up without an error, after which the reflector resumes where it was.
type relay struct {
	events chan watch.Event
	hangUp context.CancelFunc
	ended  chan struct{}
}

func (r *relay) ResultChan() <-chan watch.Event { return r.events }

func (r *relay) Stop() {
	r.hangUp()
	<-r.ended
}

func (r *relay) pass(ctx context.Context, incoming watch.Interface, hear func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case event, open := <-incoming.ResultChan():
			if !open || ctx.Err() != nil {
				return
			}
			hear()
			select {
			case r.events <- event:
			case <-ctx.Done():
			}
		}
	}
}

// state returns nil if the mirror is in touch, and otherwise why not, and for how much longer that is worth waiting out.
func (m *mirror) state() (patience time.Duration, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.listed && m.hangUp != nil:
		return 0, nil
	case refused(m.err):
		return 0, m.err
	case m.err != nil && !m.heard.After(m.failedAt):
		return failurePatience - time.Since(m.failedAt), m.err
	}
	patience = silencePatience - min(time.Since(m.heard), time.Since(m.closedAt))
	if patience <= 0 && m.hangUp != nil {
		// A streamed list has stalled halfway, and would otherwise be waited for until its watch times out.
		m.hangUp()
	}
	return patience, errNoAnswer
}

// await returns nil once the mirror is in touch, or else why it is not.
func (m *mirror) await(ctx context.Context) error {
	for {
		patience, err := m.state()
		if err == nil || patience <= 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("not caught up with the API server: %w", context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}

// reopen hangs up a watch that has been silent for some time, and reports whether it did.
func (m *mirror) reopen(silent time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.listed || m.hangUp == nil || time.Since(m.heard) < silent {
		return false
	}
	m.hangUp()
	m.hangUp, m.closedAt = nil, time.Now()
	return true
}
