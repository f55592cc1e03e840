package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// probeTimeout is well over the three seconds for which an API server waits for its own cache.
const probeTimeout = 10 * time.Second

// probed are the resources that say where workloads are and which are on the move.
var probed = []cluster.Resource{cluster.Nodes, cluster.Pods, cluster.VMIs, cluster.Migrations}

var errStaleWatch = errors.New("watches open, but deliver nothing that is current")

// probe checks that a watch would speak if it had something to say. One can open and stay mute,
// behind a proxy that holds it back or on a server that is cut off from its storage. So this asks
// for a streamed list of nothing, whose end the server sends only once it is up to date.
// A server that does not stream lists cannot be asked.
func (c *watchCache) probe(ctx context.Context) error {
	if !c.api.streams.Load() || c.extra || !slices.Contains(probed, c.name) {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reply, err := c.narrow.WatchWithContext(asking, metav1.ListOptions{
		SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
	})
	if apierrors.IsInvalid(err) {
		return nil
	} else if err != nil {
		// A busy server is spared a whole list, and is asked again before the next write.
		c.update(func() { c.heard = time.Time{} })
		return fmt.Errorf("reading %s: %w", c.name, err)
	}
	defer reply.Stop()
	if event, open := <-reply.ResultChan(); open && (event.Type != watch.Error || !apierrors.IsTimeout(apierrors.FromObject(event.Object))) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.update(func() {
		c.listed, c.err, c.failedAt = false, errStaleWatch, time.Now()
		c.restart()
	})
	return fmt.Errorf("reading %s: %w", c.name, errStaleWatch)
}
