package plugins_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/observe/trim"
)

func TestRepeatedPlanningComesToRest(t *testing.T) {
	for _, s := range strategies {
		if s.goal == nil {
			continue
		}
		for seed := range uint64(seeds) {
			tr := newTrial(t, s, seed)
			for cycle := 1; len(tr.moves) > 0; cycle++ {
				if cycle > 5 {
					t.Fatalf("%s, seed %d: cycle %d still plans %+v", s.name, seed, cycle, tr.moves)
				}
				for _, move := range tr.moves {
					tr.cluster.Pods[slices.IndexFunc(tr.cluster.Pods, func(p *corev1.Pod) bool { return p.UID == move.UID })].Spec.NodeName = move.To
				}
				tr.moves = tr.cluster.Plan(t, tr.planner).Moves
			}
		}
	}
}

func TestThePlanDoesNotDependOnTheOrderOfObjects(t *testing.T) {
	for _, s := range strategies {
		for seed := range uint64(seeds / 5) {
			tr := newTrial(t, s, seed)
			first, err := json.Marshal(tr.cluster.Plan(t, tr.planner))
			must(t, err)
			slices.Reverse(tr.cluster.Pods)
			slices.Reverse(tr.cluster.Nodes)
			second, err := json.Marshal(tr.cluster.Plan(t, tr.planner))
			must(t, err)
			if string(first) != string(second) {
				t.Fatalf("%s, seed %d:\n%s\n%s", s.name, seed, first, second)
			}
		}
	}
}

func TestEachStrategyDeclaresTheFieldsThatItReads(t *testing.T) {
	for _, s := range strategies {
		for seed := range uint64(seeds / 5) {
			tr := newTrial(t, s, seed)
			fields := tr.planner.Needs().Fields
			if fields == 0 {
				t.Fatalf("%s keeps objects whole", s.name)
			}
			for i, pod := range tr.cluster.Pods {
				tr.cluster.Pods[i] = pod.DeepCopy()
				trim.Object(tr.cluster.Pods[i], fields)
			}
			for _, node := range tr.cluster.Nodes {
				trim.Object(node, fields)
			}
			if moves := tr.cluster.Plan(t, tr.planner).Moves; !reflect.DeepEqual(moves, tr.moves) {
				t.Fatalf("%s, seed %d: on trimmed objects it plans\n%+v\nand on whole ones\n%+v", s.name, seed, moves, tr.moves)
			}
		}
	}
}
