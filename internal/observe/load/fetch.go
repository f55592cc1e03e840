package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// A slice, which is what one query reads, has at most so many steps and about so many readings.
	maxSliceSteps    = 48
	maxSliceReadings = 250_000
)

// historyQueries give the cores of each VM, and of each pod that runs none.
type historyQueries struct{ vms, pods string }

func newHistoryQueries(windows map[exporter]time.Duration, kubeVirtScraped bool) historyQueries {
	pods, vms := promQL{max(windows[cAdvisor], cluster.HistoryWindow)}, promQL{max(windows[kubeVirt], cluster.HistoryWindow)}
	queries := historyQueries{vms: vms.vmDemand(), pods: perPod(pods.strictSlope, podCPU, `pod!~"|virt-launcher-.*"`)}
	if !kubeVirtScraped {
		queries.vms = pods.launcherCPU()
	}
	return queries
}

// fetch reads the steps that a history lacks.
type fetch struct {
	session *session
	queries historyQueries
	// pods are those of the cluster. The history of any other is not kept.
	pods []*corev1.Pod

	old  *cluster.LoadHistory
	end  time.Time
	span time.Duration
	// missing holds the steps to read, newest first.
	missing []time.Time
}

// run returns the new history, and the steps that were read before any error. To spare Prometheus, it asks for one
// slice at a time, waits for as long as each took, and halves the slices after a failure.
func (f *fetch) run(ctx context.Context) (_ *cluster.LoadHistory, read []time.Time, err error) {
	defer f.session.close()
	builder := f.old.Extend(f.end, f.span)
	pods := make(sets.Set[string], len(f.pods))
	for _, pod := range f.pods {
		pods.Insert(key(pod.Namespace, pod.Name))
	}
	setPod := func(key string, at time.Time, cores float64) {
		if pods.Has(key) {
			builder.SetPod(key, at, cores)
		}
	}
	size, done := min(max(maxSliceReadings/(len(f.pods)+1), 1), maxSliceSteps), 0
	var rest time.Duration
	for size > 0 && done < len(f.missing) && sleep(ctx, rest) {
		began, slice := time.Now(), adjacent(f.missing[done:], size)
		if err = f.read(ctx, f.queries.vms, slice, vmKey, builder.SetVM); err == nil {
			err = f.read(ctx, f.queries.pods, slice, podKey, setPod)
		}
		if rest = time.Since(began); err == nil {
			done += len(slice)
		} else {
			size = len(slice) / 2
		}
	}
	if done < len(f.missing) {
		err = fmt.Errorf("%s of it could not be read: %w", duration(time.Duration(len(f.missing)-done)*cluster.HistoryStep), cmp.Or(context.Cause(ctx), err))
	}
	return builder.History(), f.missing[:done], err
}

// adjacent returns the first steps, up to a limit, that have no gap between them.
func adjacent(steps []time.Time, limit int) []time.Time {
	n := 1
	for n < min(limit, len(steps)) && steps[n-1].Sub(steps[n]) == cluster.HistoryStep {
		n++
	}
	return steps[:n]
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func (f *fetch) read(ctx context.Context, query string, slice []time.Time, keyOf func(model.Metric) string, set func(key string, at time.Time, cores float64)) error {
	reply, err := f.session.over(ctx, query, promv1.Range{Start: slice[len(slice)-1], End: slice[0], Step: cluster.HistoryStep})
	for _, series := range reply {
		key := keyOf(series.Metric)
		if key == "" {
			continue
		}
		for _, point := range series.Values {
			set(key, point.Timestamp.Time(), float64(point.Value))
		}
	}
	return err
}
