package lease

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/component-base/config"
)

var settings = config.LeaderElectionConfiguration{
	LeaseDuration: metav1.Duration{Duration: 15 * time.Second},
	RenewDeadline: metav1.Duration{Duration: 10 * time.Second},
	RetryPeriod:   metav1.Duration{Duration: 2 * time.Second},
}

// object is the lease on the API server.
type object struct {
	mu      sync.Mutex
	record  resourcelock.LeaderElectionRecord
	version int
}

func (o *object) holder() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.record.HolderIdentity
}

// replica reaches the object as a client does, with the version that it last read.
type replica struct {
	*Lease
	name   string
	object *object
	read   int
	stop   func()

	// delay is how long each write takes, whatever its context says.
	delay  atomic.Int64
	unable atomic.Bool
	// readOnly has the API server refuse its writes.
	readOnly atomic.Bool
}

func (r *replica) Identity() string   { return r.name }
func (r *replica) Describe() string   { return "test" }
func (r *replica) RecordEvent(string) {}

func (r *replica) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	r.object.mu.Lock()
	defer r.object.mu.Unlock()
	record := r.object.record
	r.read = r.object.version
	raw, err := json.Marshal(record)
	return &record, raw, err
}

func (r *replica) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.Update(ctx, record)
}

func (r *replica) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	time.Sleep(time.Duration(r.delay.Load()))
	if r.readOnly.Load() {
		return apierrors.NewForbidden(schema.GroupResource{}, "test", errors.New("no"))
	}
	r.object.mu.Lock()
	defer r.object.mu.Unlock()
	if r.read != r.object.version {
		return apierrors.NewConflict(schema.GroupResource{}, "test", nil)
	}
	r.object.record, r.object.version, r.read = record, r.read+1, r.read+1
	return nil
}

func (o *object) start(t *testing.T, name string) *replica {
	r := &replica{name: name, object: o}
	var err error
	if r.Lease, err = over(r, settings); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		r.Run(ctx, func(context.Context) error {
			if r.unable.Load() {
				return errors.New("out of touch")
			}
			return nil
		})
	})
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

// elect runs a test in virtual time, with a leader and a replica that stands by.
func elect(t *testing.T, test func(t *testing.T, leader, standby *replica)) {
	synctest.Test(t, func(t *testing.T) {
		o := &object{}
		leader := o.start(t, "leader")
		<-leader.Won()
		standby := o.start(t, "standby")
		time.Sleep(time.Minute)
		if leader.Held() != nil || standby.Held() == nil {
			t.Fatalf("the leader says %v, and the other %v", leader.Held(), standby.Held())
		}
		test(t, leader, standby)
	})
}

func TestALeaderThatStopsHandsOverBeforeItsLeaseRunsOut(t *testing.T) {
	elect(t, func(t *testing.T, leader, standby *replica) {
		leader.stop()
		time.Sleep(3 * settings.RetryPeriod.Duration)
		if leader.Held() == nil || standby.Held() != nil {
			t.Errorf("the old leader says %v, and the other %v", leader.Held(), standby.Held())
		}
	})
}

func TestALeaderThatCannotWorkGivesUpTheLeaseAndStandsAgainOnceItCan(t *testing.T) {
	elect(t, func(t *testing.T, leader, standby *replica) {
		leader.unable.Store(true)
		time.Sleep(settings.LeaseDuration.Duration)
		if leader.Held() == nil || standby.Held() != nil {
			t.Errorf("the old leader says %v, and the other %v", leader.Held(), standby.Held())
		}
		leader.unable.Store(false)
		standby.stop()
		<-leader.Won()
	})
}

func TestAFrozenLeaderNeverClaimsTheLeaseBesideItsSuccessor(t *testing.T) {
	elect(t, func(t *testing.T, leader, standby *replica) {
		leader.delay.Store(int64(time.Minute))
		time.Sleep(settings.RetryPeriod.Duration + time.Second)
		leader.delay.Store(0)
		succeeded := false
		for range 2000 {
			time.Sleep(100 * time.Millisecond)
			if succeeded = succeeded || standby.Held() == nil; succeeded && (leader.Held() == nil || leader.object.holder() != "standby") {
				t.Fatalf("the old leader says %v, and the holder is %q", leader.Held(), leader.object.holder())
			}
		}
		if !succeeded {
			t.Error("nobody took over")
		}
	})
}

func TestReleasingLeavesASuccessorsLeaseAlone(t *testing.T) {
	elect(t, func(t *testing.T, leader, standby *replica) {
		standby.stop()
		o := leader.object
		o.mu.Lock()
		o.record.HolderIdentity, o.version = "successor", o.version+1
		o.mu.Unlock()
		leader.stop()
		if holder := o.holder(); holder != "successor" {
			t.Errorf("the holder is %q", holder)
		}
	})
}

func TestTheLeaseIsKeptThroughSlowWrites(t *testing.T) {
	elect(t, func(t *testing.T, leader, _ *replica) {
		leader.delay.Store(int64(3 * time.Second))
		for range 1000 {
			if time.Sleep(100 * time.Millisecond); leader.Held() != nil {
				t.Fatal(leader.Held())
			}
		}
	})
}

func TestAReplicaThatMayReadTheLeaseButNotWriteItIsRefusedUntilSomebodyLeads(t *testing.T) {
	elect(t, func(t *testing.T, leader, standby *replica) {
		if err := standby.Refused(); err != nil {
			t.Fatalf("standing by counts as a refusal: %v", err)
		}
		standby.readOnly.Store(true)
		leader.stop()
		time.Sleep(time.Minute)
		for range 100 {
			if time.Sleep(100 * time.Millisecond); standby.Refused() == nil {
				t.Fatal("it is not refused")
			}
		}
		<-leader.object.start(t, "third").Won()
		time.Sleep(time.Minute)
		if err := standby.Refused(); err != nil {
			t.Errorf("it has a leader to stand by, and says %v", err)
		}
	})
}
