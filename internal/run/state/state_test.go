package state_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/internal/run/state"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

var (
	key  = types.NamespacedName{Namespace: "evenkeel", Name: "state"}
	noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

func serve(t *testing.T, data map[string]string) *apitest.Server {
	t.Parallel()
	server := apitest.Start(t, &cluster.Snapshot{})
	server.Put("configmaps", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Data: data})
	return server
}

// start does what a new process does first.
func start(t *testing.T, server *apitest.Server) (*state.Store, cluster.History) {
	store, err := state.Open(t.Context(), server.Config(), key)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	history, err := store.Load(t.Context(), cluster.History{}, noon.Add(24*time.Hour))
	if err != nil || store.Err() != nil {
		t.Fatal(err, store.Err())
	}
	return store, history
}

func move(i int, state cluster.MoveState) cluster.PastMove {
	started := noon.Add(time.Duration(i) * time.Second)
	return cluster.PastMove{MoveRef: cluster.MoveRef{UID: types.UID(fmt.Sprint(i))}, Handle: "migration", State: state, Started: started, Ended: started.Add(time.Minute)}
}

func TestTwoWritersKeepEachOthersPartsAndLogAMoveOnce(t *testing.T) {
	server := serve(t, nil)
	run, _ := start(t, server)
	beside, _ := start(t, server)
	beside.LogOnly = true
	want := cluster.History{
		Moves: []cluster.PastMove{move(1, cluster.Succeeded)}, Rests: []cluster.Rest{{UID: "web", Count: 2}},
		FailedEvictions: cluster.FailureStreak{CyclesLeft: 3},
	}
	run.Save(t.Context(), want, nil, noon)
	found := move(1, cluster.Running)
	found.Started = found.Started.Add(-time.Second)
	beside.Save(t.Context(), cluster.History{Moves: []cluster.PastMove{found, move(2, cluster.Failed)}}, nil, noon.Add(time.Minute))

	next, got := start(t, server)
	if diff := cmp.Diff(want, got) + cmp.Diff([]cluster.PastMove{move(1, cluster.Succeeded), move(2, cluster.Failed)}, next.Log().Moves); diff != "" {
		t.Error(diff)
	}
}

func TestTheLogKeepsTheNewestMovesThatFitAndSaysSinceWhen(t *testing.T) {
	for name, noise := range map[string]int{"many": 0, "large": 180} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, nil)
			store, _ := start(t, server)
			var ended []cluster.PastMove
			random, reason := rand.NewChaCha8([32]byte{}), make([]byte, noise)
			for i := range 6000 {
				ended = append(ended, move(i, cluster.Succeeded))
				_, _ = random.Read(reason)
				ended[i].Reason = base64.StdEncoding.EncodeToString(reason)
			}
			store.Save(t.Context(), cluster.History{Moves: ended[5999:]}, ended, noon)
			next, _ := start(t, server)
			log, size := next.Log(), len(apitest.List[corev1.ConfigMap](server, "configmaps")[0].BinaryData["state.json.gz"])
			if n := len(log.Moves); n < 3000 || n > 5000 || size > 768<<10 || log.Moves[n-1].UID != "5999" || !log.Since.Equal(log.Moves[0].Started) {
				t.Errorf("%d moves since %s take %d bytes", n, log.Since, size)
			}
		})
	}
}

func TestAPauseThatCannotBeReadIsAPause(t *testing.T) {
	if _, history := start(t, serve(t, map[string]string{"pause": "yes, please"})); history.Paused(noon) == nil {
		t.Error("it is not paused")
	}
}

func TestTheFirstVersionOfTheDocumentOpensWhole(t *testing.T) {
	frozen, err := os.ReadFile("testdata/v1alpha1.json")
	if err != nil {
		t.Fatal(err)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(frozen)
	packer.Close()
	document, err := state.ReadFile(strings.NewReader("kind: ConfigMap\nbinaryData:\n  state.json.gz: " + base64.StdEncoding.EncodeToString(packed.Bytes())))
	if err != nil {
		t.Fatal(err)
	}
	again, _ := json.Marshal(document)
	if !jsonpatch.Equal(again, frozen) {
		t.Errorf("it was read as %s", again)
	}
}
