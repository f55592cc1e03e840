// Package events records Kubernetes Events about moves. Unlike client-go's
// broadcaster it can be flushed, so that a one-shot run loses none.
package events

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// Dashboards and alerts find upstream's events by these two.
	controller = "sigs.k8s.io.descheduler"
	action     = "Descheduled"

	// The API server refuses longer fields.
	longestNote  = 1024
	longestField = 128

	senders      = 4
	mostWaiting  = 4096
	sendTimeout  = 30 * time.Second
	flushTimeout = 15 * time.Second
)

// Recorder sends events in the background, so that a slow API server delays no move.
type Recorder struct {
	logger   klog.Logger
	instance string
	queue    chan *eventsv1.Event
	abort    context.CancelFunc
	sending  sync.WaitGroup
	complain sync.Once
}

// Start returns a recorder that sends until Close, even if the context ends first.
func Start(ctx context.Context, config *rest.Config) (*Recorder, error) {
	client, err := eventsclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	r := &Recorder{logger: klog.FromContext(ctx), instance: cut(controller+"-"+host, longestField), queue: make(chan *eventsv1.Event, mostWaiting)}
	ctx, r.abort = context.WithCancel(context.WithoutCancel(ctx))
	for range senders {
		r.sending.Go(func() {
			for event := range r.queue {
				sendCtx, cancel := context.WithTimeout(ctx, sendTimeout)
				if _, err := client.Events(event.Namespace).Create(sendCtx, event, metav1.CreateOptions{}); err != nil {
					r.lost(err)
				}
				cancel()
			}
		})
	}
	return r, nil
}

// Close sends the events that are waiting, for at most flushTimeout. Nothing may be recorded after it.
func (r *Recorder) Close() {
	close(r.queue)
	defer time.AfterFunc(flushTimeout, r.abort).Stop()
	r.sending.Wait()
	r.abort()
}

func (r *Recorder) lost(err error) {
	r.logger.V(3).Info("An event was lost", "err", err)
	r.complain.Do(func() { r.logger.Error(err, "An event was lost; later losses are logged at -v=3") })
}

// Started records that a move has begun.
func (r *Recorder) Started(move cluster.MoveRef) {
	note := "pod eviction from " + move.From + " node"
	if move.VM != "" {
		note = "live migration from " + move.From + " node"
	}
	if move.Action == cluster.Migrate {
		note += " to " + move.To
	}
	r.record(move, corev1.EventTypeNormal, move.Plugin, note+": "+move.Reason)
}

// Refused records that a limit or the API server kept a move from starting.
func (r *Recorder) Refused(move cluster.MoveRef, why string) {
	r.record(move, corev1.EventTypeWarning, "EvictionFailed", "eviction from "+move.From+" node failed: "+why)
}

// MigrationFailed records that a VM's move ended badly.
func (r *Recorder) MigrationFailed(move cluster.PastMove) {
	r.record(move.MoveRef, corev1.EventTypeWarning, "MigrationFailed", "live migration from "+move.From+" node failed: "+move.Detail)
}

func (r *Recorder) record(move cluster.MoveRef, eventType, reason, note string) {
	regarding := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: move.Namespace, Name: move.Pod, UID: move.UID}
	if move.VM != "" {
		regarding.APIVersion, regarding.Kind = kubevirtv1.VirtualMachineInstanceGroupVersionKind.ToAPIVersionAndKind()
		regarding.Name, regarding.UID = move.VM, move.Workload
	}
	now := time.Now()
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: move.Namespace,
			Name:      fmt.Sprintf("%s.%x", strings.TrimRight(cut(regarding.Name, longestField), ".-"), now.UnixNano()),
		},
		EventTime:           metav1.NewMicroTime(now),
		ReportingController: controller,
		ReportingInstance:   r.instance,
		Action:              action,
		Type:                eventType,
		Reason:              cut(reason, longestField),
		Regarding:           regarding,
		Note:                cut(note, longestNote),
	}
	select {
	case r.queue <- event:
	default:
		r.lost(fmt.Errorf("%d others are waiting to be sent", mostWaiting))
	}
}

func cut(text string, most int) string {
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}
