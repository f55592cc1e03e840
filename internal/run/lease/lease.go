// Package lease elects one replica to act. A replica stands only while it can
// work, and counts itself leader only while its last renewal is recent.
package lease

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/component-base/config"
	"k8s.io/klog/v2"
)

// checkInterval is how often a replica asks itself whether it can work.
const checkInterval = 250 * time.Millisecond

var errNotLeader = errors.New("this replica is not the leader")

// Lease is one replica's part in the election.
type Lease struct {
	settings config.LeaderElectionConfiguration
	lock     *lock
	won      chan struct{}
}

// Defaults returns the settings that upstream's flags start from.
func Defaults() config.LeaderElectionConfiguration {
	return config.LeaderElectionConfiguration{
		LeaseDuration: metav1.Duration{Duration: 137 * time.Second},
		RenewDeadline: metav1.Duration{Duration: 107 * time.Second},
		RetryPeriod:   metav1.Duration{Duration: 26 * time.Second},
		ResourceLock:  resourcelock.LeasesResourceLock, ResourceNamespace: metav1.NamespaceSystem, ResourceName: "descheduler",
	}
}

// New checks the settings. It makes no request.
func New(restConfig *rest.Config, settings config.LeaderElectionConfiguration) (*Lease, error) {
	// The lease has a client of its own, so that no queue of other writes delays a renewal.
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Timeout = settings.RenewDeadline.Duration
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	inner, err := resourcelock.New(settings.ResourceLock, settings.ResourceNamespace, settings.ResourceName,
		client.CoreV1(), client.CoordinationV1(), resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())})
	if err != nil {
		return nil, err
	}
	return over(inner, settings)
}

func over(inner resourcelock.Interface, settings config.LeaderElectionConfiguration) (*Lease, error) {
	l := &Lease{settings: settings, lock: &lock{Interface: inner}, won: make(chan struct{}, 1)}
	if _, err := leaderelection.NewLeaderElector(l.election()); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Lease) election() leaderelection.LeaderElectionConfig {
	return leaderelection.LeaderElectionConfig{
		Lock:            l.lock,
		Name:            l.settings.ResourceName,
		LeaseDuration:   l.settings.LeaseDuration.Duration,
		RenewDeadline:   l.settings.RenewDeadline.Duration,
		RetryPeriod:     l.settings.RetryPeriod.Duration,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {
				select {
				case l.won <- struct{}{}:
				default:
				}
			},
			OnStoppedLeading: l.lock.forget,
		},
	}
}

// Won receives when a term as leader begins.
func (l *Lease) Won() <-chan struct{} { return l.won }

// Held returns nil if no other replica can have the lease. It goes by the clock, and
// not by what the election last said, so that it is right in a process that was frozen.
func (l *Lease) Held() error {
	renewed := l.lock.lastRenewal()
	if renewed.IsZero() {
		return errNotLeader
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	if age := max(time.Since(renewed), time.Since(renewed.Round(0))); age >= l.settings.RenewDeadline.Duration {
		return fmt.Errorf("the lease was last renewed %s ago", age.Round(time.Second))
	}
	return nil
}

// Refused returns why the API server does not let this replica take the lease, or nil. That another holds it is no such reason.
func (l *Lease) Refused() error {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	if err := cmp.Or(l.lock.readRefusal, l.lock.writeRefusal); err != nil {
		return fmt.Errorf("the lease %s cannot be taken: %w", l.lock.Describe(), err)
	}
	return nil
}

// Run stands for election whenever able returns nil, until the context ends. It then gives the lease up.
func (l *Lease) Run(ctx context.Context, able func(context.Context) error) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for {
		if able(ctx) == nil {
			l.stand(ctx, able, ticker.C)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// stand returns when the lease is lost, or has been given up after two retry periods without being able to work.
func (l *Lease) stand(ctx context.Context, able func(context.Context) error, ticks <-chan time.Time) {
	term, resign := context.WithCancel(ctx)
	over := make(chan struct{})
	go func() {
		defer close(over)
		leaderelection.RunOrDie(term, l.election())
	}()
	defer func() {
		resign()
		<-over
	}()
	for lastAble := time.Now(); ; {
		select {
		case <-over:
			return
		case <-ticks:
		}
		err := able(ctx)
		switch leading := !l.lock.lastRenewal().IsZero(); {
		case err == nil:
			lastAble = time.Now()
		case ctx.Err() != nil || !leading:
			return
		case time.Since(lastAble) > 2*l.settings.RetryPeriod.Duration:
			klog.FromContext(ctx).Error(err, "Giving up the lease, as this replica cannot work")
			return
		}
	}
}

// lock notes who holds the lease, and when this replica last renewed it.
type lock struct {
	resourcelock.Interface

	mu sync.Mutex
	// renewed is when the last successful renewal was sent, or zero if the lease is not ours.
	renewed time.Time
	foreign bool
	// seen is the record as it was last read.
	seen []byte

	readRefusal, writeRefusal error
}

// refusal returns an error that asking again will not end: a missing permission or namespace, or a bad name.
func refusal(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return err
	}
	return nil
}

func (l *lock) lastRenewal() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewed
}

func (l *lock) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = time.Time{}
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readRefusal = nil
	if !apierrors.IsNotFound(err) {
		l.readRefusal = refusal(err)
	}
	if err != nil {
		return record, raw, err
	}
	if l.foreign = record.HolderIdentity != l.Identity(); l.foreign {
		l.renewed = time.Time{}
	}
	if !bytes.Equal(raw, l.seen) {
		// Somebody has written it, so this replica may have no cause to try again.
		l.seen, l.writeRefusal = raw, nil
	}
	return record, raw, nil
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity == l.Identity() {
		return l.write(ctx, record, l.Interface.Update)
	}
	// client-go releases a lease that it believes it holds, even if it has just read another holder's name.
	l.mu.Lock()
	foreign := l.foreign
	l.renewed = time.Time{}
	l.mu.Unlock()
	if foreign {
		return errNotLeader
	}
	return l.Interface.Update(ctx, record)
}

func (l *lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sent := time.Now()
	err := send(ctx, record)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeRefusal = refusal(err)
	if err == nil {
		l.renewed, l.foreign = sent, false
	}
	return err
}
