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

	// A reader waits for a cache that is catching up for as long as it hears from the server,
	// and for a cache that has failed just long enough to ride out a blip.
	silenceTimeout = 30 * time.Second
	failureGrace   = 2 * time.Second
	pollInterval   = 5 * time.Millisecond
)

var errNoAnswer = errors.New("the API server does not answer")

// watchCache keeps a store equal to a source, and knows whether it is.
type watchCache struct {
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
	// restart ends this attempt, so that all is listed again.
	restart context.CancelFunc
	// closeWatch ends the open watch, and is nil while there is none.
	closeWatch context.CancelFunc
	// heard is when the server last sent anything, and closedAt when the last watch ended.
	heard    time.Time
	closedAt time.Time
	// err is why the last attempt failed. It is cleared when the cache is in touch again.
	err      error
	failedAt time.Time
}

func (a *api) newCache(s source) *watchCache {
	return &watchCache{source: s, api: a, store: store{onStore: func(runtime.Object) {}, onChange: func(bool) {}}}
}

func (c *watchCache) start(ctx context.Context) {
	ctx, c.cancel = context.WithCancel(ctx)
	c.stopped, c.heard = make(chan struct{}), time.Now()
	onChange := c.store.onChange
	c.store.onChange = func(listed bool) {
		if listed {
			c.update(func() {
				c.listed = true
				if c.streaming {
					c.api.streams.Store(true)
				}
			})
		}
		onChange(listed)
	}
	go func() {
		defer close(c.stopped)
		c.run(ctx)
	}()
}

func (c *watchCache) stop() {
	c.cancel()
	<-c.stopped
}

func (c *watchCache) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if c.listed && c.closeWatch != nil {
		c.err = nil
	}
}

func (c *watchCache) hear() { c.update(func() { c.heard = time.Now() }) }

func (c *watchCache) fail(err error) {
	c.update(func() {
		if c.err == nil || c.heard.After(c.failedAt) {
			c.failedAt = time.Now()
		}
		c.err = err
	})
}

func (c *watchCache) run(ctx context.Context) {
	// The reflector's own messages would repeat at each retry what a snapshot says once.
	loud := klog.FromContext(ctx)
	logger := loud.V(3)
	sayDenied := sync.OnceFunc(func() {
		loud.Info("A resource may not be read, so planning goes without it", "resource", c.name, "neededTo", c.optionalFor)
	})
	ctx = klog.NewContext(ctx, logger)
	for pause := firstRetry; ctx.Err() == nil; pause *= 2 {
		began := time.Now()
		attempt, restart := context.WithCancel(ctx)
		c.update(func() { c.streaming, c.restart = false, restart })
		lw := &cache.ListWatch{
			// The reflector would ask for one huge page, from a cache that may be stale.
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				c.update(func() { c.streaming = false })
				return c.list(ctx, c.store.keep, c.hear)
			},
			WatchFuncWithContext: c.watch,
		}
		reflector := cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(lw, c), c.example, &c.store, cache.ReflectorOptions{Name: string(c.name), Logger: &logger})
		err := reflector.ListAndWatchWithContext(attempt)
		restart()
		c.update(func() { c.listed = false })
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			err = c.api.unserved(ctx, c.source, status)
		}
		if err != nil {
			logger.Info("Cannot watch", "resource", c.name, "err", err)
			c.fail(err)
		}
		if c.optionalFor != "" && apierrors.IsForbidden(err) {
			sayDenied()
		}
		if time.Since(began) > longestFailedRetry {
			pause = firstRetry
		}
		if pause = min(pause, longestRefusedRetry); !refused(err) || c.essential {
			pause = min(pause, longestFailedRetry)
		}
		if c.backOff(ctx, pause, refused(err)) {
			pause = firstRetry
		}
	}
}

// numerous are the resources of which there is one for each workload.
var numerous = []cluster.Resource{cluster.Pods, cluster.VMIs, cluster.Claims, cluster.Volumes}

// IsWatchListSemanticsUnSupported tells the reflector to list in pages, which costs
// both ends half as much as a stream. The other resources show whether the server can stream.
func (c *watchCache) IsWatchListSemanticsUnSupported() bool { return slices.Contains(numerous, c.name) }

// backOff waits for the next attempt, and reports whether the cache was dormant.
func (c *watchCache) backOff(ctx context.Context, pause time.Duration, refused bool) bool {
	var wake <-chan struct{}
	if refused && c.wake != nil {
		select {
		case <-c.wake:
		default:
			wake, pause = c.wake, dormantRetry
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
func (c *watchCache) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		var again bool
		c.update(func() { again, c.streaming, c.listed = c.streaming, true, false })
		if again {
			// The reflector would repeat a broken stream for ever, with no pause and no error. This makes it list.
			return nil, errNoAnswer
		}
	}
	// The server ends a watch after TimeoutSeconds. One that outlives that has lost its server.
	ctx, closeWatch := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+silenceTimeout)
	unanswered := time.AfterFunc(silenceTimeout, closeWatch)
	incoming, err := c.lw.WatchWithContext(ctx, options)
	unanswered.Stop()
	if reflect.TypeOf(incoming) == reflect.TypeOf(watch.NewEmptyWatch()) {
		// That is how client-go reports a connection that broke or timed out.
		err = errNoAnswer
	}
	if err != nil {
		closeWatch()
		if options.SendInitialEvents != nil {
			// With its cause hidden, the reflector falls back on a list, and does not retry out of sight.
			return nil, errors.New(err.Error())
		}
		if !refused(err) {
			c.fail(err)
		}
		return nil, err
	}
	r := &relay{events: make(chan watch.Event), closeWatch: closeWatch, ended: make(chan struct{})}
	c.update(func() { c.closeWatch, c.heard = closeWatch, time.Now() })
	// Whoever was told of the list before the watch opened found the cache out of touch.
	c.store.onChange(false)
	go func() {
		r.pass(ctx, incoming, c.hear)
		incoming.Stop()
		c.update(func() { c.closeWatch, c.closedAt = nil, time.Now() })
		close(r.events)
		close(r.ended)
	}()
	return r, nil
}

// relay is a watch that can be hung up without an error, after which the reflector resumes where it was.
type relay struct {
	events     chan watch.Event
	closeWatch context.CancelFunc
	ended      chan struct{}
}

func (r *relay) ResultChan() <-chan watch.Event { return r.events }

func (r *relay) Stop() {
	r.closeWatch()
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

// state returns nil if the cache is in touch, and otherwise why not, and for how much longer that is worth waiting out.
func (c *watchCache) state() (patience time.Duration, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.listed && c.closeWatch != nil:
		return 0, nil
	case refused(c.err):
		return 0, c.err
	case c.err != nil && !c.heard.After(c.failedAt):
		return failureGrace - time.Since(c.failedAt), c.err
	}
	patience = silenceTimeout - min(time.Since(c.heard), time.Since(c.closedAt))
	if patience <= 0 && c.closeWatch != nil {
		// A streamed list has stalled halfway, and would otherwise be waited for until its watch times out.
		c.closeWatch()
	}
	return patience, errNoAnswer
}

// await returns nil once the cache is in touch, or else why it is not.
func (c *watchCache) await(ctx context.Context) error {
	for {
		patience, err := c.state()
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
func (c *watchCache) reopen(silent time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listed || c.closeWatch == nil || time.Since(c.heard) < silent {
		return false
	}
	c.closeWatch()
	c.closeWatch, c.closedAt = nil, time.Now()
	return true
}
