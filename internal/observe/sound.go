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

// echoPatience is well over the three seconds for which an API server waits for its own cache.
const echoPatience = 10 * time.Second

// sounded are the resources that say where workloads are and which are on the move.
var sounded = []cluster.Resource{cluster.Nodes, cluster.Pods, cluster.VMIs, cluster.Migrations}

var errNoEcho = errors.New("watches open, but deliver nothing that is current")

// sound checks that a watch would speak if it had something to say. One can open and stay mute,
// behind a proxy that holds it back or on a server that is cut off from its storage. So this asks
// for a streamed list of nothing, whose end the server sends only once it is up to date.
// A server that does not stream lists cannot be asked.
func (m *mirror) sound(ctx context.Context) error {
	if !m.api.streams.Load() || m.extra || !slices.Contains(sounded, m.name) {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, echoPatience)
	defer cancel()
	echo, err := m.narrow.WatchWithContext(asking, metav1.ListOptions{
		SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
	})
	if apierrors.IsInvalid(err) {
		return nil
	} else if err != nil {
		// A busy server is spared a whole list, and is asked again before the next write.
		m.update(func() { m.heard = time.Time{} })
		return fmt.Errorf("reading %s: %w", m.name, err)
	}
	defer echo.Stop()
	if event, open := <-echo.ResultChan(); open && (event.Type != watch.Error || !apierrors.IsTimeout(apierrors.FromObject(event.Object))) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m.update(func() {
		m.listed, m.err, m.failedAt = false, errNoEcho, time.Now()
		m.startOver()
	})
	return fmt.Errorf("reading %s: %w", m.name, errNoEcho)
}
